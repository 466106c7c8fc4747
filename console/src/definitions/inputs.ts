import { type Graph, objectOf } from "../graph/model";

interface Declared {
  name: string;
  type: string;
  label?: string;
  required?: boolean;
  options?: (string | number)[];
  rules?: string[];
}

const SCHEMAS: Record<string, object> = {
  text: { type: "string", format: "textarea" },
  integer: { type: "integer" },
  decimal: { type: "number", format: "decimal" },
  boolean: { type: "boolean" },
  date: { type: "string", format: "date" },
  datetime: { type: "string", format: "date-time" },
  party: { type: "string", description: "A user's id." },
};

function fieldSchema({ type, options, rules }: Declared) {
  const format = rules?.includes("email") ? "email" : rules?.includes("url") ? "uri" : undefined;
  const one = options?.length ? { enum: options } : (SCHEMAS[type] ?? { type: "string", format });
  return type === "list" ? { type: "array", items: one, uniqueItems: !!options?.length } : one;
}

export const triggerOf = (graph: Graph) =>
  objectOf(graph.nodes.find((node) => node.type === "trigger")?.config);

/** The JSON Schema of a manual trigger's inputs. The server checks their rules. */
export function inputSchema(trigger: Record<string, unknown>) {
  const inputs = (trigger.inputs ?? []) as Declared[];
  if (!inputs.length) return undefined;
  return {
    type: "object",
    properties: Object.fromEntries(
      inputs.map((each) => [each.name, { title: each.label || undefined, ...fieldSchema(each) }]),
    ),
    required: inputs.filter((each) => each.required).map((each) => each.name),
    additionalProperties: false,
  };
}
