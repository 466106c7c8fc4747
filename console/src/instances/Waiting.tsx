import { Link } from "react-router";
import { Card, Facts, JsonView, Time } from "../ui";
import type { Detail } from "./detail";

const at = (time: string | null | undefined) => time && <Time value={time} absolute />;

export function Waiting({
  instance: { waiting_for: wait, held_by },
  approvers,
}: {
  instance: Detail;
  approvers: string[];
}) {
  if (!wait && !held_by) return null;
  const events = [...new Set([wait?.event, ...(wait?.events ?? [])])].filter(Boolean);
  return (
    <Card title="Waiting for">
      <div className="stack">
        <Facts
          facts={{
            Approvers: approvers.join(", "),
            Event: !approvers.length && events.length > 0 && <code>{events.join(", ")}</code>,
            Child: wait?.child && (
              <Link className="mono" to={`/instances/${wait.child}`}>
                {wait.child}
              </Link>
            ),
            "Held by": held_by ?? (wait?.turn && "Its turn"),
            // An approval or a form looks at itself now and then, which tells a reader nothing.
            Until: !wait?.event?.startsWith("@") && at(wait?.until),
            "Times out": at(wait?.timeout_at),
            Escalates: at(wait?.escalates_at),
            Condition: wait?.condition && "This must become true:",
          }}
        />
        {wait?.condition && <JsonView value={wait.condition} />}
      </div>
    </Card>
  );
}
