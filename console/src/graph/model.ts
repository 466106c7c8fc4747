/**
 * The graph document and the catalogue. A document is plain JSON and is never changed in place.
 * Any object may hold keys that are not named here, and an edit must keep them.
 */

import type { Schemas } from "../api/client";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const GRAPH_SCHEMA = "roundly.workflows.graph/v1";
export const TEMPLATE_SCHEMA = "roundly.workflows.template/v1";
export const NODE_ID = /^[a-z][a-z0-9_]{0,63}$/;

/** `config`, `retry` and `ui` may be `[]`, which passes for `{}`: read them with `objectOf`. */
export interface GraphNode {
  id: string;
  type: string;
  config?: unknown;
  retry?: unknown;
  escalations?: unknown;
  ui?: unknown;
  [key: string]: unknown;
}

export interface GraphEdge {
  from: string;
  to: string;
  /** Left out, it is `next`. */
  outcome?: string | null;
  [key: string]: unknown;
}

export interface Graph {
  schema?: string;
  settings?: unknown;
  nodes: GraphNode[];
  /** A draft may lack it: read it with `edgesOf`. */
  edges?: GraphEdge[];
  [key: string]: unknown;
}

export type Catalogue = Schemas["Catalogue"];
export type StepType = Schemas["StepType"];
export type Look = Pick<StepType, "group" | "icon">;

export interface Issue {
  code: string;
  severity: string;
  message: string;
  node?: string | null;
  edge?: { from: string; to: string; outcome?: string | null } | null;
  /** Into the node's config; `/retry` and `/escalations` start at the node, `/settings` at the graph. */
  path?: string | null;
  params?: Record<string, unknown>;
}

export interface Point {
  x: number;
  y: number;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function objectOf(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}

const NO_EDGES: GraphEdge[] = [];

export function edgesOf(graph: Graph): GraphEdge[] {
  return graph.edges ?? NO_EDGES;
}

export function outcomeOf(edge: { outcome?: string | null }): string {
  return edge.outcome ?? "next";
}

export function positionOf(node: GraphNode): Point | undefined {
  const { x, y } = objectOf(node.ui);
  const placed = typeof x === "number" && typeof y === "number" && Number.isFinite(x + y);
  return placed ? { x, y } : undefined;
}

/** What people call the node: its `ui.label`, or else its id. */
export function labelOf(node: GraphNode): string {
  const { label } = objectOf(node.ui);
  return typeof label === "string" && label.trim() ? label : node.id;
}
