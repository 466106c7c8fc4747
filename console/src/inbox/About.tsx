import { Fragment, type ReactNode } from "react";
import { Link } from "react-router";
import { Facts, humanize, StatusBadge, Time } from "../ui";
import { Deadline } from "./Deadline";
import type { Asked, Context } from "./queries";
import { Part } from "./Sheet";

const MOST_NAMED = 12;

export const nameOf = ({ names }: Context, user: string) =>
  (Object.hasOwn(names, user) && names[user]) || user;

export function namesOf(context: Context, users: string[]) {
  const named = users.slice(0, MOST_NAMED).map((user) => nameOf(context, user));
  const more = users.length - named.length;
  return named.join(", ") + (more ? ` and ${more} more` : "");
}

export function Standing({ asked }: { asked: Asked }) {
  const open = asked.status === "pending";
  return (
    <>
      {!open && <StatusBadge status={asked.status} />}
      {(open || asked.status === "expired") && <Deadline at={asked.expires_at} />}
      <span>
        {humanize(asked.node)} · <Time value={asked.created_at} />
      </span>
    </>
  );
}

/** What is being asked about: the subject's fields and the instance's input. */
export function Matter({ context, earlier }: { context: Context; earlier: Context["fields"] }) {
  const { subject, fields, input } = context;
  return (
    <>
      {subject && (
        <Part title={subject}>
          {fields ? (
            <Values values={fields} earlier={earlier} />
          ) : (
            <p className="muted">It no longer exists.</p>
          )}
        </Part>
      )}
      {input.length > 0 && (
        <Part title="Input">
          <Values values={input} />
        </Part>
      )}
    </>
  );
}

// Unlike `Facts`, this keeps an empty field, and two fields with the same label.
function Values({ values, earlier }: { values: Context["input"]; earlier?: Context["fields"] }) {
  const was = (index: number) => {
    const [before, now] = [earlier?.[index], values[index]];
    const differs = before?.label === now?.label && before?.value !== now?.value;
    return differs && <mark className="inbox-was">Changed from {before?.value ?? "not set"}</mark>;
  };
  return (
    <dl className="facts inbox-text">
      {values.map(({ label, value }, index) => (
        <Fragment key={index}>
          <dt>{label}</dt>
          <dd>
            {value ?? <span className="muted">Not set</span>}
            {was(index)}
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

interface RequestProps {
  asked: Asked;
  context: Context;
  facts: Record<string, ReactNode>;
}

export function RequestFacts({ asked, context, facts }: RequestProps) {
  return (
    <Part title="Request">
      <Facts
        facts={{
          "Started by": context.started_by && nameOf(context, context.started_by),
          Deadline: asked.expires_at ? <Time absolute value={asked.expires_at} /> : "None",
          ...facts,
          Owner: asked.owner,
          Workflow: <Link to={`/instances/${asked.instance_id}`}>{asked.definition}</Link>,
        }}
      />
    </Part>
  );
}
