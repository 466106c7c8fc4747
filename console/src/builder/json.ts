/**
 * JSON that is written back as it was read. `parseJson` keeps big numbers, but it turns `1.0` into
 * `1`, which changes a checksum, and sorts keys such as "404" and "200". Values here are as it gives
 * them, for the forms' sake, and how each object and list was spelled is kept beside it.
 */

import { isExactNumber, parseJson } from "../api/json";
import { isObject } from "../graph/model";

interface Spelling {
  keys: string[];
  numbers: Map<string, string>;
}
type Container = Record<string, unknown> | unknown[];

const spellings = new WeakMap<object, Spelling>();
const DEEPEST = 200;
const SPACE = /[ \t\r\n]*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WORD = /true|false|null/y;
const STRING = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"/y;

export function lineOf(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

export class JsonError extends Error {
  readonly offset: number;

  constructor(text: string, offset: number, cause: string) {
    const column = offset - text.slice(0, offset).lastIndexOf("\n");
    super(`Line ${lineOf(text, offset)}, column ${column}: ${cause}.`);
    this.offset = offset;
  }
}

/** `places` is filled with the offset of each value, by JSON pointer. */
export function parse(text: string, places?: Map<string, number>): unknown {
  let at = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0];
    at += found?.length ?? 0;
    return found;
  };
  const skip = (mark: string) => {
    take(SPACE);
    if (text[at] !== mark) return false;
    at += 1;
    return true;
  };
  const expected = (what: string) =>
    new JsonError(
      text,
      at,
      `expected ${what}, ${at < text.length ? `not ${JSON.stringify(text[at])}` : "but the text ends"}`,
    );

  function string(what: string): string {
    const start = at;
    const written = take(STRING);
    if (!written)
      throw text[at] === '"'
        ? new JsonError(text, at, "this text has no closing quote")
        : expected(what);
    try {
      return JSON.parse(written);
    } catch {
      throw new JsonError(text, start, "this text has a faulty escape or a control character");
    }
  }

  function container(close: string, pointer: string, depth: number): Container {
    if (depth > DEEPEST) throw new JsonError(text, at, `nested more than ${DEEPEST} deep`);
    const entries = new Map<string, unknown>();
    const numbers = new Map<string, string>();
    while (!skip(close)) {
      if (entries.size && !skip(",")) throw expected(`"," or "${close}"`);
      let key = String(entries.size);
      if (close === "}") {
        take(SPACE);
        const start = at;
        key = string("a key in double quotes");
        if (entries.has(key))
          throw new JsonError(text, start, `the key ${JSON.stringify(key)} is repeated`);
        if (!skip(":")) throw expected('":"');
      }
      take(SPACE);
      const start = at;
      const item = value(
        places ? `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}` : "",
        depth + 1,
      );
      if (typeof item === "number") numbers.set(key, text.slice(start, at));
      entries.set(key, item);
    }
    const made = close === "}" ? Object.fromEntries(entries) : [...entries.values()];
    spellings.set(made, { keys: [...entries.keys()], numbers });
    return made;
  }

  function value(pointer: string, depth: number): unknown {
    take(SPACE);
    places?.set(pointer, at);
    if (skip("{")) return container("}", pointer, depth);
    if (skip("[")) return container("]", pointer, depth);
    const written = take(NUMBER) ?? take(WORD);
    return written ? parseJson(written) : string("a value");
  }

  const document = value("", 0);
  take(SPACE);
  if (at < text.length) throw expected("nothing more");
  return document;
}

/** The object's keys, with those that `known` has in its order. A new key keeps its slot. */
function keysOf(
  value: Record<string, unknown>,
  known = spellings.get(value)?.keys ?? [],
): string[] {
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const present = new Set(keys);
  const kept = new Set(known.filter((key) => present.has(key)));
  const inOrder = kept.values();
  return keys.map((key) => (kept.has(key) ? (inOrder.next().value ?? key) : key));
}

export function stringify(value: unknown, indent = "", margin = ""): string {
  if (isExactNumber(value)) return value.rawJSON;
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  const numbers = spellings.get(value)?.numbers;
  const inner = margin + indent;
  const item = (key: string, each: unknown) => {
    const written = numbers?.get(key);
    return written && Object.is(Number(written), each) ? written : stringify(each, indent, inner);
  };
  const parts = isObject(value)
    ? keysOf(value).map((key) => `${JSON.stringify(key)}:${indent && " "}${item(key, value[key])}`)
    : (value as unknown[]).map((each, index) => item(String(index), each));
  const body =
    indent && parts.length ? `\n${inner}${parts.join(`,\n${inner}`)}\n${margin}` : parts.join(",");
  return isObject(value) ? `{${body}}` : `[${body}]`;
}

function spelledLike<T extends object>(old: object, made: T): T {
  const spelling = spellings.get(old);
  if (spelling) spellings.set(made, spelling);
  return made;
}

/** A copy with some keys changed. Undefined removes a key. */
export function patch<T extends object>(old: T, changes: Record<string, unknown>): T {
  const entries = Object.entries({ ...old, ...changes }).filter(([, item]) => item !== undefined);
  return spelledLike(old, Object.fromEntries(entries) as T);
}

/** Equal as values, whatever the spelling. */
export function same(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => same(item, other[index]));
  }
  if (!isObject(one) || !isObject(other)) return false;
  const keys = keysOf(one);
  return (
    keys.length === keysOf(other).length &&
    keys.every((key) => Object.hasOwn(other, key) && same(one[key], other[key]))
  );
}

/** `edited`, which a form may have copied deeply, spelled as `old` wherever they agree. */
export function carry(old: unknown, edited: unknown): unknown {
  if (typeof edited === "object" && edited !== null && spellings.has(edited)) return edited;
  if (same(old, edited)) return old;
  if (isExactNumber(edited)) return edited;
  if (isObject(old) && isObject(edited)) {
    const entries = keysOf(edited).map((key) => [
      key,
      carry(Object.hasOwn(old, key) ? old[key] : undefined, edited[key]),
    ]);
    return spelledLike(old, Object.fromEntries(entries));
  }
  if (!Array.isArray(old) || !Array.isArray(edited)) return edited;
  const numbers = new Map<string, string>();
  const used = new Set<number>();
  const made = edited.map((item, index) => {
    const found = old.findIndex((each, at) => !used.has(at) && same(each, item));
    const unmoved = same(old[index], item) && !used.has(index);
    const origin = unmoved || found < 0 ? index : found;
    if (found >= 0) used.add(origin);
    const written = spellings.get(old)?.numbers.get(String(origin));
    if (written) numbers.set(String(index), written);
    return carry(old[origin], item);
  });
  spellings.set(made, { keys: [], numbers });
  return made;
}
