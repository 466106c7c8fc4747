import { UserCheck } from "lucide-react";
import type { Answer } from "../api/client";
import { Card, Empty, Facts, humanize, LinkButton, StatusBadge, Time, useCan } from "../ui";

export function Approvals({
  approvals,
}: {
  approvals: Answer<"/api/instances/{instance_id}/approvals">["items"];
}) {
  const can = useCan();
  if (!approvals.length)
    return (
      <Card>
        <Empty icon={UserCheck} title="Nobody was asked to approve" />
      </Card>
    );
  return approvals.map((approval) => (
    <Card
      key={approval.id}
      title={approval.node}
      actions={
        <>
          <StatusBadge status={approval.status} />
          {can("approver") && (
            <LinkButton size="sm" to={`/inbox/approvals/${approval.id}`}>
              Open
            </LinkButton>
          )}
        </>
      }
    >
      <Facts
        facts={{
          Stage:
            approval.stage_count > 1 &&
            `${approval.stage_number} of ${approval.stage_count}${approval.stage ? `: ${approval.stage}` : ""}`,
          Rule: humanize(approval.rule),
          Undecided: approval.approvers.join(", "),
          Deadline: approval.expires_at && <Time value={approval.expires_at} absolute />,
          History:
            approval.history.length > 0 &&
            approval.history.map(({ at, action, user, to, comment }) => (
              <p key={`${at} ${action} ${user}`}>
                {humanize(action)}
                {user && ` by ${user}`}
                {to.length > 0 && ` to ${to.join(", ")}`}{" "}
                <span className="muted">
                  <Time value={at} />
                </span>
                {comment && (
                  <>
                    : <q>{comment}</q>
                  </>
                )}
              </p>
            )),
        }}
      />
    </Card>
  ));
}
