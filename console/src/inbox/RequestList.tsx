import { CircleCheck } from "lucide-react";
import { Empty, humanize, Time, useMe } from "../ui";
import { Deadline } from "./Deadline";
import { type Asked, type RequestKind, usePending } from "./queries";
import { Rows } from "./Rows";

const NOTHING = { approvals: "Nothing to approve", forms: "No forms to fill in" };

const whatFor = ({ subject, node, owner }: Asked, showOwner: boolean) =>
  [subject && `${humanize(subject[0] ?? "")} ${subject[1]}`, humanize(node), showOwner && owner]
    .filter(Boolean)
    .join(" · ");

export function RequestList({ kind }: { kind: RequestKind }) {
  const { owner } = useMe();
  return (
    <Rows
      kind={kind}
      query={usePending(kind)}
      empty={
        <Empty icon={CircleCheck} title={NOTHING[kind]}>
          New ones appear here when a workflow asks you.
        </Empty>
      }
    >
      {(asked) => (
        <>
          <strong className="inbox-clamp">{asked.title}</strong>
          <span className="inbox-clamp muted">{whatFor(asked, !owner)}</span>
          <span className="inbox-row-foot muted small">
            <Time value={asked.created_at} />
            <Deadline at={asked.expires_at} />
          </span>
        </>
      )}
    </Rows>
  );
}
