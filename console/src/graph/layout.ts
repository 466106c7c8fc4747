import { Graph as Dagre, layout } from "@dagrejs/dagre";
import { edgesOf, type Graph, type Point, positionOf } from "./model";

export const NODE_WIDTH = 232;
export const NODE_HEIGHT = 88;
export const ROW_GAP = 56;
const COLUMN_GAP = 48;
// Dagre makes a hidden node for each row that an edge crosses, which is quadratic in a long flow.
const LONGEST_EDGE = 6;

export type Widths = (id: string) => number;

/** The edges that close no loop, and each node's row by the longest way to it. */
function rows(graph: Graph) {
  const targets = new Map(graph.nodes.map((node) => [node.id, new Set<string>()]));
  for (const edge of edgesOf(graph)) if (targets.has(edge.to)) targets.get(edge.from)?.add(edge.to);
  const open = new Set<string>();
  const done = new Set<string>();
  const visit = (id: string) => {
    if (done.has(id)) return;
    open.add(id);
    for (const next of targets.get(id) ?? []) {
      if (open.has(next)) targets.get(id)?.delete(next);
      else visit(next);
    }
    open.delete(id);
    done.add(id);
  };
  for (const node of graph.nodes) if (node.type === "trigger") visit(node.id);
  for (const node of graph.nodes) visit(node.id);
  const row = new Map<string, number>();
  for (const id of [...done].reverse()) {
    const below = (row.get(id) ?? 0) + 1;
    for (const next of targets.get(id) ?? []) row.set(next, Math.max(row.get(next) ?? 0, below));
  }
  return { targets, row: (id: string) => row.get(id) ?? 0 };
}

/** A top-to-bottom place for every node, whatever its `ui` says. */
export function arrange(graph: Graph, width: Widths): Map<string, Point> {
  const { targets, row } = rows(graph);
  const dagre = new Dagre();
  dagre.setGraph({ nodesep: COLUMN_GAP, ranksep: ROW_GAP, edgesep: 24, ranker: "tight-tree" });
  // Dagre keeps nodes in plain objects, where an id such as "constructor" is taken.
  const name = (id: string) => `n:${id}`;
  for (const id of targets.keys())
    dagre.setNode(name(id), { width: width(id), height: NODE_HEIGHT });
  for (const [from, next] of targets) {
    for (const to of next)
      if (row(to) - row(from) <= LONGEST_EDGE) dagre.setEdge(name(from), name(to), {});
  }
  if (targets.size) layout(dagre);
  const centre = (id: string): Point => dagre.node(name(id));
  // Dagre may put first outcomes on the right, where their edges would cross on leaving.
  let lean = 0;
  for (const next of targets.values()) {
    const xs = [...next].map((id) => centre(id).x);
    lean += Math.sign((xs.at(-1) ?? 0) - (xs[0] ?? 0));
  }
  const side = lean < 0 ? -1 : 1;
  const corner = (id: string): Point => ({
    x: Math.round(side * centre(id).x - width(id) / 2),
    y: Math.round(centre(id).y - NODE_HEIGHT / 2),
  });
  return new Map([...targets.keys()].map((id) => [id, corner(id)]));
}

let latest = { shape: "", places: new Map<string, Point>() };

/** Each node's own position. Those without one are arranged, beside the others. */
export function place(graph: Graph, width: Widths): Map<string, Point> {
  const places = new Map<string, Point>();
  let right = Number.NEGATIVE_INFINITY;
  let top = Number.POSITIVE_INFINITY;
  for (const node of graph.nodes) {
    const at = positionOf(node);
    if (!at) continue;
    places.set(node.id, at);
    right = Math.max(right, at.x + width(node.id));
    top = Math.min(top, at.y);
  }
  const nodes = graph.nodes.filter((node) => !places.has(node.id));
  if (!nodes.length) return places;
  const shape = JSON.stringify([nodes.map(({ id, type }) => [id, type, width(id)]), graph.edges]);
  if (shape !== latest.shape) latest = { shape, places: arrange({ ...graph, nodes }, width) };
  if (!places.size) return latest.places;
  const shift = right + COLUMN_GAP - Math.min(...[...latest.places.values()].map(({ x }) => x));
  for (const [id, { x, y }] of latest.places) places.set(id, { x: x + shift, y: y + top });
  return places;
}
