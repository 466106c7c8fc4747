/** Reading a graph that came as text. */

import { type Graph, isObject, NODE_ID } from "../graph/model";
import { JsonError, parse } from "./json";

/** What would keep it from being drawn, with its place. All else is the server's to judge. */
function shapeFault(graph: unknown): [pointer: string, cause: string] | undefined {
  if (!isObject(graph)) return ["", "a graph is an object"];
  const ids = new Set<unknown>();
  for (const [list, keys] of [
    ["nodes", ["id", "type"]],
    ["edges", ["from", "to"]],
  ] as const) {
    const items = graph[list];
    if (items === undefined && list === "edges") continue;
    if (!Array.isArray(items)) return [`/${list}`, `"${list}" must be a list`];
    for (const [index, item] of items.entries()) {
      const place = `/${list}/${index}`;
      if (!isObject(item)) return [place, `each of "${list}" must be an object`];
      const texts = list === "edges" && "outcome" in item ? [...keys, "outcome"] : keys;
      for (const key of texts)
        if (typeof item[key] !== "string") return [`${place}/${key}`, `"${key}" must be text`];
      if (list === "edges") continue;
      if (!NODE_ID.test(String(item.id)))
        return [
          `${place}/id`,
          "an id is a lowercase letter, then up to 63 lowercase letters, digits or underscores",
        ];
      if (ids.has(item.id)) return [`${place}/id`, `an earlier node has the id "${item.id}"`];
      ids.add(item.id);
    }
  }
}

/** Of the value at the pointer, or of the nearest one around it. */
export function offsetOf(places: Map<string, number>, pointer: string): number {
  return (
    places.get(pointer) ??
    (pointer ? offsetOf(places, pointer.slice(0, Math.max(0, pointer.lastIndexOf("/")))) : 0)
  );
}

export function isTemplate(document: unknown): document is { graph: unknown } {
  return isObject(document) && "graph" in document && !("nodes" in document);
}

/** The graph of a parsed graph or template. */
export function graphOf(
  document: unknown,
  refuse = (pointer: string, cause: string) => new Error(`At ${pointer || "the top"}: ${cause}.`),
): Graph {
  const [graph, root] = isTemplate(document) ? [document.graph, "/graph"] : [document, ""];
  const fault = shapeFault(graph);
  if (fault) throw refuse(root + fault[0], fault[1]);
  return graph as Graph;
}

export function readGraph(text: string) {
  const places = new Map<string, number>();
  const document = parse(text, places);
  const graph = graphOf(
    document,
    (pointer, cause) => new JsonError(text, offsetOf(places, pointer), cause),
  );
  return { graph, places, template: isTemplate(document) };
}
