import { ArrowRight } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { LinkButton, Notice, type Tone, useCan } from "../ui";
import { type Refusal, type RequestKind, usePending } from "./queries";

export interface Message {
  tone: Tone;
  title: string;
  text: string;
}

const LATE = ["The deadline has passed", "This has expired, and takes no more answers."] as const;
const CLOSED = ["This is closed", "It was withdrawn, or its workflow has gone on."] as const;
const NOT_YOURS = ["This is not yours to answer", "It is waiting for someone else."] as const;
const REFUSALS = new Map<string, readonly [string, string]>([
  ["already_decided", ["This is already decided", ""]],
  ["already_submitted", ["This is already submitted", ""]],
  ["approval_expired", LATE],
  ["form_expired", LATE],
  ["approval_closed", CLOSED],
  ["form_closed", CLOSED],
  ["not_an_approver", NOT_YOURS],
  ["not_an_assignee", NOT_YOURS],
  ["role_too_low", ["You can only read this", "Answering needs the approver role."]],
]);

/** `earlier` says who answered, and `tried` that the user has just been turned away. */
export function refused({ code, detail }: Refusal, earlier: string, tried: boolean): Message {
  const [title, text] = REFUSALS.get(code) ?? ["This cannot be answered now", `${detail}.`];
  const parts = [text || earlier, tried && "Your answer changed nothing."];
  return { tone: tried ? "warning" : "neutral", title, text: parts.filter(Boolean).join(" ") };
}

interface OutcomeProps {
  kind: RequestKind;
  id: string;
  message: Message;
  /** Takes the place of the link to the next item. */
  action?: ReactNode;
  menu?: ReactNode;
}

/** What became of an item, and the way on. The next never opens by itself under a tapping thumb. */
export function Outcome({ kind, id, message, action, menu }: OutcomeProps) {
  const hasInbox = useCan()("approver");
  const others = (usePending(kind).data ?? []).filter((each) => each.id !== id);
  const next = others.find((each) => each.id > id) ?? others[0];
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // The button that had the focus is gone.
    if (document.activeElement === document.body) notice.current?.focus({ preventScroll: true });
  }, []);
  return (
    <>
      <div ref={notice} role="status" tabIndex={-1}>
        <Notice tone={message.tone} title={message.title}>
          {message.text}
        </Notice>
      </div>
      {hasInbox && (
        <div className="inbox-actions">
          {menu}
          {action || (
            <LinkButton
              variant={next ? "primary" : "secondary"}
              icon={next && ArrowRight}
              to={next ? `/inbox/${kind}/${next.id}` : `/inbox/${kind}`}
            >
              {next ? `Next ${kind.slice(0, -1)}` : "Back to the inbox"}
            </LinkButton>
          )}
        </div>
      )}
    </>
  );
}
