import { isObject } from "../../graph/model";
import { hasOnly, isNumber, isNumeral, readNumber, textOf } from "../data";
import { readDuration } from "./durations";

export type Kind = "text" | "number" | "boolean" | "null" | "ref" | "relative" | "secret" | "json";

export function isReference(value: unknown): value is { ref: string } {
  return isObject(value) && hasOnly(value, ["ref"]) && typeof value.ref === "string";
}

export function kindOf(value: unknown, secrets = false): Kind | undefined {
  if (value === undefined) return undefined;
  if (value === null) return "null";
  if (isNumber(value)) return "number";
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "boolean";
  if (isReference(value)) return "ref";
  if (!isObject(value)) return "json";
  const { relative, secret, prefix = "" } = value;
  if (hasOnly(value, ["relative"]) && (typeof relative === "string" || readDuration(relative))) {
    return "relative";
  }
  const named = typeof secret === "string" && typeof prefix === "string";
  return secrets && named && hasOnly(value, ["secret", "prefix"]) ? "secret" : "json";
}

/** The value as another kind, keeping what carries over. */
export function asKind(kind: Kind, value: unknown): unknown {
  const text = isNumber(value) || typeof value === "string" ? textOf(value) : "";
  const fresh = {
    text,
    number: isNumeral(text) ? readNumber(text) : 0,
    boolean: true,
    null: null,
    ref: { ref: "" },
    relative: { relative: "P1D" },
    secret: { secret: "" },
    json: value ?? {},
  };
  return fresh[kind];
}
