import { objectOf } from "../../graph/model";
import type { Schema } from "../schema";

const SHARED = ["value", "field", "party", "parties", "duration", "condition"];
const MARK = "x-stepwell-part";
const cache = new WeakMap<object, Schema>();

/**
 * The schema with the format's shared parts marked, so that they are known however they are
 * reached. Their descriptions, which are about writing JSON, are left out.
 */
export function marked(schema: object): Schema {
  let made = cache.get(schema);
  if (!made) {
    const parts = Object.entries(objectOf(objectOf(schema).$defs)).map(([name, part]) => [
      name,
      SHARED.includes(name) ? { ...objectOf(part), [MARK]: name, description: undefined } : part,
    ]);
    made = { ...schema, $defs: Object.fromEntries(parts) };
    cache.set(schema, made);
  }
  return made;
}

export function sharedPartOf(schema: Schema): string | undefined {
  return schema[MARK];
}
