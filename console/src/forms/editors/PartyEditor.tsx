import { isObject } from "../../graph/model";
import { ListPart } from "../collections";
import { hasOnly, patched, textOf } from "../data";
import { Field } from "../frames";
import { Choice, optionsOf, TextInput } from "../inputs";
import { JsonPart } from "../scalars";
import type { Hint, PartProps } from "../schema";
import { PathInput } from "./PathEditor";
import { useScope } from "./scope";

const KINDS = optionsOf({
  role: "Role",
  user: "User",
  field: "Field",
  triggered_by: "Whoever started the workflow",
});
const KEYS = new Map([
  ["role", "role"],
  ["user", "id"],
  ["field", "field"],
]);

export const PARTIES: Hint = {
  noun: "person or role",
  fresh: { kind: "role" },
  ordered: false,
};

/** The roles that the graph already names. The application cannot list its own. */
function rolesIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  const named = isObject(value) && value.kind === "role" && typeof value.role === "string";
  return named ? [String(value.role)] : Object.values(value).flatMap(rolesIn);
}

export function PartyEditor(props: PartProps) {
  const { graph, nodeId } = useScope();
  const { value: party = {}, onChange, label } = props;
  const key = isObject(party) ? KEYS.get(String(party.kind)) : undefined;
  if (!isObject(party) || !hasOnly(party, ["kind", key ?? "kind"])) return <JsonPart {...props} />;
  const held = key && party[key];
  const write = (next: unknown) => onChange(patched(party, { [String(key)]: next || undefined }));
  const roles = () => new Set(rolesIn(graph.nodes.filter((node) => node.id !== nodeId)));
  return (
    <Field {...props}>
      <div className="sf-row">
        <div className={key && "sf-kind"}>
          <Choice
            name={key && `${label}: kind`}
            value={party.kind}
            options={KINDS}
            onChange={(kind) => onChange({ kind })}
          />
        </div>
        {key === "field" && (
          <PathInput value={textOf(held)} only={(path) => path.type === "party"} onChange={write} />
        )}
        {key === "id" && <TextInput placeholder="The user's id" value={held} onChange={write} />}
        {key === "role" && (
          <TextInput
            placeholder="The role's name"
            suggestions={[...roles()].map((role) => ({ value: role }))}
            value={held}
            onChange={write}
          />
        )}
      </div>
    </Field>
  );
}

export function PartiesEditor(props: PartProps) {
  if (props.value !== undefined && !Array.isArray(props.value)) return <JsonPart {...props} />;
  const schema = { ...props.schema, items: { $ref: "#/$defs/party" } };
  return <ListPart {...props} schema={schema} hint={{ ...PARTIES, ...props.hint }} />;
}

/** An approval's `approvers` beside a preset: one list of parties for each of its stages. */
export function PresetPartiesEditor(props: PartProps) {
  if (props.value !== undefined && !Array.isArray(props.value)) return <JsonPart {...props} />;
  const hint = { ...props.hint, noun: "stage", ordered: true, fresh: [PARTIES.fresh] };
  const schema = { ...props.schema, items: { $ref: "#/$defs/parties" } };
  return <ListPart {...props} schema={schema} hint={hint} />;
}
