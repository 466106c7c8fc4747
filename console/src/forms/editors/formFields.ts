/** A form's inline schema as a list of questions. */

import { isObject, objectOf } from "../../graph/model";
import { type Data, patched, same, unlessEmpty } from "../data";
import { LONG_TEXT } from "../schema";

export const ANSWERS: Record<string, Data> = {
  text: { type: "string" },
  long_text: { type: "string", maxLength: 5000 },
  number: { type: "number" },
  integer: { type: "integer" },
  boolean: { type: "boolean" },
  date: { type: "string", format: "date" },
  datetime: { type: "string", format: "date-time" },
  email: { type: "string", format: "email" },
  choice: { enum: [""] },
};

export function answerOf(property: Data): string | undefined {
  const { type, format, maxLength } = property;
  if (Array.isArray(property.enum)) return "choice";
  if (type === "string" && !format && Number(maxLength) > LONG_TEXT) return "long_text";
  return Object.keys(ANSWERS).find(
    (name) => type && ANSWERS[name]?.type === type && ANSWERS[name]?.format === format,
  );
}

/** The property with another kind of answer. Only its wording carries over. */
export function withAnswer({ title, description }: Data, answer: string): Data {
  return patched({ title, description }, ANSWERS[answer] ?? {});
}

export function showsFields(schema: unknown): boolean {
  if (schema === undefined) return true;
  if (!isObject(schema) || !Array.isArray(schema.required ?? [])) return false;
  return (
    isObject(schema.properties ?? {}) && Object.values(objectOf(schema.properties)).every(isObject)
  );
}

/** The schema with new properties. `required` follows one that is renamed or removed. */
export function withProperties(schema: Data, properties: Data): Data {
  const [before, after] = [Object.keys(objectOf(schema.properties)), Object.keys(properties)];
  const gone = before.filter((name) => !after.includes(name));
  const come = after.filter((name) => !before.includes(name));
  const required = requiredIn(schema).flatMap((name) => (gone.includes(name) ? come : [name]));
  return withRequired(patched(schema, { properties }), required);
}

export function requiredIn(schema: Data): string[] {
  return Array.isArray(schema.required) ? schema.required : [];
}

export function withRequired(schema: Data, required: string[]): Data {
  if (same(required, requiredIn(schema))) return schema;
  return patched(schema, { required: unlessEmpty(required) });
}
