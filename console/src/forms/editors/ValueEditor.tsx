import { Link2, Unlink } from "lucide-react";
import { useState } from "react";
import { objectOf } from "../../graph/model";
import { patched, same, textOf } from "../data";
import { Field, Tool } from "../frames";
import {
  Choice,
  InstantInput,
  JsonInput,
  NumberInput,
  PickedInput,
  TextInput,
  YES_OR_NO,
} from "../inputs";
import { PlainPart, Steady } from "../PlainPart";
import type { Editor, PartProps } from "../schema";
import { DurationInput } from "./DurationEditor";
import { PathInput } from "./PathEditor";
import type { Path } from "./paths";
import { useScope } from "./scope";
import { asKind, isReference, type Kind, kindOf } from "./values";

const KINDS: Record<Kind, string> = {
  text: "Text",
  number: "Number",
  boolean: "Yes or no",
  ref: "Field",
  relative: "From now",
  secret: "Secret",
  null: "Nothing",
  json: "JSON",
};

const BY_TYPE: Record<string, Kind[]> = {
  string: ["text", "ref"],
  text: ["text", "ref"],
  enum: ["text", "ref"],
  party: ["text", "ref"],
  integer: ["number", "ref"],
  decimal: ["number", "ref"],
  boolean: ["boolean", "ref"],
  date: ["text", "relative", "ref"],
  datetime: ["text", "relative", "ref"],
};
const ANY: Kind[] = ["text", "number", "boolean", "ref", "relative", "null", "json"];
const LITERALS: Record<string, string> = { date: "Date", datetime: "Time", party: "User" };

interface ValueProps {
  value: unknown;
  onChange: (value: unknown) => void;
  label: string;
  name?: string;
  /** The field that the value is for, if its type is known. */
  like?: Pick<Path, "type" | "options">;
  /** In place of the kinds that fit the field. */
  kinds?: Kind[];
  also?: Kind[];
}

/** A literal or a reference. */
export function ValueInput({ value, onChange, label, name, like, kinds, also = [] }: ValueProps) {
  const { choices } = useScope();
  const offered = [...(kinds ?? BY_TYPE[like?.type ?? ""] ?? ANY), ...also];
  // Half of a number is text and half of some JSON is anything, so the kind in use outlasts an edit.
  const [draft, setDraft] = useState<{ kind: Kind; value: unknown }>();
  const found = value === "" ? undefined : kindOf(value, offered.includes("secret"));
  const listed = like?.options?.length ? like.options : undefined;
  const literal = offered[0] === "number" && found === "text" ? "number" : found;
  const natural = listed && literal === "number" ? offered[0] : literal;
  const kind = (draft && same(draft.value, value) ? draft.kind : natural) ?? offered[0] ?? "text";
  function write(next: unknown, as = kind) {
    setDraft({ kind: as, value: next });
    onChange(next);
  }
  const data = objectOf(value);
  const input = { name, value, onChange: (next: unknown) => write(next === undefined ? "" : next) };
  const words = (each: Kind) =>
    (each === offered[0] && (listed ? "Option" : LITERALS[like?.type ?? ""])) || KINDS[each];

  function control() {
    if (listed && kind === offered[0]) {
      return (
        <Choice {...input} options={listed.map((each) => ({ value: each, label: textOf(each) }))} />
      );
    }
    switch (kind) {
      case "text":
        if (like?.type === "date") return <PickedInput {...input} type="date" />;
        return like?.type === "datetime" ? <InstantInput {...input} /> : <TextInput {...input} />;
      case "number":
        return <NumberInput {...input} />;
      case "boolean":
        return <Choice {...input} options={YES_OR_NO} />;
      case "null":
        return null;
      case "json":
        return <JsonInput {...input} />;
      case "ref":
        return (
          <PathInput name={name} value={textOf(data.ref)} onChange={(ref) => write({ ref })} />
        );
      case "relative":
        return (
          <DurationInput
            {...{ label, name }}
            value={data.relative || undefined}
            onChange={(relative) => write({ relative: relative ?? "" })}
          />
        );
      case "secret":
        return (
          <>
            <TextInput
              name={name}
              placeholder="The secret's name"
              suggestions={choices?.secrets.map((each) => ({ value: each }))}
              value={data.secret}
              onChange={(secret) => write(patched(data, { secret: secret ?? "" }))}
            />
            <TextInput
              name={`${label}: prefix`}
              placeholder="Text before it, if any"
              value={data.prefix}
              onChange={(prefix) => write(patched(data, { prefix }))}
            />
          </>
        );
    }
  }
  return (
    <div className={kind === "json" || kind === "relative" ? "sf-field" : "sf-row"}>
      <div className={kind === "null" ? undefined : "sf-kind"}>
        <Choice
          name={kind === "null" ? name : `${label}: kind`}
          value={kind}
          options={[...new Set([...offered, kind])].map((each) => ({
            value: each,
            label: words(each),
          }))}
          onChange={(next) => write(asKind(next as Kind, value), next as Kind)}
        />
      </div>
      {kind !== "null" && (
        <div className="sf-field" key={kind}>
          {control()}
        </div>
      )}
    </div>
  );
}

export function valueEditor(fixed: Pick<ValueProps, "kinds" | "also"> = {}): Editor {
  return function ValueEditor(props: PartProps) {
    const { value, onChange, label } = props;
    return (
      <Field {...props}>
        <ValueInput {...{ value, onChange, label }} {...fixed} />
      </Field>
    );
  };
}

export const ValueEditor = valueEditor();

/** The value of `set_field`, which takes the type of the field beside it. */
export function FieldValueEditor(props: PartProps) {
  const { graph, nodeId, paths } = useScope();
  const { value, onChange, label } = props;
  const { field } = objectOf(graph.nodes.find((node) => node.id === nodeId)?.config);
  const like = paths.find((each) => each.path === field);
  return (
    <Field {...props}>
      <ValueInput {...{ value, onChange, label, like }} also={["null"]} />
    </Field>
  );
}

/** A part's own editor, with a switch to a reference in its place. */
export function Referable({ editor, ...props }: PartProps & { editor?: Editor }) {
  const { value, onChange, label } = props;
  const [literal, setLiteral] = useState<unknown>();
  const [switched, setSwitched] = useState(false);
  const linked = isReference(value);
  const action = (
    <Tool
      icon={linked ? Unlink : Link2}
      label={linked ? `Type ${label} in` : `Take ${label} from a field`}
      focused={switched}
      onClick={() => {
        setSwitched(true);
        if (!linked) setLiteral(value);
        onChange(linked ? literal : { ref: "" });
      }}
    />
  );
  if (linked) {
    return (
      <Field {...props} action={action}>
        <PathInput value={value.ref} onChange={(ref) => onChange({ ref })} />
      </Field>
    );
  }
  const own = { ...props, action: props.bare ? undefined : action };
  return editor ? <Steady {...own} editor={editor} /> : <PlainPart {...own} />;
}
