/** Joining two people's edits of one draft. */

import {
  edgesOf,
  type Graph,
  type GraphEdge,
  type GraphNode,
  objectOf,
  outcomeOf,
} from "../graph/model";
import { patch, stringify } from "./json";

export interface Merged {
  graph: Graph;
  /** The parts that both changed, where mine stands, and edges that lost an end. */
  clashes: string[];
}

export function merge(base: Graph, mine: Graph, theirs: Graph): Merged {
  const clashes: string[] = [];
  const alike = (one: unknown, other: unknown) =>
    one === other || stringify(one) === stringify(other);

  function pick<T>(name: string, was: T, my: T, their: T): T {
    if (alike(my, was)) return their;
    if (!alike(their, was) && !alike(their, my)) clashes.push(name);
    return my;
  }

  function byKey<T extends object>(name: string, was: T, my: T, their: T, apart: string[] = []): T {
    const keys = Object.keys({ ...my, ...their }).filter((key) => !apart.includes(key));
    const [a, b, c] = [objectOf(was), objectOf(my), objectOf(their)];
    return patch(
      my,
      Object.fromEntries(
        keys.map((key) => [key, pick(`${key} of ${name}`, a[key], b[key], c[key])]),
      ),
    );
  }

  function list<T extends object>(of: (graph: Graph) => T[], nameOf: (item: T) => string): T[] {
    const named = (graph: Graph) => {
      const items = new Map<string, T>();
      for (const item of of(graph)) {
        let name = nameOf(item);
        while (items.has(name)) name += " (again)";
        items.set(name, item);
      }
      return items;
    };
    const [was, my, their] = [named(base), named(mine), named(theirs)];
    return [...new Set([...my.keys(), ...their.keys()])].flatMap((name) => {
      const [a, b, c] = [was.get(name), my.get(name), their.get(name)];
      return (a && b && c ? byKey(name, a, b, c) : pick(name, a, b, c)) ?? [];
    });
  }

  const edgeName = (edge: GraphEdge) => `the edge from ${edge.from} on ${outcomeOf(edge)}`;
  const nodes = list<GraphNode>(
    (graph) => graph.nodes,
    (node) => `the step ${node.id}`,
  );
  const ids = new Set(nodes.map((node) => node.id));
  const edges = list(edgesOf, edgeName).filter((edge) => {
    const whole = ids.has(edge.from) && ids.has(edge.to);
    if (!whole) clashes.push(`${edgeName(edge)}, whose step is gone`);
    return whole;
  });
  return {
    graph: patch(byKey("the graph", base, mine, theirs, ["nodes", "edges"]), { nodes, edges }),
    clashes,
  };
}
