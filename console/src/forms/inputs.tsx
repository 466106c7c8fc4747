import { type ComponentProps, memo, useId, useState } from "react";
import { parseJson } from "../api/json";
import { wallTime } from "../ui/format";
import { isNumeral, readDecimal, readNumber, same, textOf } from "./data";
import { useControl } from "./frames";

interface InputProps {
  value: unknown;
  onChange: (value: unknown) => void;
  /** For a control that is not the first of its field. */
  name?: string;
  placeholder?: string;
}

/**
 * Keeps what was typed until the value is changed from elsewhere, so that "1." or half of some
 * JSON survives. Text that `read` refuses leaves the value alone.
 */
export function useDraft<T>(
  value: T,
  onChange: (value: T) => void,
  show: (value: T) => string,
  read: (text: string) => T,
) {
  const [draft, setDraft] = useState<{ text: string; value: T; refusal?: string }>();
  const [seen, setSeen] = useState(() => value);
  if (!same(value, seen)) {
    setSeen(value);
    if (draft && !same(value, draft.value)) setDraft(undefined);
  }
  function type(text: string) {
    let next: T;
    try {
      next = read(text);
    } catch (error) {
      return setDraft({ text, value, refusal: (error as Error).message });
    }
    setDraft({ text, value: next });
    if (!same(next, value)) onChange(next);
  }
  return { text: draft?.text ?? show(value), type, refusal: draft?.refusal };
}

export function Refusal({ children }: { children?: string | false }) {
  return children ? (
    <p className="sf-faults sf-refusal" role="status">
      {children}
    </p>
  ) : null;
}

interface TextProps extends InputProps, Pick<ComponentProps<"input">, "type" | "inputMode"> {
  suggestions?: { value: string; label?: string }[];
  multiline?: boolean;
}

export function TextInput({ value, onChange, name, suggestions, multiline, ...rest }: TextProps) {
  const list = useId();
  const { text, type } = useDraft(value, onChange, textOf, (typed) => typed || undefined);
  const shared = {
    ...useControl(name),
    className: "input",
    value: text,
    onChange: (event: { target: { value: string } }) => type(event.target.value),
  };
  // A one-line input would drop the line breaks. Once it is a textarea it stays one, and keeps focus.
  const [tall, setTall] = useState(false);
  if (!tall && text.includes("\n")) setTall(true);
  if (multiline || tall) return <textarea {...shared} rows={3} placeholder={rest.placeholder} />;
  return (
    <>
      <input {...shared} {...rest} autoComplete="off" list={suggestions && list} />
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((each) => (
            <option key={each.value} value={each.value} label={each.label} />
          ))}
        </datalist>
      )}
    </>
  );
}

/** What is no number is passed on as text for the server to judge. */
export function NumberInput(
  props: InputProps & { unsigned?: boolean; quiet?: boolean; decimal?: boolean },
) {
  const { value, onChange, name, placeholder, unsigned, quiet, decimal } = props;
  const number = decimal ? readDecimal : readNumber;
  const read = (typed: string) => (typed.trim() ? number(typed) : undefined);
  const { text, type } = useDraft(value, onChange, textOf, read);
  const wrong = text.trim() !== "" && !isNumeral(text) && !isNumeral(`${text}0`);
  return (
    <>
      <input
        {...useControl(name)}
        className="input sf-number"
        inputMode={unsigned ? "decimal" : undefined} // a phone's number pad has no minus
        autoComplete="off"
        placeholder={placeholder}
        value={text}
        onChange={(event) => type(event.target.value)}
      />
      <Refusal>{wrong && !quiet && "Enter a number, such as 12.5."}</Refusal>
    </>
  );
}

export function JsonInput({ value, onChange, name, placeholder }: InputProps) {
  const { text, type, refusal } = useDraft(
    value,
    onChange,
    (held) => JSON.stringify(held, null, 2) ?? "",
    (typed) => (typed.trim() ? parseJson(typed) : undefined),
  );
  const message = refusal && `Not applied yet, as it is not JSON: ${refusal}`;
  return (
    <>
      <textarea
        {...useControl(name)}
        ref={(element) => element?.setCustomValidity(message ?? "")}
        className="input sf-json"
        rows={Math.min(16, text.split("\n").length + 1)}
        spellCheck={false}
        placeholder={placeholder ?? "JSON"}
        value={text}
        onChange={(event) => type(event.target.value)}
      />
      <Refusal>{message}</Refusal>
    </>
  );
}

function localTime(instant: unknown): string {
  return wallTime(textOf(instant)).replace(/:00$/, "");
}

/** An instant, entered by the browser's clock. Other text is shown as it is. */
export function InstantInput({ value, onChange, name }: InputProps) {
  const control = useControl(name);
  const read = (typed: string) => (typed ? new Date(typed).toISOString() : undefined);
  const { text, type } = useDraft(value, onChange, localTime, read);
  const [plain] = useState(!!value && !(/(Z|[+-]\d\d:\d\d)$/.test(textOf(value)) && text));
  if (plain) return <TextInput value={value} onChange={onChange} name={name} />;
  return (
    <input
      {...control}
      className="input"
      type="datetime-local"
      value={text}
      onChange={(event) => type(event.target.value)}
    />
  );
}

/** The browser's picker, unless the value is text that the picker would hide. */
export function PickedInput(props: InputProps & { type: "date" | "time" | "datetime-local" }) {
  const shapes = {
    date: /^\d{4,}-\d\d-\d\d$/,
    time: /^\d\d:\d\d$/,
    "datetime-local": /^\d{4,}-\d\d-\d\dT\d\d:\d\d$/,
  };
  const [plain, setPlain] = useState(false);
  if (!plain && props.value && !shapes[props.type].test(textOf(props.value))) setPlain(true);
  return <TextInput {...props} type={plain ? "text" : props.type} />;
}

export interface Option {
  value: unknown;
  label: string;
  group?: string;
}

const encoded = (value: unknown) => JSON.stringify(value) ?? "";

/** Takes text, so that a long condition's options are not all drawn again at each key. */
const Options = memo(({ listed }: { listed: string }) => {
  const options: [value: string, label: string, group: string][] = JSON.parse(listed);
  const of = (name: string) =>
    options
      .filter(([, , group]) => group === name)
      .map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ));
  const groups = [...new Set(options.map(([, , group]) => group))].filter(Boolean);
  return (
    <>
      {of("")}
      {groups.map((group) => (
        <optgroup key={group} label={group}>
          {of(group)}
        </optgroup>
      ))}
    </>
  );
});

/** A value that is not among the options is shown as one more. */
export function Choice(props: InputProps & { options: Option[]; unset?: string }) {
  const { value, onChange, name, unset } = props;
  const options = [...props.options];
  if (unset !== undefined || value === undefined) {
    options.unshift({ value: undefined, label: unset ?? "Choose…" });
  }
  if (!options.some((option) => same(option.value, value))) {
    options.push({ value, label: typeof value === "string" ? value || "Choose…" : encoded(value) });
  }
  return (
    <select
      {...useControl(name)}
      className="input"
      value={encoded(value)}
      onChange={({ target }) =>
        onChange(options.find((option) => encoded(option.value) === target.value)?.value)
      }
    >
      <Options
        listed={JSON.stringify(
          options.map((each) => [encoded(each.value), each.label, each.group ?? ""]),
        )}
      />
    </select>
  );
}

export function optionsOf(labels: Record<string, string>): Option[] {
  return Object.entries(labels).map(([value, label]) => ({ value, label }));
}

export const YES_OR_NO: Option[] = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

export function Checkbox(props: { checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <input
      {...useControl()}
      type="checkbox"
      checked={props.checked}
      onChange={(event) => props.onChange(event.target.checked)}
    />
  );
}
