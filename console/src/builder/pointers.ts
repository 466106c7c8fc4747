import { placeOf } from "../forms/NodeEditor";
import { edgesOf, type Graph, type Issue } from "../graph/model";
import { edgeId } from "../graph/scene";

export function valueAt(root: unknown, pointer: string): unknown {
  let value = root;
  for (const part of pointer.split("/").slice(1)) {
    const key = part.replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}

/** An issue's place, from the top of the document. */
export function pointerOf(graph: Graph, issue: Issue): string {
  const { node, edge, path } = issue;
  const inner = path ?? "";
  if (/^\/(nodes|edges)\/\d/.test(inner)) return inner;
  if (edge)
    return `/edges/${edgesOf(graph).findLastIndex((each) => edgeId(each) === edgeId(edge))}`;
  const owner = graph.nodes.find(({ id }) => id === node);
  return owner ? `/nodes/${graph.nodes.indexOf(owner)}${placeOf(issue, owner)}` : inner;
}
