/** Plain words for what is only not filled in yet. Any other issue keeps the server's message. */

import { below, own } from "../forms/data";
import { hintOf } from "../forms/hints";
import { placeOf } from "../forms/NodeEditor";
import type { Hint } from "../forms/schema";
import { type Graph, type GraphNode, type Issue, objectOf } from "../graph/model";
import { humanize } from "../ui/format";
import { same } from "./json";
import { valueAt } from "./pointers";

/** By the key of a built-in type that is empty. */
const PROMPTS = {
  when: "Add a rule",
  condition: "Add a rule",
  cases: "Add a case",
  approvers: "Choose who approves",
  assignees: "Choose who fills it in",
  recipients: "Choose who to send it to",
  notification: "Choose a message",
  definition: "Choose a workflow",
  field: "Choose a field",
  role: "Fill in the role's name",
  id: "Fill in the user's id",
};

function promptAt(node: GraphNode, path: string): string {
  const keys = path.split("/").slice(1);
  const key = keys.findLast((each) => !/^\d+$/.test(each)) ?? "";
  const root = hintOf(node.type);
  const hint = keys.reduce<Hint | undefined>(
    (outer, each) => (own(outer?.keys ?? {}, each) as Hint | undefined) ?? outer?.each,
    root,
  );
  const known = root && (own(PROMPTS, key) as string | undefined);
  return known ?? `Fill in “${hint?.title ?? humanize(key)}”`;
}

function promptFor(issue: Issue, node: GraphNode): Partial<Issue> | undefined {
  const { code, params: { keyword, expected, field, outcome } = {} } = issue;
  const path = issue.path ?? "";
  const at = (place: string) => ({ path: place, message: promptAt(node, place) });
  if (code === "missing_outcome") {
    const which = outcome === "next" ? "" : ` for the outcome "${outcome}"`;
    return { message: `Choose the next step${which}` };
  }
  if (code === "unknown_field" && field === "") return { message: PROMPTS.field };
  if (code !== "invalid_config") return undefined;
  if (keyword === "required" && typeof expected === "string") return at(below(path, expected));
  const held = valueAt(node, placeOf(issue, node));
  if (keyword === "minLength" && held === "") return at(path);
  if (keyword === "minItems" && same(held, [])) return at(path);
  const message = hintOf(node.type)?.modes?.prompt;
  if (keyword !== "oneOf" || path || !message || !Array.isArray(expected)) return undefined;
  // The same fault is reported for too many keys. A preset alone still lacks its approvers.
  const given = expected.some((key) => key !== "preset" && key in objectOf(node.config));
  return given ? undefined : { path: below("", expected[0]), message };
}

export function prompted(issue: Issue, graph: Graph): Issue & { prompt?: true } {
  const node = graph.nodes.find(({ id }) => id === issue.node);
  const prompt = node && promptFor(issue, node);
  return prompt ? { ...issue, ...prompt, prompt: true } : issue;
}
