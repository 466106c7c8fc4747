import { edgesOf, type Graph, type GraphNode, labelOf, objectOf } from "../../graph/model";
import type { Facts } from "../../graph/scene";
import { humanize } from "../../ui/format";
import type { Choices, FieldChoice } from "./scope";

/** Something that a reference can read. */
export interface Path {
  path: string;
  label: string;
  group: string;
  type?: string;
  options?: unknown[] | null;
  writable?: boolean;
  /** It has keys inside it. These are the known ones. */
  keys?: string[];
}

export const PAYLOAD: Path = {
  path: "trigger.payload",
  label: "Event data",
  group: "Trigger",
  keys: [],
};

/** The nodes from which some path leads to this one. In a cycle, it is among them. */
export function earlier(graph: Graph, id: string): GraphNode[] {
  const sources = new Map<string, string[]>();
  for (const { from, to } of edgesOf(graph)) sources.set(to, [...(sources.get(to) ?? []), from]);
  const found = new Set(sources.get(id));
  for (const each of found) for (const source of sources.get(each) ?? []) found.add(source);
  return graph.nodes.filter((node) => found.has(node.id));
}

function fieldPaths(root: string, group: string, fields: FieldChoice[] = []): Path[] {
  return fields.map((field) => ({
    type: field.type,
    options: field.options,
    writable: field.writable,
    path: `${root}.${field.name}`,
    label: field.label || humanize(field.name),
    group,
  }));
}

function formOf(config: Record<string, unknown>, choices?: Choices) {
  return objectOf(objectOf(config.schema ?? choices?.forms[String(config.form)]).properties);
}

function triggerPaths(config: Record<string, unknown>, choices?: Choices): Path[] {
  const text = (name: string, label: string, type?: string) => ({
    path: `trigger.${name}`,
    label,
    group: "Trigger",
    type,
  });
  if (config.trigger === "event") return [PAYLOAD, text("event", "Event name")];
  if (config.trigger === "webhook") return [{ ...PAYLOAD, label: "Webhook data" }];
  if (config.trigger === "schedule") {
    return [text("at", "Scheduled time"), text("slot", "Scheduled local time")];
  }
  const declared = (Array.isArray(config.inputs) ? config.inputs : []).map(objectOf);
  const asked = Object.keys(formOf(config, choices)).map((name) => ({ name }));
  const named = [...declared, ...asked].filter(({ name }) => name && typeof name === "string");
  const inputs = named.map((input: Record<string, unknown>) => ({
    name: String(input.name),
    type: typeof input.type === "string" ? input.type : "",
    label: typeof input.label === "string" ? input.label : null,
    options: Array.isArray(input.options) ? input.options : null,
    writable: false,
  }));
  return fieldPaths("input", "Inputs", inputs);
}

/** The dotted keys that a schema names. They are only suggested: any key may be typed. */
function keysOf(schema: unknown): string[] {
  return Object.entries(objectOf(objectOf(schema).properties)).flatMap(([key, part]) => [
    ...keysOf(part).map((inner) => `${key}.${inner}`),
    key,
  ]);
}

function outputPaths(node: GraphNode, schema: Facts["output_schema"] | undefined): Path[] {
  const keys = keysOf(schema);
  const empty = schema?.additionalProperties === false && !keys.length;
  if (empty || node.type === "trigger") return []; // a trigger's data has paths of its own
  const label = `Result of ${labelOf(node)}`;
  return [{ path: `steps.${node.id}.output`, label, group: "Earlier steps", keys }];
}

export function pathsAt(
  graph: Graph,
  nodeId: string | undefined,
  facts?: ReadonlyMap<string, Pick<Facts, "output_schema">>,
  choices?: Choices,
  subject?: Choices["subject_types"][number],
): Path[] {
  const trigger = graph.nodes.find((node) => node.type === "trigger");
  const steps = nodeId === undefined ? [] : earlier(graph, nodeId);
  return [
    ...fieldPaths("subject", humanize(subject?.name ?? "subject"), subject?.fields),
    ...triggerPaths(objectOf(trigger?.config), choices),
    ...steps.flatMap((node) => outputPaths(node, facts?.get(node.id)?.output_schema)),
    ...fieldPaths("owner", "Owner", choices?.owner_fields),
    { path: "now", label: "Now", group: "Time", type: "datetime" },
  ];
}

/** The listed path that the text begins with, and the key inside it. */
export function splitPath(text: string, paths: Path[]): { base?: Path; key: string } {
  const base = paths.find(
    ({ path, keys }) => path === text || (keys && text.startsWith(`${path}.`)),
  );
  return { base, key: base ? text.slice(base.path.length + 1) : text };
}

export function joinPath(base: Path | undefined, key: string): string {
  return [base?.path, key].filter(Boolean).join(".");
}
