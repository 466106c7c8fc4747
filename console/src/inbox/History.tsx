import { humanize, statusTone, Time } from "../ui";
import { nameOf, namesOf } from "./About";
import type { Approval, Context } from "./queries";
import { Part } from "./Sheet";

const ACTIONS = new Map([
  ["delegated", "delegated to"],
  ["reassigned", "reassigned this to"],
  ["short_handed", "too few approvers were left to decide"],
]);

export function History({ approval, context }: { approval: Approval; context: Context }) {
  if (!approval.history.length) return null;
  return (
    <Part title="History">
      <ol className="inbox-history">
        {approval.history.map(({ user, action, to, at, comment, stage_number }, index) => {
          const what = ACTIONS.get(action) ?? action;
          return (
            <li key={index} className={`tone-${statusTone(action)}`}>
              <span className="dot" />
              <div>
                <p>
                  {user && <bdi>{nameOf(context, user)}</bdi>} {user ? what : humanize(what)}{" "}
                  <bdi>{namesOf(context, to)}</bdi>
                </p>
                <p className="muted small">
                  {approval.stage_count > 1 && `Stage ${stage_number} · `}
                  <Time value={at} />
                </p>
                {comment && <blockquote className="inbox-text">{comment}</blockquote>}
              </div>
            </li>
          );
        })}
      </ol>
    </Part>
  );
}
