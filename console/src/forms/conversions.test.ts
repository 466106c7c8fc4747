import { expect, test } from "vitest";
import { below, patched, readDecimal, readNumber, renamed, textOf } from "./data";
import { operatorsFor, readRule, withField, withOperator, writeRule } from "./editors/conditions";
import { readDuration, writeDuration } from "./editors/durations";
import { ANSWERS, answerOf, withAnswer, withProperties } from "./editors/formFields";
import { earlier, joinPath, pathsAt, splitPath } from "./editors/paths";
import { contracted, expanded, readNumbers } from "./editors/shorthands";
import { asKind, type Kind, kindOf } from "./editors/values";
import { ownerOf } from "./faults";

function seeded(seed: number) {
  let state = seed;
  const under = (limit: number) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
  const pick = <T>(...items: T[]) => items[under(items.length)] as T;
  const digits = (count: number) => Array.from({ length: count }, () => under(10)).join("");
  return { under, pick, digits };
}

const ROUNDS = Array.from({ length: 500 });
const identical = (a: unknown, b: unknown) => expect(JSON.stringify(a)).toBe(JSON.stringify(b));

test("a number keeps every digit that was typed", () => {
  const { under, pick, digits } = seeded(1);
  for (const _ of ROUNDS) {
    const fraction = pick("", `.${1 + under(9)}${digits(under(25))}${1 + under(9)}`);
    const text = `${pick("", "-")}${1 + under(9)}${digits(under(25))}${fraction}`;
    expect(JSON.stringify(readNumber(text))).toBe(text);
    expect(textOf(readNumber(text))).toBe(text);
  }
  expect(["1.", ".5", "+007", "0", "-", "1,5"].map(readNumber)).toEqual([1, 0.5, 7, 0, "-", "1,5"]);
  expect(readNumbers("10, 60,")).toEqual([10, 60]);
});

test("a decimal keeps the zeros that were typed at its end", () => {
  const typed = ["19.90", " 5.00 ", "19.9", "20", "x"];
  expect(typed.map((text) => textOf(readDecimal(text)))).toEqual(typed.map((text) => text.trim()));
});

test("a duration that is read is written back as it was", () => {
  const { under, pick } = seeded(2);
  const values = ROUNDS.map(() => {
    const unit = pick("minutes", "days", "months", "business_hours", "business_days", "eons");
    const amount = under(200) - 50;
    const text = pick("P", "-P", "PT", "-PT") + pick("0", "07", `${under(999)}`);
    return pick<unknown>(
      text + pick("D", "W", "M", "Y", "H", "S", "DT6H"),
      { amount, unit },
      { unit, calendar: "support", amount },
    );
  });
  const read = values.filter(readDuration);
  expect(read.length).toBeGreaterThan(250);
  for (const value of read) {
    identical(writeDuration(readDuration(value) ?? { amount: 0, unit: "" }, value), value);
  }
  for (const value of ["P1DT6H", "P07D", "PT1D", { amount: 1, unit: "days", odd: 1 }]) {
    expect(readDuration(value)).toBeUndefined();
  }
});

test("a duration changes its spelling only where it must", () => {
  const business = { amount: 2, unit: "business_days" };
  expect(writeDuration(business, "P2D")).toEqual(business);
  expect(writeDuration({ amount: 2, unit: "seconds" }, business)).toBe("PT2S");
  expect(writeDuration({ amount: -2, unit: "minutes" }, undefined)).toBe("-PT2M");
});

test("a condition that is read is written back as it was", () => {
  const { under, pick } = seeded(3);
  const condition = (depth: number): unknown => {
    const clause = { op: pick(...operatorsFor()), field: "now", value: pick<unknown>(1, [null]) };
    if (depth === 0) return pick<unknown>(clause, { ...clause, odd: 1 }, { all: [], any: [] }, 7);
    const members = Array.from({ length: under(3) }, () => condition(depth - 1));
    return pick<unknown>(clause, { all: members }, { any: members }, { not: condition(depth - 1) });
  };
  const rebuilt = (value: unknown): unknown => {
    const rule = readRule(value);
    if (rule?.kind !== "group") return rule ? writeRule(rule) : value;
    return writeRule({ ...rule, members: rule.members.map(rebuilt) });
  };
  for (const value of ROUNDS.map(() => condition(4))) identical(rebuilt(value), value);
  expect(readRule({ not: { any: [] } })).toMatchObject({ negated: true, joiner: "any" });
  expect(readRule({ field: "now", op: "empty", odd: 1 })).toBeUndefined();
});

test("a clause's value follows its operator and field", () => {
  const clause = { field: "input.n", op: "gt", value: 5 };
  expect(withOperator(clause, "between").value).toEqual([5, ""]);
  expect(withOperator(withOperator(clause, "in"), "lt")).toEqual({ ...clause, op: "lt" });
  expect(withOperator(clause, "empty")).toEqual({ field: "input.n", op: "empty" });
  expect(withField(clause, "input.m", "integer", "integer").value).toBe(5);
  expect(withField(clause, "input.b", "boolean", "integer")).toEqual({
    field: "input.b",
    op: "equals",
    value: true,
  });
});

test("a value is of the kind that it was made, and an odd one is JSON", () => {
  const kinds: Kind[] = ["text", "number", "boolean", "null", "ref", "relative", "secret"];
  for (const kind of kinds) expect(kindOf(asKind(kind, "12.5"), true)).toBe(kind);
  for (const odd of [{ ref: "now", also: 1 }, { ref: 1 }, { secret: "key" }, {}, []]) {
    expect(kindOf(odd)).toBe("json");
  }
});

test("a short form stays short, and a long one long", () => {
  for (const value of [5, { limit: 5 }, { limit: 5, key: "owner" }, undefined]) {
    identical(contracted(expanded(value, "limit"), "limit", value), value);
  }
});

const graph = {
  nodes: [
    { id: "start", type: "trigger", config: { inputs: [{ name: "size", type: "integer" }] } },
    ...["a", "b", "c"].map((id) => ({ id, type: "loop" })),
  ],
  edges: ["start a", "a b", "b a", "b c"].map((pair) => {
    const [from = "", to = ""] = pair.split(" ");
    return { from, to };
  }),
};

test("only the steps that lead to a node are offered, and any path survives the picker", () => {
  expect(earlier(graph, "a").map(({ id }) => id)).toEqual(["start", "a", "b"]);
  const paths = pathsAt(graph, "c");
  expect(paths.map(({ path }) => path).join(" ")).toBe(
    "input.size steps.a.output steps.b.output now",
  );
  for (const text of ["now", "nowhere", "steps.a.output.x.0", "steps.a.outputs", "input.size.x"]) {
    const { base, key } = splitPath(text, paths);
    expect(joinPath(base, key)).toBe(text);
  }
});

test("a step's output is offered as its schema describes it", () => {
  const properties = { data: { properties: { kg: {} } }, user: {} };
  const facts = new Map<string, { output_schema: Record<string, unknown> }>([
    ["a", { output_schema: { properties } }],
    ["b", { output_schema: { properties: {}, additionalProperties: false } }],
  ]);
  const offered = pathsAt(graph, "c", facts).filter(({ path }) => path.startsWith("steps."));
  expect(offered.map(({ path, keys }) => [path, keys])).toEqual([
    ["steps.a.output", ["data.kg", "data", "user"]],
  ]);
});

test("a required question stays so when it is renamed", () => {
  const schema = { properties: { a: {}, b: {} }, required: ["a", "b"], title: "Kept" };
  const properties = renamed(schema.properties, "a", "c");
  expect(withProperties(schema, properties)).toEqual({
    ...schema,
    properties,
    required: ["c", "b"],
  });
  expect(withProperties(schema, { b: {} }).required).toEqual(["b"]);
  for (const answer of Object.keys(ANSWERS)) expect(answerOf(withAnswer({}, answer))).toBe(answer);
});

test("an edit keeps the other keys in their order", () => {
  identical(patched({ b: 1, a: 2, c: 3 }, { a: 4, c: undefined }), { b: 1, a: 4 });
});

test("a fault goes to the nearest control", () => {
  const claims = { list: "/to", first: "/to/1", odd: below("", "a/b") };
  const owner = (pointer: string) => ownerOf({ pointer, message: "" }, claims);
  expect(["/to/1/role", "/to/10", "/a~1b", "/top"].map(owner)).toEqual([
    "first",
    "list",
    "odd",
    undefined,
  ]);
});
