import type { RJSFSchema } from "@rjsf/utils";
import type { ComponentType, ReactNode } from "react";
import { isObject } from "../graph/model";
import { type Data, isNumber } from "./data";

export type Schema = RJSFSchema;

/** Text that may be longer than this gets several lines. */
export const LONG_TEXT = 300;

export interface PartProps {
  schema: Schema;
  hint: Hint;
  label: string;
  pointer: string;
  value: unknown;
  /** `undefined` leaves the value out. */
  onChange: (value: unknown) => void;
  required?: boolean;
  /** Its key in a map. */
  name?: string;
  /** The label is only read out, since what holds the part already shows it. */
  bare?: boolean;
  /** A control beside the label. */
  action?: ReactNode;
}

export type Editor = ComponentType<PartProps>;

/** One of the ways to fill an object, whose keys exclude those of the others. */
export interface Mode {
  label: string;
  keys: string[];
  /** What choosing it writes. */
  fresh?: Data;
  /** By default, whether the object has the first of `keys`. */
  holds?: (data: Data) => boolean;
  hints?: Record<string, Hint>;
}

/** How to present a part of a schema. It never changes what a value means. */
export interface Hint {
  title?: string;
  help?: string;
  placeholder?: string;
  editor?: Editor;
  /** Goes under "More". */
  more?: boolean;
  /** Whether to offer the key. One that has a value is shown regardless. */
  when?: (parent: Data) => boolean;
  /** The words for an enum's values. */
  options?: Record<string, string>;
  /** The words for leaving a choice out. */
  unset?: string;
  /** An object's keys, in the order in which they are shown. */
  keys?: Record<string, Hint>;
  /** `key` is one that the choice of mode itself stands for. `prompt` asks for a choice. */
  modes?: { title: string; prompt?: string; key?: string; options: Mode[] };
  /** A key that is edited elsewhere. */
  hidden?: string;
  /** Shown after an object's keys. */
  footer?: ComponentType<{ data: Data }>;
  /** A list's items or a map's values. */
  each?: Hint;
  noun?: string;
  /** What a new item holds. */
  fresh?: unknown;
  /** Whether an item's place matters. */
  ordered?: boolean;
  /** What a map's keys are called. */
  keyTitle?: string;
  /** A reference may stand for the value. */
  referable?: boolean;
}

export function schemaOf(part: unknown): Schema {
  return isObject(part) ? (part as Schema) : {};
}

export function typesOf(schema: Schema): string[] {
  const listed = [schema.type ?? (schema.properties ? "object" : [])].flat();
  return listed.filter((type) => type !== "null" && !(type === "array" && schema.maxItems === 0));
}

export function branchesOf(schema: Schema): Schema[] {
  return (schema.anyOf ?? schema.oneOf ?? []).map(schemaOf);
}

/** The values that the schema lists, if it allows no others. */
export function listedIn(schema: Schema): { value: unknown; title?: string }[] | undefined {
  if (schema.enum) return schema.enum.map((value) => ({ value }));
  if ("const" in schema) return [{ value: schema.const }];
  const branches = branchesOf(schema);
  if (!branches.length || !branches.every((branch) => "const" in branch)) return undefined;
  return branches.map((branch) => ({ value: branch.const, title: branch.title }));
}

/** Whether the control for that type can show the value. */
export function fits(type: string | undefined, value: unknown): boolean {
  if (value === undefined || value === null) return true;
  if (isNumber(value)) return type === "number" || type === "integer";
  if (type === "object") return isObject(value) || (Array.isArray(value) && !value.length);
  if (type === "array") return Array.isArray(value);
  if (type === "number" || type === "integer") return typeof value === "string";
  return typeof value === type;
}

export function blankOf(schema: Schema): unknown {
  const blanks: Data = { object: {}, array: [], boolean: false, string: "" };
  return blanks[typesOf(schema)[0] ?? "string"] ?? null;
}
