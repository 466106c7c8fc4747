import { Component, type ReactNode } from "react";
import { Problem } from "../ui";

/** Keeps a form that fails to render from taking the page, and the unsaved draft, with it. */
export class Contained extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Problem
        error={this.state.error}
        title="This form cannot be shown. The JSON view can edit the same."
        onRetry={() => this.setState({ error: undefined })}
      />
    );
  }
}
