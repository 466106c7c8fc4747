import type { Schemas } from "../api/client";
import { Notice, plural, Time } from "../ui";

type Moved = Schemas["Moved"];
type Moment = string | null;

/** What a move changes besides the version. Nothing, if every step and time stays as it is. */
export function MovePreview({ moves }: { moves: Moved[] }) {
  const who = (count: number) => (moves.length === 1 ? "It" : plural(count, "instance"));
  const known = moves.filter((each) => !each.due_error);
  const times = Object.entries({
    "be due": known.map((each) => [each.old_due_at, each.new_due_at] as const),
    escalate: known.map((each) => [each.old_escalation_at, each.new_escalation_at] as const),
  })
    .map(([verb, pairs]) => ({ verb, pairs: pairs.filter(([old, next]) => old !== next) }))
    .filter(({ pairs }) => pairs.length);
  const passed = counted(moves.map(passedOver));
  const errors = counted(moves.map((each) => each.due_error));
  if (!(times.length || passed.length || errors.length)) return null;
  return (
    <Notice tone="warning" title="Check what the move changes">
      {passed.map(([steps, count]) => (
        <p key={steps}>
          {who(count)} will pass over <strong>{steps}</strong>.
        </p>
      ))}
      {times.map(({ verb, pairs }) => (
        <p key={verb}>
          {who(pairs.length)} will {verb}{" "}
          <strong>
            <Span moments={pairs.map(([, next]) => next)} />
          </strong>
          , instead of <Span moments={pairs.map(([old]) => old)} />.
        </p>
      ))}
      {errors.map(([error, count]) => (
        <p key={error}>
          {who(count)} may fail, since the new due time is unknown: {error}.
        </p>
      ))}
    </Notice>
  );
}

function passedOver({ passed_over, escalations_passed_over, to_node }: Moved) {
  const levels = escalations_passed_over.map((level) => `escalation ${level} of ${to_node}`);
  return [...passed_over, ...levels].join(", ");
}

function counted(texts: (string | null)[]) {
  const counts = new Map<string, number>();
  for (const text of texts) if (text) counts.set(text, (counts.get(text) ?? 0) + 1);
  return [...counts];
}

/** From the earliest to the latest. */
function Span({ moments }: { moments: Moment[] }) {
  const known = moments
    .filter((each) => each !== null)
    .sort((one, other) => Date.parse(one) - Date.parse(other));
  const [first, last] = [known[0], known.at(-1)];
  if (!first) return "never";
  return (
    <>
      <Time absolute value={first} />
      {last && Date.parse(last) - Date.parse(first) >= 1000 && (
        <>
          {" to "}
          <Time absolute value={last} />
        </>
      )}
      {known.length < moments.length && " or never"}
    </>
  );
}
