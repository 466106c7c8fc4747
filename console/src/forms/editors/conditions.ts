import { isObject } from "../../graph/model";
import { type Data, hasOnly, patched } from "../data";

export const DEEPEST = 6;

export type Joiner = "all" | "any";

/** A condition as the editor shows it, with one `not` folded into it. */
export type Rule =
  | { kind: "clause"; negated: boolean; clause: Data }
  | { kind: "group"; negated: boolean; joiner: Joiner; members: unknown[] };

export function readRule(value: unknown): Rule | undefined {
  const negated = isObject(value) && hasOnly(value, ["not"]) && "not" in value;
  const inner = negated ? value.not : value;
  if (!isObject(inner)) return undefined;
  for (const joiner of ["all", "any"] as const) {
    const members = inner[joiner];
    if (Array.isArray(members) && hasOnly(inner, [joiner])) {
      return { kind: "group", negated, joiner, members };
    }
  }
  const texts = [inner.field ?? "", inner.op ?? ""].every((each) => typeof each === "string");
  const plain = texts && hasOnly(inner, ["field", "op", "value", "case"]);
  return plain ? { kind: "clause", negated, clause: inner } : undefined;
}

export function writeRule(rule: Rule): Data {
  const inner = rule.kind === "clause" ? rule.clause : { [rule.joiner]: rule.members };
  return rule.negated ? { not: inner } : inner;
}

/** Each operator's words, and those for its opposite. */
export const OPERATORS: Record<string, [string, string]> = {
  equals: ["is", "is not"],
  in: ["is one of", "is none of"],
  contains: ["contains", "does not contain"],
  gt: ["is more than", "is not more than"],
  gte: ["is at least", "is not at least"],
  lt: ["is less than", "is not less than"],
  lte: ["is at most", "is not at most"],
  before: ["is before", "is not before"],
  after: ["is after", "is not after"],
  between: ["is between", "is not between"],
  empty: ["is empty", "is not empty"],
};

const TEXT = ["equals", "in", "contains"];
const NUMBER = ["equals", "in", "gt", "gte", "lt", "lte", "between"];
const TIME = ["equals", "before", "after", "between"];
const BY_TYPE = new Map(
  Object.entries({
    string: TEXT,
    text: TEXT,
    integer: NUMBER,
    decimal: NUMBER,
    boolean: ["equals"],
    date: TIME,
    datetime: TIME,
    enum: ["equals", "in"],
    party: ["equals", "in"],
    list: ["contains"],
  }),
);

export function operatorsFor(type?: string): string[] {
  const fitting = BY_TYPE.get(type ?? "");
  return fitting ? [...fitting, "empty"] : Object.keys(OPERATORS);
}

const SHAPES: Record<string, string> = { empty: "none", in: "list", between: "pair" };

/** The clause with another operator, and its value in the shape which that one takes. */
export function withOperator(clause: Data, op: string): Data {
  const [from, to] = [SHAPES[String(clause.op)], SHAPES[op]];
  const held = from && Array.isArray(clause.value) ? clause.value : [clause.value];
  const [first = "", second = ""] = held;
  const reshaped = { none: undefined, list: [first], pair: [first, second], one: first };
  return patched(clause, {
    op,
    value: from === to ? clause.value : reshaped[(to ?? "one") as keyof typeof reshaped],
    case: op === "contains" ? clause.case : undefined,
  });
}

/** The clause on another field. If the type is another too, it keeps only what still fits. */
export function withField(clause: Data, field: string, type?: string, oldType?: string): Data {
  if (!type || (type === oldType && type !== "enum")) return patched(clause, { field });
  const fitting = operatorsFor(type);
  const op = fitting.find((each) => each === clause.op) ?? fitting[0] ?? "equals";
  const typed = oldType === undefined && op === clause.op && clause.value !== "";
  if (typed) return patched(clause, { field });
  return withOperator({ field, op: "equals", value: type === "boolean" ? true : "" }, op);
}
