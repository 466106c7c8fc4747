import { Ban, Check, Forward, UserRoundCog, X } from "lucide-react";
import { useState } from "react";
import { Button, Loaded, Menu, Problem, Textarea, toast, useCan, useMe } from "../ui";
import { Matter, nameOf, namesOf, RequestFacts, Standing } from "./About";
import { SEEN, useChange } from "./changes";
import { useDraft } from "./drafts";
import { type Handing, HandOver, MAX_COMMENT } from "./HandOver";
import { History } from "./History";
import { type Message, Outcome, refused } from "./Outcome";
import { type Approval, type ApprovalDetail, decide, useAnswer, useApproval } from "./queries";
import { Sheet } from "./Sheet";

export function ApprovalPane({ id }: { id: string }) {
  return <Loaded query={useApproval(id)}>{(detail) => <Deciding {...detail} />}</Loaded>;
}

function Deciding({ approval, context, refusal }: ApprovalDetail) {
  const { id, stage_number } = approval;
  const { user } = useMe();
  const operates = useCan()("operator") && approval.status === "pending";
  // A refresh must not put a later stage under the same buttons.
  const [seen, setSeen] = useState(stage_number);
  const change = useChange(context);
  const [comment, setComment] = useDraft(id, "");
  const [handing, setHanding] = useState<Handing>();
  const [done, setDone] = useState<Message>();
  const finish = (message: Message) => {
    setDone(message);
    setComment("");
  };
  const answer = useAnswer(async (decision: "approve" | "reject") => {
    const after = await decide(id, {
      decision,
      comment: comment.trim(),
      stage_number: seen,
      digest: change.digest,
    });
    finish({
      tone: decision === "approve" ? "success" : "info",
      title: decision === "approve" ? "You approved this" : "You rejected this",
      text: `The request ${after.status === "pending" ? "needs further decisions" : `is ${after.status}`}.`,
    });
  });

  const movedOn = seen !== stage_number;
  const votes = approval.history.filter(({ action }) => ["approved", "rejected"].includes(action));
  const vote =
    votes.find((each) => each.user === user && each.stage_number === seen) ?? votes.at(-1);
  const earlier = vote?.user
    ? `${vote.user === user ? "You" : nameOf(context, vote.user)} ${vote.action} it.`
    : "";
  const why = movedOn ? { code: "already_decided", detail: "" } : refusal;
  const message =
    done ?? (why ? refused(why, earlier, answer.turnedAway) : change.message(answer.turnedAway));
  const menu = (
    <Menu
      label="More actions"
      items={[
        !message && { label: "Delegate", icon: Forward, onSelect: () => setHanding("delegate") },
        operates && {
          label: "Reassign",
          icon: UserRoundCog,
          onSelect: () => setHanding("reassign"),
        },
        operates && {
          label: "Cancel approval",
          icon: Ban,
          danger: true,
          onSelect: () => setHanding("cancel"),
        },
      ]}
    />
  );
  const again = !refusal && (movedOn || (change.unseen && !done)) && (
    <Button
      variant="primary"
      onClick={() => {
        change.accept();
        setSeen(stage_number);
        setDone(undefined);
        answer.reset();
      }}
    >
      {movedOn ? `Go on to stage ${stage_number}` : SEEN}
    </Button>
  );
  const deciding = (decision: string) => answer.isPending && answer.variables === decision;

  return (
    <Sheet
      title={approval.title}
      about={<Standing asked={approval} />}
      bar={
        message ? (
          <Outcome kind="approvals" id={id} message={message} action={again} menu={menu} />
        ) : (
          <>
            {answer.error && <Problem error={answer.error} />}
            <Textarea
              rows={1}
              aria-label="Comment"
              placeholder="Add a comment (optional)"
              maxLength={MAX_COMMENT}
              value={comment}
              onChange={(event) => setComment(event.target.value)}
            />
            <div className="inbox-actions">
              {menu}
              <Button
                className="inbox-reject"
                icon={X}
                busy={deciding("reject")}
                onClick={() => answer.send("reject")}
              >
                Reject
              </Button>
              <Button
                variant="primary"
                icon={Check}
                busy={deciding("approve")}
                onClick={() => answer.send("approve")}
              >
                Approve
              </Button>
            </div>
          </>
        )
      }
    >
      <Matter context={context} earlier={refusal ? null : change.earlier} />
      <RequestFacts
        asked={approval}
        context={context}
        facts={{
          Stage: stageOf(approval),
          Needs: needs(approval),
          [refusal ? "Waiting for" : "Also asked"]:
            approval.status === "pending" &&
            namesOf(
              context,
              approval.approvers.filter((each) => refusal || each !== user),
            ),
        }}
      />
      <History approval={approval} context={context} />
      {handing && (
        <HandOver
          how={handing}
          id={id}
          stage={seen}
          comment={comment}
          onDone={handing === "reassign" ? ({ text }) => toast(text) : finish}
          onClose={() => setHanding(undefined)}
        />
      )}
    </Sheet>
  );
}

function stageOf({ stage, stage_number, stage_count }: Approval) {
  const position = `${stage_number} of ${stage_count}`;
  if (stage_count === 1) return stage;
  return stage ? `${stage} (${position})` : position;
}

function needs({ rule, needed }: Approval) {
  if (rule === "weighted") return `Approvals that weigh ${needed}`;
  if (rule === "any" || needed === 1) return "One approval";
  return `${needed} approvals${rule === "unanimous" ? " and no rejection" : ""}`;
}
