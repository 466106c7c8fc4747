import { useState } from "react";
import { Field, FormDialog, Input, Textarea } from "../ui";
import type { Message } from "./Outcome";
import { cancel, delegate, reassign, useAnswer } from "./queries";

export const MAX_COMMENT = 2000;

const WORDS = {
  delegate: {
    title: "Delegate",
    about: "They decide this stage in your place, and are told so.",
    field: "User id",
    done: "You delegated this",
  },
  reassign: {
    title: "Reassign",
    about: "They replace everyone who has yet to decide this stage. Decisions stand.",
    field: "User ids, with commas between them",
    done: "You reassigned this",
  },
  cancel: {
    title: "Cancel approval",
    about: "The step leaves by its cancelled edge. Without one, the instance fails.",
    field: undefined,
    done: "You cancelled this",
  },
};
export type Handing = keyof typeof WORDS;

interface HandOverProps {
  how: Handing;
  id: string;
  stage: number;
  comment: string;
  onDone: (message: Message) => void;
  onClose: () => void;
}

/** The ways to be rid of an approval without deciding it. */
export function HandOver({ how, id, stage, comment: begun, onDone, onClose }: HandOverProps) {
  const { title, about, field, done } = WORDS[how];
  const [typed, setTyped] = useState("");
  const [comment, setComment] = useState(begun);
  const answer = useAnswer(async (to: string) => {
    if (how === "delegate") await delegate(id, { to, comment, stage_number: stage });
    else if (how === "cancel") await cancel(id, { comment });
    else await reassign(id, { to: to.split(/\s*,\s*/).filter(Boolean), comment });
    onDone({ tone: "info", title: done, text: field ? `It is now with ${to}.` : "" });
    onClose();
  });
  return (
    <FormDialog
      title={title}
      submit={title}
      variant={field ? "primary" : "danger"}
      action={{ ...answer, mutate: () => answer.send(typed.trim()) }}
      onClose={onClose}
    >
      <p className="muted">{about}</p>
      {field && (
        <Field label={field}>
          <Input
            required
            autoCapitalize="none"
            autoCorrect="off"
            spellCheck={false}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </Field>
      )}
      <Field label="Comment (optional)">
        <Textarea
          maxLength={MAX_COMMENT}
          value={comment}
          onChange={(event) => setComment(event.target.value)}
        />
      </Field>
    </FormDialog>
  );
}
