import { CircleAlert, Inbox, Info, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./Badge";
import { Button } from "./Button";

interface Message {
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({
  icon: Icon = Inbox,
  title,
  action,
  children,
}: Message & { icon?: LucideIcon }) {
  return (
    <div className="state">
      <span className="state-icon">
        <Icon aria-hidden />
      </span>
      <strong>{title}</strong>
      {children && <p className="muted">{children}</p>}
      {action && <div className="row">{action}</div>}
    </div>
  );
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div className="state muted" role="status">
      <span className="spinner" />
      {label}…
    </div>
  );
}

export function Notice({
  tone = "info",
  title,
  action,
  children,
}: Partial<Message> & { tone?: Tone }) {
  const Icon = tone === "danger" || tone === "warning" ? CircleAlert : Info;
  return (
    <div className={`notice tone-${tone}`} role={tone === "danger" ? "alert" : undefined}>
      <Icon aria-hidden />
      <div className="notice-text">
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

export function Problem({
  error,
  title,
  onRetry,
}: {
  error: unknown;
  title?: string;
  onRetry?: () => void;
}) {
  return (
    <Notice
      tone="danger"
      title={title}
      action={
        onRetry && (
          <Button size="sm" onClick={() => onRetry()}>
            Try again
          </Button>
        )
      }
    >
      {error instanceof Error ? error.message : String(error)}
    </Notice>
  );
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: unknown; refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** A query's loading and failing states. If a refresh fails, the last answer stays below the error. */
export function Loaded<Data>({ query: { data, error, refetch }, children }: LoadedProps<Data>) {
  return (
    <>
      {!!error && (
        <Problem
          error={error}
          title={data === undefined ? "Could not load this" : "This may be out of date"}
          onRetry={refetch}
        />
      )}
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}
