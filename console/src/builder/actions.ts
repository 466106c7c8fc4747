/** What a gesture does to the document, given what is on the canvas. */

import { arrange, NODE_HEIGHT, NODE_WIDTH, ROW_GAP } from "../graph/layout";
import {
  type Catalogue,
  edgesOf,
  type Graph,
  type GraphEdge,
  outcomeOf,
  type Point,
  positionOf,
} from "../graph/model";
import { edgeId, type Facts, type Scene } from "../graph/scene";
import * as edits from "./edits";

export interface View {
  scene: Scene;
  facts: Map<string, Facts>;
  catalogue: Catalogue;
}

/** Until a node is placed by hand, the graph is laid out anew after each edit. */
export function isPlaced(graph: Graph): boolean {
  return graph.nodes.some(positionOf);
}

/** Also writes down where the others stand, or they would jump. */
export function move(graph: Graph, { scene }: View, places: Iterable<[string, Point]> = []): Graph {
  return edits.move(
    graph,
    new Map([...scene.nodes.map(({ id, position }) => [id, position] as const), ...places]),
  );
}

export function tidy(graph: Graph, { scene }: View): Graph {
  const widths = new Map(scene.nodes.map(({ id, width }) => [id, width]));
  return edits.move(
    graph,
    arrange(graph, (id) => widths.get(id) ?? NODE_WIDTH),
  );
}

function ownOutcomes({ facts }: View, id: string) {
  return (
    facts.get(id)?.outcomes?.filter(({ name, optional }) => !(optional && name === "error")) ?? []
  );
}

export function connect(
  graph: Graph,
  view: View,
  from: string,
  outcome: string,
  to: string | null,
): Graph {
  return edits.connect(graph, from, outcome, to, ownOutcomes(view, from).length === 1);
}

/** The first free place in the row of `start`, going right. */
function vacancy({ scene }: View, start: Point): Point {
  const row = scene.nodes.filter(
    ({ position }) => Math.abs(position.y - start.y) < NODE_HEIGHT + 16,
  );
  let { x } = start;
  for (const { position, width = NODE_WIDTH } of row.sort(
    (one, other) => one.position.x - other.position.x,
  )) {
    if (x < position.x + width && x + NODE_WIDTH > position.x) x = position.x + width + 48;
  }
  return { x, y: start.y };
}

function blank(id: string, type: string) {
  return type === "trigger" ? { id, type, config: { trigger: "manual" } } : { id, type };
}

/** Leads the new node's first outcome, if its type has one, to `to`. */
function leadOn(graph: Graph, view: View, id: string, type: string, to: string): Graph {
  const { outcomes = [], outcomes_vary } =
    view.catalogue.types.find(({ key }) => key === type) ?? {};
  const [first] = outcomes;
  return first
    ? edits.connect(graph, id, first, to, outcomes.length === 1 && !outcomes_vary)
    : graph;
}

/** Places for a new node in an edge that runs down, and for the nodes that must make room. */
function wedge(view: View, id: string, place: Point, { from, to }: GraphEdge): [string, Point][] {
  const { nodes } = view.scene;
  const topOf = (name: string) => nodes.find((node) => node.id === name)?.position.y ?? 0;
  if (topOf(to) <= topOf(from)) return [[id, vacancy(view, place)]];
  const row = NODE_HEIGHT + ROW_GAP;
  const y = Math.max(place.y, topOf(from) + row);
  const by = Math.max(0, y + row - topOf(to));
  const lower = nodes.filter(({ position }) => position.y >= topOf(to));
  const scene = { ...view.scene, nodes: nodes.filter(({ position }) => position.y < topOf(to)) };
  return [
    [id, vacancy({ ...view, scene }, { x: place.x, y })],
    ...lower.map(({ id, position }): [string, Point] => [id, { ...position, y: position.y + by }]),
  ];
}

/** A node that is let go on an edge, given by its `edgeId`, is put into it. */
export function drop(
  graph: Graph,
  view: View,
  id: string,
  type: string,
  place: Point,
  on?: string,
): Graph {
  const edge = type !== "trigger" && edgesOf(graph).find((each) => edgeId(each) === on);
  if (!edge) return edits.add(move(graph, view), blank(id, type), vacancy(view, place));
  const added = move(edits.add(graph, blank(id, type)), view, wedge(view, id, place, edge));
  return leadOn(connect(added, view, edge.from, outcomeOf(edge), id), view, id, type, edge.to);
}

/** The new node takes the first open outcome of `after`, or is put into its only edge. */
export function append(
  graph: Graph,
  view: View,
  id: string,
  type: string,
  after: string | undefined,
  centre: Point,
): Graph {
  const anchor = view.scene.nodes.find((node) => node.id === after)?.position;
  const near = anchor ? { x: anchor.x, y: anchor.y + NODE_HEIGHT + ROW_GAP } : centre;
  const added = isPlaced(graph)
    ? drop(graph, view, id, type, near)
    : edits.add(graph, blank(id, type));
  if (!after || type === "trigger") return added;
  const needed = ownOutcomes(view, after).filter(({ optional }) => !optional);
  const edgeOf = (name: string) =>
    edgesOf(graph).find((edge) => edge.from === after && outcomeOf(edge) === name);
  const outcome =
    needed.find(({ name }) => !edgeOf(name)) ?? (needed.length === 1 ? needed[0] : undefined);
  if (!outcome) return added;
  const joined = connect(added, view, after, outcome.name, id);
  const former = edgeOf(outcome.name);
  return former ? leadOn(joined, view, id, type, former.to) : joined;
}

export function duplicate(graph: Graph, view: View, id: string, copy: string): Graph {
  const original = view.scene.nodes.find((node) => node.id === id);
  if (!original || !isPlaced(graph)) return edits.duplicate(graph, id, copy);
  return edits.duplicate(move(graph, view), id, copy, vacancy(view, original.position));
}
