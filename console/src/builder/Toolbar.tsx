import { Braces, ChevronLeft, Download, Network, Redo2, Undo2, Upload } from "lucide-react";
import { Badge, Button, LinkButton, Menu, useTitle } from "../ui";
import { type Address, ownerQuery, pathOf } from "./server";
import type { Draft } from "./useDraft";

interface Props {
  at: Address;
  name: string;
  draft: Draft;
  editable: boolean;
  json: boolean;
  /** The JSON view holds text that is no graph yet. */
  held: boolean;
  on: Record<"json" | "tidy" | "save" | "publish" | "import" | "export", () => void>;
}

export function Toolbar({ at, name, draft, editable, json, held, on }: Props) {
  useTitle(name);
  const { stored, undo, redo } = draft;
  const unsaved = draft.dirty || held;
  return (
    <header className="builder-bar">
      <div className="builder-name">
        <LinkButton
          variant="ghost"
          className="button-icon"
          icon={ChevronLeft}
          aria-label="Back to the definition"
          to={`/${pathOf(at)}${ownerQuery(at)}`}
        />
        <h1 title={name}>{name}</h1>
        <span role="status">
          <Badge tone={unsaved ? "warning" : stored.status === "draft" ? "neutral" : "success"}>
            {unsaved
              ? "Unsaved changes"
              : stored.status === "draft"
                ? "Draft saved"
                : `Version ${stored.number}`}
          </Badge>
        </span>
        {!editable && <Badge>Read only</Badge>}
      </div>
      <div className="row">
        {editable && (
          <>
            <Button
              variant="ghost"
              icon={Undo2}
              aria-label="Undo"
              disabled={held || !undo}
              onClick={undo}
            />
            <Button
              variant="ghost"
              icon={Redo2}
              aria-label="Redo"
              disabled={held || !redo}
              onClick={redo}
            />
            <Button
              variant="ghost"
              icon={Network}
              aria-label="Tidy up"
              disabled={json}
              onClick={on.tidy}
            >
              <span className="wide-only">Tidy up</span>
            </Button>
          </>
        )}
        <Button
          variant="ghost"
          icon={Braces}
          aria-label="JSON"
          aria-pressed={json}
          disabled={held}
          onClick={on.json}
        >
          <span className="wide-only">JSON</span>
        </Button>
        <Menu
          variant="ghost"
          label="Import and export"
          items={[
            editable && { label: "Import…", icon: Upload, disabled: held, onSelect: on.import },
            { label: "Export", icon: Download, onSelect: on.export },
          ]}
        />
        {editable && (
          <>
            <Button busy={draft.save.isPending} disabled={held} onClick={on.save}>
              Save
            </Button>
            <Button variant="primary" disabled={held} onClick={on.publish}>
              Publish…
            </Button>
          </>
        )}
      </div>
    </header>
  );
}
