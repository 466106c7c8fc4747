import type { Graph } from "../graph/model";

const REMEMBERED = 200;
const PAUSE_MS = 1000;

export interface History {
  past: Graph[];
  graph: Graph;
  future: Graph[];
  /** The run of edits, such as typing in one form, that the next may join. */
  run?: { name: string; at: number } | undefined;
}

export function begin(graph: Graph): History {
  return { past: [], graph, future: [] };
}

export function record(history: History, graph: Graph, run?: History["run"]): History {
  if (graph === history.graph) return history;
  const joins = run && history.run?.name === run.name && run.at - history.run.at < PAUSE_MS;
  return {
    past: joins ? history.past : [...history.past, history.graph].slice(-REMEMBERED),
    graph,
    future: [],
    run,
  };
}

export function undo(history: History): History {
  const graph = history.past.at(-1);
  return graph
    ? { past: history.past.slice(0, -1), graph, future: [history.graph, ...history.future] }
    : history;
}

export function redo(history: History): History {
  const [graph, ...future] = history.future;
  return graph ? { past: [...history.past, history.graph], graph, future } : history;
}
