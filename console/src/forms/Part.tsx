import { ADDITIONAL_PROPERTY_FLAG, type Registry } from "@rjsf/utils";
import { createContext, useContext, useState } from "react";
import { humanize } from "../ui/format";
import { ListPart, MapPart } from "./collections";
import { without } from "./data";
import { Group } from "./frames";
import { Choice } from "./inputs";
import { ObjectPart } from "./ObjectPart";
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

export const Rjsf = createContext<Registry | undefined>(undefined);

/** Lets the builder put its own editors before the plain ones. */
export const Editors = createContext<Editor>(PlainPart);

export function useRegistry(): Registry {
  const registry = useContext(Rjsf);
  if (!registry) throw new Error("A part of a form must be inside a SchemaForm.");
  return registry;
}

function resolved(registry: Registry, schema: Schema, value: unknown): Schema {
  let found: Schema;
  try {
    // RJSF would make a property of each further key, which a map must not have.
    const flat = registry.schemaUtils.retrieveSchema(schema, value);
    const declared = Object.entries(flat.properties ?? {}).filter(
      ([, part]) => !(ADDITIONAL_PROPERTY_FLAG in schemaOf(part)),
    );
    found = { ...flat, properties: declared.length ? Object.fromEntries(declared) : undefined };
  } catch {
    return {}; // a reference that leads nowhere: the value is edited as JSON
  }
  const branches = branchesOf(found).filter((branch) => branch.type !== "null");
  if (branches.length !== 1) return found;
  return { ...resolved(registry, branches[0] ?? {}, value), ...defined(found) };
}

function defined(schema: Schema): Schema {
  return without(schema, ["anyOf", "oneOf", ...(schema.properties ? [] : ["properties"])]);
}

/** The schema with its `$ref`, `allOf` and conditions applied, and without "or null". */
export function useResolved(schema: Schema, value: unknown): Schema {
  return resolved(useRegistry(), schema, value);
}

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

/** The editor for one value. What no editor can show is shown as JSON. */
export function Part(given: PartProps) {
  const schema = useResolved(given.schema, given.value);
  const props = { ...given, schema, hint: { help: schema.description, ...given.hint } };
  const Chosen = useContext(Editors);
  return <Chosen {...props} />;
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
