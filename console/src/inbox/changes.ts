import { useState } from "react";
import type { Message } from "./Outcome";
import type { Context } from "./queries";

export const SEEN = "I have seen the change";

/**
 * Keeps the subject as the user has read it, since a refresh must not put another sum under the
 * same buttons. Answers carry its digest, so the server refuses one that a change has overtaken.
 */
export function useChange(context: Context) {
  const [[read, before], setRead] = useState<[Context, Context?]>([context]);
  const unseen = read.digest !== context.digest;
  return {
    digest: read.digest,
    unseen,
    /** The values to set beside the present ones. They stay on show once the change is accepted. */
    earlier: (unseen ? read : before)?.fields ?? null,
    accept: () => unseen && setRead([context, read]),
    /** `tried` says that the user has just been turned away. */
    message: (tried: boolean): Message | undefined =>
      unseen
        ? {
            tone: "warning",
            title: `${context.subject} changed while you had it open`,
            text: `${tried ? "Your answer was not recorded. " : ""}Check the values, and then answer.`,
          }
        : undefined,
  };
}
