import { ADDITIONAL_PROPERTY_FLAG, type Registry } from "@rjsf/utils";
import { createContext, useContext } from "react";
import { without } from "./data";
import { branchesOf, type Editor, type PartProps, type Schema, schemaOf } from "./schema";

export const Rjsf = createContext<Registry | undefined>(undefined);

/** What chooses a value's editor: `PlainPart`, or the builder's, which puts its own first. */
export const Editors = createContext<Editor | undefined>(undefined);

export function useRegistry(): Registry {
  const registry = useContext(Rjsf);
  if (!registry) throw new Error("A part of a form must be inside a SchemaForm.");
  return registry;
}

export function resolved(registry: Registry, schema: Schema, value: unknown): Schema {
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

export function defined(schema: Schema): Schema {
  return without(schema, ["anyOf", "oneOf", ...(schema.properties ? [] : ["properties"])]);
}

/** The schema with its `$ref`, `allOf` and conditions applied, and without "or null". */
export function useResolved(schema: Schema, value: unknown): Schema {
  return resolved(useRegistry(), schema, value);
}

/** The editor for one value. What no editor can show is shown as JSON. */
export function Part(given: PartProps) {
  const schema = useResolved(given.schema, given.value);
  const props = { ...given, schema, hint: { help: schema.description, ...given.hint } };
  const Chosen = useContext(Editors);
  return Chosen && <Chosen {...props} />;
}
