/** The editor that a value's schema alone calls for. */

import { useState } from "react";
import { humanize } from "../ui/format";
import { ListPart, MapPart } from "./collections";
import { Group } from "./frames";
import { Choice } from "./inputs";
import { ObjectPart } from "./ObjectPart";
import { defined, Part, resolved, useRegistry, useResolved } from "./Part";
import { BooleanPart, EnumPart, JsonPart, NumberPart, SeveralPart, TextPart } from "./scalars";
import {
  branchesOf,
  type Editor,
  fits,
  listedIn,
  type PartProps,
  type Schema,
  schemaOf,
  typesOf,
} from "./schema";
import { validator } from "./validator";

const PLAIN: Record<string, Editor> = {
  string: TextPart,
  number: NumberPart,
  integer: NumberPart,
  boolean: BooleanPart,
};

function plainEditor(schema: Schema, value: unknown): Editor {
  if (listedIn(schema)) return EnumPart;
  const shaped = (branch: Schema) => branch.type ?? branch.properties ?? branch.$ref;
  const types = typesOf(schema);
  if (branchesOf(schema).some(shaped)) return UnionPart;
  // Digits in a field that takes both stay text, as "007" must.
  const type =
    types.includes("string") && fits("string", value)
      ? "string"
      : types.find((each) => fits(each, value));
  if (type === "array") return schema.items && !schema.prefixItems ? ArrayPart : JsonPart;
  if (type !== "object") return PLAIN[type ?? ""] ?? JsonPart;
  if (schema.properties || schema.additionalProperties === false) return ObjectPart;
  return Object.keys(schemaOf(schema.additionalProperties)).length ? MapPart : JsonPart;
}

export function PlainPart(props: PartProps) {
  return <Steady {...props} editor={plainEditor(props.schema, props.value)} />;
}

/** JSON that is being typed may come to fit a form. It stays JSON until the focus leaves it. */
export function Steady({ editor, ...props }: PartProps & { editor: Editor }) {
  const [typing, setTyping] = useState(false);
  const Chosen = typing ? JsonPart : editor;
  if (Chosen !== JsonPart) return <Chosen {...props} />;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only watches the textarea inside
    <div onFocus={() => setTyping(true)} onBlur={() => setTyping(false)}>
      <JsonPart {...props} />
    </div>
  );
}

function ArrayPart(props: PartProps) {
  const each = useResolved(schemaOf(props.schema.items), undefined);
  const several = props.schema.uniqueItems && listedIn(each);
  return several ? <SeveralPart {...props} schema={each} /> : <ListPart {...props} />;
}

const TYPE_NAMES: Record<string, string> = {
  string: "Text",
  integer: "Whole number",
  boolean: "Yes or no",
  array: "List",
};

function UnionPart(props: PartProps) {
  const { value, schema } = props;
  const registry = useRegistry();
  const [chosen, setChosen] = useState<number>();
  const branches = branchesOf(schema)
    .filter((branch) => branch.type !== "null")
    .map((branch) => resolved(registry, branch, value));
  const suits = (branch?: Schema) => !!branch && fits(typesOf(branch)[0] ?? "string", value);
  const valid = branches.findIndex((each) => validator.isValid(each, value, registry.rootSchema));
  const likely = valid >= 0 ? valid : branches.findIndex(suits);
  const index = chosen !== undefined && suits(branches[chosen]) ? chosen : likely;
  const branch = branches[index];
  if (!branch) return <JsonPart {...props} />;
  const name = (each: Schema, at: number) => {
    const [type = "object"] = typesOf(each);
    return (
      each.title ?? (type === "object" ? `Option ${at + 1}` : (TYPE_NAMES[type] ?? humanize(type)))
    );
  };
  const merged = {
    ...defined(schema),
    ...defined(branch),
    properties: { ...schema.properties, ...branch.properties },
    required: [...(schema.required ?? []), ...(branch.required ?? [])],
  };
  return (
    <Group {...props}>
      <Choice
        name={`Kind of ${props.label || "answer"}`}
        value={index}
        options={branches.map((each, at) => ({ value: at, label: name(each, at) }))}
        onChange={(at) => {
          setChosen(at as number);
          const shared = Object.entries(value ?? {}).filter(([key]) => schema.properties?.[key]);
          props.onChange(schema.properties ? Object.fromEntries(shared) : undefined);
        }}
      />
      <Part
        {...props}
        key={index}
        schema={merged}
        bare
        onChange={(next) => {
          setChosen(index);
          props.onChange(next);
        }}
      />
    </Group>
  );
}
