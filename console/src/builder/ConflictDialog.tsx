import { Button, Dialog, Notice } from "../ui";
import { merge } from "./merge";
import type { Version } from "./server";
import type { Draft } from "./useDraft";

interface Props {
  draft: Draft;
  theirs: Version;
  onExport: () => void;
}

export function ConflictDialog({ draft: { graph, stored, settle }, theirs, onExport }: Props) {
  const merged = merge(stored.graph, graph, theirs.graph);
  return (
    <Dialog
      wide
      title="Someone else has changed this draft"
      onClose={() => settle()}
      footer={
        <>
          <Button variant="ghost" onClick={onExport}>
            Export mine
          </Button>
          <Button onClick={() => settle(theirs.graph)}>Take theirs</Button>
          <Button onClick={() => settle(graph)}>Keep mine</Button>
          <Button variant="primary" onClick={() => settle(merged.graph)}>
            Merge both
          </Button>
        </>
      }
    >
      <p>
        Your changes are not saved yet. Choose what to go on with, look it over, and save again.
        Whichever you choose, Undo brings back the other.
      </p>
      {merged.clashes.length ? (
        <Notice tone="warning" title="You both changed these. A merge keeps yours where it can.">
          <ul>
            {merged.clashes.map((clash) => (
              <li key={clash}>{clash}</li>
            ))}
          </ul>
        </Notice>
      ) : (
        <Notice tone="success">You changed different parts, so a merge keeps everything.</Notice>
      )}
    </Dialog>
  );
}
