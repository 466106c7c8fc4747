import type { Answer } from "../api/client";
import type { Graph } from "../graph/model";

export type Detail = Answer<"/api/instances/{id}">;

export const graphOf = (holder: { graph: unknown }) => holder.graph as Graph;

/** A long history is a large answer, so it is asked for less often. */
export function refreshInterval(instance: Detail | undefined) {
  if (!instance || instance.ended_at) return false;
  return (
    (instance.status === "running" && !instance.paused ? 700 : 2000) + instance.steps.length * 2
  );
}
