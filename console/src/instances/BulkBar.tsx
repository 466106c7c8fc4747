import { X } from "lucide-react";
import { useState } from "react";
import type { Filter } from "../app/links";
import { Button, formatCount } from "../ui";
import { BulkDialog, type Target } from "./BulkDialog";
import { REPAIRS, type Repair } from "./repairs";

/** With `all`, everything that fits the filter, on any page. */
export interface Selection {
  ids: string[];
  all: boolean;
}

interface Props {
  filter: Filter;
  selection: Selection;
  /** How many fit the filter, or 0 if they may not be selected at once. */
  matching: number;
  onSelect: (ids: string[], all?: boolean) => void;
}

export function BulkBar({ filter, selection: { ids, all }, matching, onSelect }: Props) {
  const [open, setOpen] = useState<{ repair: Repair; target: Target }>();
  const offered = (Object.keys(REPAIRS) as Repair[]).filter((repair) =>
    repair === "skip" ? filter.definition && filter.node : repair !== "move" || filter.definition,
  );
  return (
    <>
      {ids.length > 0 && (
        <section className="bulk row" aria-label="Selection">
          <Button
            variant="ghost"
            size="sm"
            icon={X}
            aria-label="Clear the selection"
            onClick={() => onSelect([])}
          />
          <strong role="status">{formatCount(all ? matching : ids.length)} selected</strong>
          {!all && matching > ids.length && (
            <Button variant="ghost" size="sm" onClick={() => onSelect(ids, true)}>
              Select all {formatCount(matching)} that match
            </Button>
          )}
          <div className="row">
            {offered.map((repair) => (
              <Button
                key={repair}
                size="sm"
                icon={REPAIRS[repair].icon}
                onClick={() => setOpen({ repair, target: { filter, ids: all ? undefined : ids } })}
              >
                {REPAIRS[repair].verb}
              </Button>
            ))}
          </div>
        </section>
      )}
      {open && (
        <BulkDialog {...open} onDone={() => onSelect([])} onClose={() => setOpen(undefined)} />
      )}
    </>
  );
}
