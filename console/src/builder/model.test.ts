import { describe, expect, test } from "vitest";
import { cloneJson } from "../api/json";
import { edgesOf, type Graph, type GraphNode, objectOf } from "../graph/model";
import { decode } from "../ui/decode";
import * as edits from "./edits";
import { begin, record, redo, undo } from "./history";
import { carry, parse, stringify } from "./json";
import { merge } from "./merge";

const ODD =
  '{"404":1.0,"200":12345678901234567890123,"__proto__":[],"o":{},"l":[1e3,-0.0,{"z":2.50}]}';
const NODES = Array.from(
  { length: 8 },
  (_, n) => `{"type":"x.y","id":"n${n}","config":{"odd":${ODD}},"retry":[],"own":7.0}`,
);
const EDGES = Array.from({ length: 7 }, (_, n) => `{"to":"n${n + 1}","from":"n${n}","weight":1.0}`);
const TEXT = `{"9":0.10,"nodes":[${NODES}],"settings":[],"edges":[${EDGES}],"1":${ODD}}`;
const open = (text = TEXT) => parse(text) as Graph;
const node = (graph: Graph, id: string) => graph.nodes.find((each) => each.id === id) as GraphNode;

/** As a form does it: on a deep copy, which knows nothing of spelling. */
function configure(graph: Graph, id: string, values: object): Graph {
  const copy = cloneJson(node(graph, id));
  return edits.update(graph, id, {
    ...copy,
    config: { ...objectOf(copy.config), ...values },
    retry: {},
  });
}

describe("JSON", () => {
  test("is written as it was read, also by way of the indented form", () => {
    expect(stringify(open())).toBe(TEXT);
    expect(stringify(parse(stringify(open(), "  ")))).toBe(TEXT);
    expect(stringify(JSON.parse(TEXT), "  ")).toBe(JSON.stringify(JSON.parse(TEXT), null, 2));
  });

  test.each([
    ['{\r\n "a": 1,\r\n "a": 2}', 'Line 3, column 2: the key "a" is repeated'],
    ['{"a": 1,}', "column 9: expected a key in double quotes"],
    ["[1,]", "column 4: expected a value"],
    ["[01]", 'column 3: expected "," or "]"'],
    ['["a', "no closing quote"],
    ['["\\x"]', "faulty escape"],
    ["", "but the text ends"],
    ["{} {}", "expected nothing more"],
    ["[".repeat(5000), "nested more than"],
  ])("names the place of fault %#", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  test("numbers keep their spelling when a list is reordered, and lose it when changed", () => {
    const old = parse('[1.0,{"a":2.0},12345678901234567890123,4.0]') as unknown[];
    const [one, two, three] = cloneJson(old);
    expect(stringify(carry(old, [three, one, two, 5]))).toBe(
      '[12345678901234567890123,1.0,{"a":2.0},5]',
    );
  });

  test.each(["", "\ufeff"])("files are read in each encoding (mark %#)", (mark) => {
    const units = [...`${mark}["é"]`].map((letter) => letter.charCodeAt(0));
    expect(decode(new TextEncoder().encode(`${mark}["é"]`))).toBe('["é"]');
    expect(decode(Uint8Array.from(units.flatMap((unit) => [unit & 255, unit >> 8])))).toBe('["é"]');
    expect(decode(Uint8Array.from(units.flatMap((unit) => [unit >> 8, unit & 255])))).toBe('["é"]');
    expect(() => decode(Uint8Array.of(91, 0xe9, 93))).toThrow("not text");
  });
});

describe("edits", () => {
  test("that change nothing give the same document", () => {
    const graph = open();
    expect(configure(graph, "n1", {})).toBe(graph);
    expect(edits.updateSettings(graph, {})).toBe(graph);
    expect(edits.connect(graph, "n0", "next", "n1", true)).toBe(graph);
    expect(edits.remove(graph, new Set(["absent"]))).toBe(graph);
  });

  test("an edge names its outcome unless that is the node's only one, and next", () => {
    const graph = open('{"nodes":[]}');
    expect(edits.connect(graph, "a", "next", "b", true).edges).toEqual([{ from: "a", to: "b" }]);
    expect(edits.connect(graph, "a", "next", "b").edges).toEqual([
      { from: "a", to: "b", outcome: "next" },
    ]);
    expect(edits.connect(graph, "a", "queued", "b", true).edges?.[0]?.outcome).toBe("queued");
  });

  test("a rename follows edges, paths and node-id values, and nothing else", () => {
    const text = (id: string) =>
      `{"nodes":[{"id":"${id}","type":"t"},{"id":"ab","type":"t","config":{"v":[1.0,{"ref":"steps.${id}.output.a"}],` +
      `"other":"steps.ab.output.a","word":"a","undo":["${id}"]},"escalations":[{"x":"steps.${id}.output"}],` +
      `"ui":{"label":"steps.a.output"}}],"edges":[{"from":"${id}","to":"ab"},{"from":"ab","to":"${id}"}]}`;
    const schema = {
      properties: { undo: { items: { $ref: "#/$defs/id" } } },
      $defs: { id: { format: "node-id" } },
    };
    const graph = open(text("a"));
    expect(stringify(edits.rename(graph, "a", "z", () => schema))).toBe(text("z"));
    expect(edits.rename(graph, "a", "ab", () => schema)).toBe(graph);
  });

  test.each(Array.from({ length: 25 }, (_, n) => n + 1))(
    "at random keep the rest, and undo exactly (seed %i)",
    (seed) => {
      let state = seed * 7919;
      const below = (limit: number) => {
        state = (state * 48271) % 2147483647;
        return state % limit;
      };
      let history = begin(open());
      const texts = [TEXT];
      for (let step = 0; step < 40; step++) {
        const before = history.graph;
        const any = () => before.nodes[below(before.nodes.length)]?.id ?? "";
        const [id, fresh] = [any(), `new${step}`];
        const choices = [
          () => configure(before, id, { step }),
          () => edits.move(before, new Map([[id, { x: step, y: below(99) }]])),
          () => edits.connect(before, id, below(2) ? "next" : "error", below(4) ? any() : null),
          () => edits.rename(before, id, fresh, () => undefined),
          () => edits.duplicate(before, id, fresh, { x: 1, y: 2 }),
          () => edits.remove(before, new Set(before.nodes.length > 2 ? [id] : [])),
        ];
        const after = choices[below(choices.length)]?.() ?? before;
        const text = stringify(after);
        for (const each of before.nodes)
          if (each.id !== id) expect(text).toContain(stringify(each));
        for (const edge of edgesOf(before))
          if (edge.from !== id && edge.to !== id) expect(text).toContain(stringify(edge));
        for (const each of after.nodes) {
          expect(stringify(each)).toContain(`"config":{"odd":${ODD}`);
          expect(stringify(each)).toContain('"retry":[],"own":7.0');
        }
        expect(text.startsWith('{"9":0.10,"nodes":') && text.endsWith(`"1":${ODD}}`)).toBe(true);
        history = record(history, after);
        if (after !== before) texts.push(text);
      }
      expect(texts.length).toBeGreaterThan(20);
      for (const text of [...texts].reverse()) {
        expect(stringify(history.graph)).toBe(text);
        history = undo(history);
      }
      for (const text of texts) {
        expect(stringify(history.graph)).toBe(text);
        history = redo(history);
      }
    },
  );

  test("typing without a pause is undone at once", () => {
    let history = begin(open());
    for (const at of [0, 500, 900, 5000])
      history = record(history, configure(history.graph, "n0", { at }), { name: "n0", at });
    expect(history.past.map((graph) => objectOf(node(graph, "n0").config).at)).toEqual([
      undefined,
      900,
    ]);
  });
});

describe("a merge", () => {
  const moved = (graph: Graph) => edits.move(graph, new Map([["n1", { x: 1, y: 2 }]]));

  test("keeps both sides' changes", () => {
    const theirs = (graph: Graph) =>
      edits.remove(configure(graph, "n1", { a: 1 }), new Set(["n5"]));
    const { graph, clashes } = merge(open(), moved(open()), theirs(open()));
    expect([stringify(graph), clashes]).toEqual([stringify(theirs(moved(open()))), []]);
  });

  test("names what both changed, and keeps mine there", () => {
    const mine = edits.connect(configure(open(), "n1", { a: 1 }), "n0", "error", "n7");
    const { graph, clashes } = merge(
      open(),
      mine,
      edits.remove(configure(open(), "n1", { a: 2 }), new Set(["n7"])),
    );
    expect(objectOf(node(graph, "n1").config).a).toBe(1);
    expect(clashes).toEqual([
      "config of the step n1",
      "the edge from n0 on error, whose step is gone",
    ]);
  });
});
