/** A document as the nodes and edges that React Flow draws. */

import { type Edge, type Node, Position } from "@xyflow/react";
import type { Schemas } from "../api/client";
import { NODE_HEIGHT, NODE_WIDTH, place } from "./layout";
import {
  edgesOf,
  type Graph,
  type GraphEdge,
  type Issue,
  type Look,
  labelOf,
  outcomeOf,
} from "./model";
import { type Ends, type Route, routesOf } from "./routes";

/** What the server says of a node. `outcomes` is null while its type or config leaves them unknown. */
export type Facts = Schemas["NodeFacts"];

export interface Marks {
  /** The visits so far. Nodes and edges off the path are dimmed. */
  path?: readonly { node: string; outcome?: string | null }[] | undefined;
  live?: { node?: string | null | undefined; status: string } | null | undefined;
  /** By node: a number, or numbers by status. */
  counts?: Readonly<Record<string, number | Counts>> | undefined;
  issues?: readonly Issue[] | undefined;
}

export interface Counts {
  running?: number;
  waiting?: number;
  failed?: number;
}

export interface Port {
  name: string;
  optional: boolean;
  connected: boolean;
  x: number;
  width: number;
}

export type StepData = {
  type: string;
  look: Look | undefined;
  label: string;
  kind: string;
  summary: string;
  entry: boolean;
  ports: Port[];
  taken: string[];
  visits: number;
  dimmed: boolean;
  status: string | undefined;
  counts: [status: string, count: number][];
  severity: string | undefined;
  problems: string[];
};
export type StepNode = Node<StepData, "step">;
export type RouteEdge = Edge<{ route: Route; tone: string; problems: string[] }, "route">;
export interface Scene {
  nodes: StepNode[];
  edges: RouteEdge[];
}

export const HANDLE = 10;

/** No node's id has a colon, so one set can hold the ids of both. */
export function edgeId(edge: Pick<GraphEdge, "from" | "to" | "outcome">): string {
  return `${edge.from}:${outcomeOf(edge)}:${edge.to}`;
}

function grouped<T>(
  items: readonly T[],
  key: (item: T) => string | null | undefined,
): (name: string) => T[] {
  const groups = new Map<unknown, T[]>();
  for (const item of items) groups.set(key(item), [...(groups.get(key(item)) ?? []), item]);
  return (name) => groups.get(name) ?? [];
}

/** The node's outcomes along its lower side, and any others that its edges name. */
function portsOf(facts: Facts | undefined, leaving: GraphEdge[], withOptional: boolean) {
  const used = new Set(leaving.map(outcomeOf));
  const offered = new Map((facts?.outcomes ?? []).map(({ name, optional }) => [name, optional]));
  const names = [...new Set([...offered.keys(), ...used])].filter(
    (name) => withOptional || used.has(name) || !offered.get(name),
  );
  const needed = (name: string) => Math.min(name.length, 18) * 6.4 + 14;
  const total = names.reduce((sum, name) => sum + needed(name), 0);
  const width = Math.max(NODE_WIDTH, Math.ceil(total / 8) * 8);
  let left = 0;
  const ports = names.map((name): Port => {
    const own = needed(name) + (width - total) / names.length;
    left += own;
    const x = Math.round(left - own / 2);
    return {
      name,
      optional: offered.get(name) ?? false,
      connected: used.has(name),
      x,
      width: Math.floor(own),
    };
  });
  return { ports, width };
}

function countsOf(counts: Marks["counts"], id: string): StepData["counts"] {
  const own = counts && Object.hasOwn(counts, id) ? counts[id] : undefined;
  if (typeof own === "number") return own ? [["here", own]] : [];
  return (["running", "waiting", "failed"] as const).flatMap((status) =>
    own?.[status] ? [[status, own[status]]] : [],
  );
}

function worst(issues: Issue[]): string | undefined {
  return issues.some((issue) => issue.severity === "error") ? "error" : issues[0]?.severity;
}

export function sceneOf(
  graph: Graph,
  facts: Map<string, Facts>,
  marks: Marks,
  editing: boolean,
): Scene {
  const leaving = grouped(edgesOf(graph), (edge) => edge.from);
  const entered = new Set(edgesOf(graph).map((edge) => edge.to));
  const visits = grouped(marks.path ?? [], (visit) => visit.node);
  const nodeIssues = grouped(marks.issues ?? [], (issue) => issue.node);
  const edgeIssues = grouped(marks.issues ?? [], (issue) => issue.edge && edgeId(issue.edge));
  const shapes = new Map(
    graph.nodes.map(({ id }) => [id, portsOf(facts.get(id), leaving(id), editing)]),
  );
  const places = place(graph, (id) => shapes.get(id)?.width ?? NODE_WIDTH);

  const nodes = graph.nodes.map((node): StepNode => {
    const { id } = node;
    const { ports, width } = shapes.get(id) ?? { ports: [], width: NODE_WIDTH };
    const status = marks.live?.node === id ? marks.live.status : undefined;
    const known = facts.get(id);
    const data: StepData = {
      type: node.type,
      look: known && { group: known.group, icon: known.icon },
      label: labelOf(node),
      kind: known?.label ?? node.type,
      summary: known?.summary.filter((line) => line !== node.type).join(", ") ?? "",
      entry: node.type !== "trigger" || entered.has(id),
      ports,
      taken: visits(id).flatMap((visit) => visit.outcome ?? []),
      visits: visits(id).length,
      dimmed: Boolean(marks.path?.length) && !visits(id).length && !status,
      status,
      counts: countsOf(marks.counts, id),
      severity: worst(nodeIssues(id)),
      problems: nodeIssues(id).map((issue) => issue.message),
    };
    const said = [
      data.label,
      data.kind,
      status ?? (data.visits ? "visited" : ""),
      ...data.problems,
    ];
    const handle = (x: number, y: number) => ({
      x: x - HANDLE / 2,
      y: y - HANDLE / 2,
      width: HANDLE,
      height: HANDLE,
    });
    return {
      id,
      type: "step",
      data,
      position: places.get(id) ?? { x: 0, y: 0 },
      ariaLabel: [...said, ...data.counts.map(([name, count]) => `${count} ${name}`)]
        .filter(Boolean)
        .join(", "),
      // With its geometry given, a node out of sight need not be rendered to be measured.
      width,
      height: NODE_HEIGHT,
      measured: { width, height: NODE_HEIGHT },
      handles: [
        { type: "target", position: Position.Top, ...handle(width / 2, 0) },
        ...ports.map(({ name, x }) => ({
          id: name,
          type: "source" as const,
          position: Position.Bottom,
          ...handle(x, NODE_HEIGHT),
        })),
      ],
    };
  });

  const byId = new Map(nodes.map((node) => [node.id, node]));
  const drawn = [...new Map(edgesOf(graph).map((edge) => [edgeId(edge), edge]))].flatMap(
    ([id, edge]) => {
      const [source, target, outcome] = [byId.get(edge.from), byId.get(edge.to), outcomeOf(edge)];
      const port = source?.data.ports.find(({ name }) => name === outcome);
      if (!source || !target || !port) return [];
      const ends: Ends = [
        { x: source.position.x + port.x, y: source.position.y + NODE_HEIGHT + HANDLE / 2 },
        { x: target.position.x + (target.width ?? 0) / 2, y: target.position.y - HANDLE / 2 },
        target.id,
      ];
      return { id, source, target, outcome, ends };
    },
  );
  const boxes = nodes.map((node) => ({ ...node.position, width: node.width ?? 0 }));
  const routes = routesOf(
    boxes,
    drawn.map(({ ends }) => ends),
  );
  const edges = drawn.map(({ id, source, target, outcome }, index): RouteEdge => {
    const taken = source.data.taken.includes(outcome);
    const tone =
      worst(edgeIssues(id)) ?? (taken ? "taken" : marks.path?.length ? "dimmed" : "plain");
    const problems = edgeIssues(id).map((issue) => issue.message);
    return {
      id,
      type: "route",
      source: source.id,
      sourceHandle: outcome,
      target: target.id,
      ariaLabel: `${source.data.label}, on ${outcome}, to ${target.data.label}${taken ? ", taken" : ""}`,
      data: { route: routes[index] as Route, tone, problems },
    };
  });
  // Where edges share a stretch, a marked one is drawn last.
  const marked = (edge: RouteEdge) =>
    Number(edge.data?.tone !== "plain" && edge.data?.tone !== "dimmed");
  return { nodes, edges: edges.sort((one, other) => marked(one) - marked(other)) };
}

/** `next`, with the old object for whatever is unchanged, so that only the rest renders again. */
export function reusing(previous: Scene, next: Scene): Scene {
  const reuse = <T extends { id: string }>(before: T[], after: T[]) => {
    const old = new Map(before.map((item) => [item.id, item]));
    return after.map((item) => {
      const was = old.get(item.id);
      return was && JSON.stringify(was) === JSON.stringify(item) ? was : item;
    });
  };
  return { nodes: reuse(previous.nodes, next.nodes), edges: reuse(previous.edges, next.edges) };
}
