import type { Answer } from "../api/client";
import type { Graph } from "../graph/model";

export type Detail = Answer<"/api/instances/{id}">;

export const graphOf = (holder: { graph: unknown }) => holder.graph as Graph;

/** Whether a look without the steps shows that the instance has moved on. */
export function differs(brief: Detail, whole: Detail) {
  const standing = (each: Detail) =>
    JSON.stringify([
      each.summary,
      each.status,
      each.node,
      each.version,
      each.due_at,
      each.waiting_for,
      each.paused,
      each.stalled,
      each.overdue,
    ]);
  return standing(brief) !== standing(whole);
}

/** A long history is a large answer, so it is asked for less often. */
export function refreshInterval(instance: Detail | undefined) {
  if (!instance || instance.ended_at) return false;
  return (
    (instance.status === "running" && !instance.paused ? 700 : 2000) + instance.steps.length * 2
  );
}
