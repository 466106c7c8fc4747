import { type ReactNode, useId } from "react";
import { Badge } from "./Badge";
import { formatCount } from "./format";
import { rove } from "./roving";

interface TabsProps<Id> {
  label: string;
  tabs: readonly { id: Id; label: ReactNode; count?: number }[];
  value: Id;
  onChange: (id: Id) => void;
  /** The chosen tab's panel. */
  children: ReactNode;
}

export function Tabs<Id extends string>({ label, tabs, value, onChange, children }: TabsProps<Id>) {
  const id = useId();
  return (
    <div>
      <div
        className="tabs"
        role="tablist"
        aria-label={label}
        onKeyDown={(event) => rove(event, "ArrowLeft", "ArrowRight")?.click()}
      >
        {tabs.map((tab) => (
          <button
            key={tab.id}
            id={id + tab.id}
            type="button"
            role="tab"
            className="tab"
            aria-selected={tab.id === value}
            aria-controls={id}
            tabIndex={tab.id === value ? 0 : -1}
            onClick={() => onChange(tab.id)}
          >
            {tab.label}
            {!!tab.count && <Badge>{formatCount(tab.count)}</Badge>}
          </button>
        ))}
      </div>
      <div id={id} className="tab-panel" role="tabpanel" aria-labelledby={id + value}>
        {children}
      </div>
    </div>
  );
}
