import { useState } from "react";
import { same } from "../data";
import { Field } from "../frames";
import { Choice, NumberInput, optionsOf, Refusal, TextInput } from "../inputs";
import { JsonPart } from "../scalars";
import type { PartProps } from "../schema";
import { type Duration, isBusiness, readDuration, writeDuration } from "./durations";
import { useScope } from "./scope";

const ISO = "iso";
const UNITS = optionsOf({
  seconds: "seconds",
  minutes: "minutes",
  hours: "hours",
  days: "days",
  weeks: "weeks",
  months: "months",
  years: "years",
  business_minutes: "business minutes",
  business_hours: "business hours",
  business_days: "business days",
  [ISO]: "ISO 8601 text",
});

interface DurationProps {
  value: unknown;
  onChange: (value: unknown) => void;
  label: string;
  name?: string;
  usual?: unknown;
  /** Business time is not allowed here. */
  elapsed?: boolean;
}

export function DurationInput({ value, onChange, label, name, usual, elapsed }: DurationProps) {
  const { choices } = useScope();
  // What the controls hold, while it is what made the value: the unit outlives an emptied amount.
  const [draft, setDraft] = useState<{ duration: Duration; value: unknown }>();
  const fallback = readDuration(usual);
  const unread = value === undefined ? (fallback?.unit ?? (elapsed ? "minutes" : "days")) : ISO;
  const duration =
    draft && same(draft.value, value)
      ? draft.duration
      : (readDuration(value) ?? { amount: undefined, unit: unread });
  const { amount, unit, calendar } = duration;
  function change(changes: Partial<Duration>, text?: unknown) {
    const next = { ...duration, ...changes };
    const written = next.unit === ISO ? text : writeDuration(next, value);
    setDraft({ duration: next, value: written });
    if (!same(written, value)) onChange(written);
  }
  function changeUnit(to: unknown) {
    const next = String(to);
    const held = unit === ISO ? readDuration(value)?.amount : amount;
    const text = writeDuration({ amount: held, unit: unit.replace("business_", "") }, undefined);
    change({ amount: held, unit: next, calendar: isBusiness(next) ? calendar : undefined }, text);
  }
  return (
    <div className="sf-field">
      <div className="sf-row">
        {unit === ISO ? (
          <TextInput
            name={name}
            placeholder="P1DT6H"
            value={value}
            onChange={(text) => change({}, text)}
          />
        ) : (
          <div className="sf-amount">
            <NumberInput
              name={name}
              placeholder={fallback?.unit === unit ? String(fallback.amount) : undefined}
              value={amount}
              onChange={(next) => change({ amount: next })}
              quiet
            />
          </div>
        )}
        <Choice
          name={`${label}: unit`}
          value={unit}
          options={UNITS.filter((each) => !(elapsed && isBusiness(String(each.value))))}
          onChange={changeUnit}
        />
      </div>
      <Refusal>
        {unit !== ISO &&
          ![undefined, "-"].includes(amount as string) &&
          !Number.isInteger(amount) &&
          "Enter a whole number."}
      </Refusal>
      {(isBusiness(unit) || calendar !== undefined) && (
        <Choice
          name={`${label}: calendar`}
          value={calendar}
          unset="In the workflow's calendar"
          options={(choices?.calendars ?? []).map((each) => ({ value: each, label: each }))}
          onChange={(next) => change({ calendar: next })}
        />
      )}
    </div>
  );
}

export function showsDuration(value: unknown): boolean {
  return value === undefined || typeof value === "string" || !!readDuration(value);
}

export function DurationEditor(props: PartProps & { elapsed?: boolean }) {
  const { value, onChange, label, schema } = props;
  if (!showsDuration(value)) return <JsonPart {...props} />;
  return (
    <Field {...props}>
      <DurationInput
        {...{ value, onChange, label }}
        usual={schema.default}
        elapsed={props.elapsed ?? schema.type === "string"}
      />
    </Field>
  );
}

export const ElapsedEditor = (props: PartProps) => <DurationEditor {...props} elapsed />;
