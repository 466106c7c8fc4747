/** Edits of plain JSON that keep all they do not touch, key order included. */

import { isExactNumber, parseJson } from "../api/json";

export type Data = Record<string, unknown>;

const SAFE_DIGITS = 15;

export function same(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

export function own(data: Data, key: string): unknown {
  return Object.hasOwn(data, key) ? data[key] : undefined;
}

/** `undefined` removes a key. */
export function patched(data: Data, changes: Data): Data {
  const entries = Object.entries({ ...data, ...changes });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function without(data: Data, keys: string[]): Data {
  return Object.fromEntries(Object.entries(data).filter(([key]) => !keys.includes(key)));
}

export function renamed(data: Data, from: string, to: string): Data {
  const entries = Object.entries(data);
  return Object.fromEntries(entries.map(([key, value]) => [key === from ? to : key, value]));
}

export function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length ? value : undefined;
}

export function hasOnly(data: Data, keys: string[]): boolean {
  return Object.keys(data).every((key) => keys.includes(key));
}

export function below(pointer: string, key: string | number): string {
  return `${pointer}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

export function isWithin(pointer: string, parent: string): boolean {
  return pointer === parent || pointer.startsWith(`${parent}/`);
}

const NUMERAL = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[-+]?\d+)?$/i;

export function isNumeral(text: string): boolean {
  return NUMERAL.test(text.trim());
}

export function isNumber(value: unknown): boolean {
  return typeof value === "number" || isExactNumber(value);
}

/** The number with every digit. It stays text if it is none, or if this browser would round it. */
export function readNumber(text: string): unknown {
  const [numeral, sign = "", whole, fraction, exponent = ""] = NUMERAL.exec(text.trim()) ?? [];
  if (!numeral) return text;
  const json = `${sign}${whole || 0}${fraction ? `.${fraction}` : ""}${exponent}`;
  return JSON.rawJSON || json.length <= SAFE_DIGITS ? parseJson(json) : json;
}

/** For a decimal input or field, which keeps its scale: 19.90 is not sent as 19.9. */
export function readDecimal(text: string): unknown {
  const typed = text.trim();
  if (!/^-?(0|[1-9]\d*)\.\d*0$/.test(typed)) return readNumber(text);
  return JSON.rawJSON?.(typed) ?? typed;
}

export function textOf(value: unknown): string {
  return typeof value === "object" && value ? JSON.stringify(value) : String(value ?? "");
}
