/** Every change to a document. Each gives a new one that shares all that it did not touch. */

import {
  edgesOf,
  type Graph,
  type GraphEdge,
  type GraphNode,
  isObject,
  NODE_ID,
  objectOf,
  outcomeOf,
  type Point,
  positionOf,
} from "../graph/model";
import { edgeId } from "../graph/scene";
import { carry, patch, same } from "./json";

function mapped<T>(items: T[], change: (item: T) => T): T[] {
  const changed = items.map(change);
  return changed.every((item, index) => item === items[index]) ? items : changed;
}

function withParts(graph: Graph, nodes: GraphNode[], edges = edgesOf(graph)): Graph {
  if (nodes === graph.nodes && edges === edgesOf(graph)) return graph;
  return patch(graph, { nodes, edges: edges.length || graph.edges ? edges : undefined });
}

function at(node: GraphNode, { x, y }: Point): GraphNode {
  if (same(positionOf(node), { x, y })) return node;
  return patch(node, { ui: patch(objectOf(node.ui), { x, y }) });
}

export function freeId(graph: Graph, wanted: string): string {
  const name = (wanted.split(".").at(-1) ?? "").toLowerCase().replace(/[^a-z0-9_]/g, "_");
  const stem = name.replace(/^[^a-z]+|_\d+$/g, "").slice(0, 58) || "step";
  const taken = new Set(graph.nodes.map((node) => node.id));
  let id = stem;
  for (let number = 2; taken.has(id); number++) id = `${stem}_${number}`;
  return id;
}

export function idFault(graph: Graph, old: string, id: string): string | undefined {
  if (!NODE_ID.test(id))
    return "Use a lowercase letter, then up to 63 lowercase letters, digits or underscores.";
  return id !== old && graph.nodes.some((node) => node.id === id)
    ? "Another step has this id."
    : undefined;
}

export function add(graph: Graph, node: GraphNode, place?: Point): Graph {
  return withParts(graph, [...graph.nodes, place ? at(node, place) : node]);
}

export function duplicate(graph: Graph, id: string, copy: string, place?: Point): Graph {
  const node = graph.nodes.find((each) => each.id === id);
  return node ? add(graph, patch(node, { id: copy }), place) : graph;
}

export function move(graph: Graph, places: ReadonlyMap<string, Point>): Graph {
  return withParts(
    graph,
    mapped(graph.nodes, (node) => {
      const place = places.get(node.id);
      return place ? at(node, place) : node;
    }),
  );
}

/** Removes nodes, with their edges, and edges by their `edgeId`. */
export function remove(graph: Graph, ids: ReadonlySet<string>): Graph {
  const nodes = graph.nodes.filter((node) => !ids.has(node.id));
  const edges = edgesOf(graph).filter(
    (edge) => ![edge.from, edge.to, edgeId(edge)].some((id) => ids.has(id)),
  );
  return nodes.length === graph.nodes.length && edges.length === edgesOf(graph).length
    ? graph
    : withParts(graph, nodes, edges);
}

/** Leads an outcome to a node, or with null to none. `sole` says that the node has only this outcome. */
export function connect(
  graph: Graph,
  from: string,
  outcome: string,
  to: string | null,
  sole = false,
): Graph {
  const leaves = (edge: GraphEdge) => edge.from === from && outcomeOf(edge) === outcome;
  const old = edgesOf(graph).find(leaves);
  const kept = edgesOf(graph).filter((edge) => !leaves(edge) || (edge === old && to !== null));
  // Only a node whose one outcome is `next` may leave it unnamed.
  const named = sole && outcome === "next" ? old?.outcome : outcome;
  if (to === null) return old ? withParts(graph, graph.nodes, kept) : graph;
  const edge = patch(old ?? { from, to }, { to, outcome: named });
  const edges = old ? kept.map((each) => (each === old ? edge : each)) : [...kept, edge];
  return same(edges, edgesOf(graph)) ? graph : withParts(graph, graph.nodes, edges);
}

function isEmpty(value: unknown): boolean {
  return value === undefined || same(value, {}) || same(value, []);
}

/** What a form gave back. For these parts nothing, `{}` and `[]` mean the same, so the old one stays. */
function edited<T extends Record<string, unknown>>(old: T, given: T, parts: string[]): T {
  const blanks = parts.filter((key) => isEmpty(old[key]) && isEmpty(given[key]));
  return carry(old, { ...given, ...Object.fromEntries(blanks.map((key) => [key, old[key]])) }) as T;
}

export function update(graph: Graph, id: string, given: GraphNode): Graph {
  const parts = ["config", "retry", "ui", "escalations"];
  return withParts(
    graph,
    mapped(graph.nodes, (node) => (node.id === id ? edited(node, { ...given, id }, parts) : node)),
  );
}

export function updateSettings(graph: Graph, settings: unknown): Graph {
  return edited(graph, { ...graph, settings }, ["settings"]);
}

type Schema = Record<string, unknown>;

/** The schema with all those that it refers to or offers. */
function variants(schema: unknown, root: Schema, seen = new Set<unknown>()): Schema[] {
  if (!isObject(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const referred =
    typeof schema.$ref === "string"
      ? objectOf(root.$defs)[schema.$ref.replace("#/$defs/", "")]
      : [];
  const others = [referred, schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [schema, ...others.flatMap((other) => variants(other, root, seen))];
}

/** Also in edges, in `steps.<id>` paths, and where a type's schema has `"format": "node-id"`. */
export function rename(
  graph: Graph,
  old: string,
  id: string,
  schemaOf: (type: string) => Schema | undefined,
): Graph {
  if (id === old || idFault(graph, old, id)) return graph;
  const path = `steps.${old}.`;

  function rewrite(value: unknown, given: unknown[], root: Schema): unknown {
    const schemas = given.flatMap((schema) => variants(schema, root));
    if (typeof value === "string") {
      if (value.startsWith(path)) return `steps.${id}.${value.slice(path.length)}`;
      return value === old && schemas.some((schema) => schema.format === "node-id") ? id : value;
    }
    if (Array.isArray(value)) {
      const items = schemas.map((schema) => schema.items);
      return carry(
        value,
        mapped(value, (item) => rewrite(item, items, root)),
      );
    }
    if (!isObject(value)) return value;
    const changes = Object.entries(value).flatMap(([key, item]) => {
      const inner = schemas.map(
        (schema) => objectOf(schema.properties)[key] ?? schema.additionalProperties,
      );
      const written = rewrite(item, inner, root);
      return written === item ? [] : [[key, written]];
    });
    return changes.length ? patch(value, Object.fromEntries(changes)) : value;
  }

  const renamed = (name: string) => (name === old ? id : name);
  const nodes = mapped(graph.nodes, (node) => {
    const schema = schemaOf(node.type) ?? {};
    const config = rewrite(node.config, [schema], schema);
    const escalations = rewrite(node.escalations, [], {});
    const untouched = node.id !== old && config === node.config && escalations === node.escalations;
    return untouched ? node : patch(node, { id: renamed(node.id), config, escalations });
  });
  const edges = mapped(edgesOf(graph), (edge) =>
    edge.from === old || edge.to === old
      ? patch(edge, { from: renamed(edge.from), to: renamed(edge.to) })
      : edge,
  );
  return withParts(graph, nodes, edges);
}
