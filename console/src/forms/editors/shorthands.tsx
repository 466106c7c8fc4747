/** Editors for parts that may be written short: `5` for `{"limit": 5}`. */

import { isObject, objectOf } from "../../graph/model";
import { hasOnly, isNumber, readNumber, textOf } from "../data";
import { Field } from "../frames";
import { Checkbox, Choice, TextInput, useDraft } from "../inputs";
import { ObjectPart } from "../ObjectPart";
import { JsonPart } from "../scalars";
import { branchesOf, type Editor, fits, type PartProps } from "../schema";
import { PathInput } from "./PathEditor";

export function expanded(value: unknown, key: string): unknown {
  return value === undefined || (isObject(value) && !isNumber(value)) ? value : { [key]: value };
}

/** Short again if it was short, and still can be. */
export function contracted(value: unknown, key: string, old: unknown): unknown {
  const short = old !== undefined && expanded(old, key) !== old;
  return short && isObject(value) && hasOnly(value, [key]) ? value[key] : value;
}

export function shortFor(key: string): Editor {
  return function ShorthandEditor(props: PartProps) {
    const { value, onChange, schema } = props;
    return (
      <ObjectPart
        {...props}
        schema={branchesOf(schema).find((branch) => branch.properties) ?? schema}
        value={expanded(value, key)}
        onChange={(next) => onChange(contracted(next, key, value))}
      />
    );
  };
}

/** An object that means something even when it is empty. */
export function SwitchedEditor(props: PartProps) {
  const { value, onChange } = props;
  if (!fits("object", value)) return <JsonPart {...props} />;
  return (
    <div className="sf-field">
      <Field {...props} check>
        <Checkbox checked={value !== undefined} onChange={(on) => onChange(on ? {} : undefined)} />
      </Field>
      {value !== undefined && <ObjectPart {...props} label="" required />}
    </div>
  );
}

/** What a child is about. */
export function ChildSubjectEditor(props: PartProps) {
  const { value = "same", onChange, schema } = props;
  const { field } = objectOf(value);
  if (isObject(value) && !(hasOnly(value, ["field"]) && typeof field === "string")) {
    return <JsonPart {...props} />;
  }
  const byItem = branchesOf(schema).some((branch) => branch.const === "item");
  const options = [
    { value: "same", label: "The same record" },
    ...(byItem ? [{ value: "item", label: "The record whose id is the item" }] : []),
    { value: "field", label: "The record whose id is in a field" },
    { value: null, label: "No record" },
  ];
  return (
    <Field {...props}>
      <Choice
        value={isObject(value) ? "field" : value}
        options={options}
        onChange={(next) => onChange(next === "field" ? { field: "" } : next)}
      />
      {typeof field === "string" && (
        <PathInput
          name="Field with the id"
          value={field}
          onChange={(path) => onChange({ field: path })}
        />
      )}
    </Field>
  );
}

export function readNumbers(text: string): unknown[] | undefined {
  const parts = text.split(/[\s,]+/).filter(Boolean);
  return parts.length ? parts.map(readNumber) : undefined;
}

/** A short list of numbers on one line. */
export function NumbersEditor(props: PartProps) {
  const { value, onChange, hint } = props;
  const show = (held: unknown) => [held ?? []].flat().map(textOf).join(", ");
  const { text, type } = useDraft(value, onChange, show, readNumbers);
  return (
    <Field {...props}>
      <TextInput
        placeholder={hint.placeholder}
        value={text}
        onChange={(next) => type(textOf(next))}
      />
    </Field>
  );
}
