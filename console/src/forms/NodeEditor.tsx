import { useMemo } from "react";
import { type GraphNode, type Issue, objectOf } from "../graph/model";
import { hasOnly, isWithin, patched, unlessEmpty } from "./data";
import { marked } from "./editors/shared";
import { Field, Fold } from "./frames";
import { escalations, hintOf, plainHint, RETRY } from "./hints";
import { TextInput } from "./inputs";
import { SchemaParts } from "./SchemaForm";
import { JsonPart } from "./scalars";
import { schemaOf } from "./schema";
import { type EditorProps, faultOf, ReferencesFit, useGraphSchema, Workbench } from "./Workbench";

interface NodeEditorProps extends EditorProps {
  node: GraphNode;
  onChange: (node: GraphNode) => void;
}

/** Where in the node an issue is. The server's pointers start at the config, but for two keys. */
export function placeOf({ path }: Issue, node: GraphNode): string {
  if (!path) return "";
  const [, key = ""] = path.split("/");
  const ofNode = ["/retry", "/escalations"].some((at) => isWithin(path, at));
  return ofNode && !(key in objectOf(node.config)) ? path : `/config${path}`;
}

function NodeParts({ node, catalogue, onChange }: NodeEditorProps) {
  const type = catalogue?.types.find((each) => each.key === node.type);
  const { data: graphSchema } = useGraphSchema();
  const schemas = useMemo(() => {
    const { $defs, properties } = marked(graphSchema ?? {});
    const keys = schemaOf(schemaOf(properties?.nodes).items).properties;
    return {
      retry: { $defs, ...schemaOf(keys?.retry) },
      escalations: { $defs, ...schemaOf(keys?.escalations) },
    };
  }, [graphSchema]);
  const part = (key: string) => ({
    label: "",
    pointer: `/${key}`,
    value: node[key],
    onChange: (value: unknown) => onChange(patched(node, { [key]: value }) as GraphNode),
  });
  const used = (key: string) => Object.keys(node[key] ?? {}).length > 0;
  const ui = objectOf(node.ui);
  const hint = hintOf(node.type) ?? (type && plainHint(type));
  const declared = marked(type?.config_schema ?? {});
  // A step that says nothing about its config takes any named values.
  const open = hasOnly(declared, ["type", "maxItems", "$defs"]) && !!declared.$defs?.value;
  const config = open
    ? { ...declared, type: "object" as const, additionalProperties: { $ref: "#/$defs/value" } }
    : declared;
  const action = catalogue?.escalation_actions.find((each) => each.key === "notify")?.key;
  const fresh = { type: action ?? catalogue?.escalation_actions[0]?.key };
  return (
    <>
      <Field label="Label">
        <TextInput
          placeholder={node.id}
          value={ui.label}
          onChange={(label) => part("ui").onChange(unlessEmpty(patched(ui, { label })))}
        />
      </Field>
      <ReferencesFit value={type?.takes_references ?? !hint}>
        <SchemaParts
          {...part("config")}
          schema={config}
          hint={{ help: "", noun: "setting", ...hint }}
          required
        />
      </ReferencesFit>
      {(type?.takes_escalations || used("escalations")) && (
        <Fold title="Escalations" pointers={["/escalations"]} used={used("escalations")}>
          <p className="field-hint">What to do if this step has to wait too long.</p>
          <SchemaParts
            {...part("escalations")}
            schema={schemas.escalations}
            hint={escalations(fresh)}
          />
        </Fold>
      )}
      {(type?.takes_error_edge || used("retry")) && (
        <Fold title="Retries" pointers={["/retry"]} used={used("retry")}>
          <SchemaParts {...part("retry")} schema={schemas.retry} hint={RETRY} />
        </Fold>
      )}
      <Fold title="As JSON" pointers={[]} used={false}>
        <JsonPart
          {...part("config")}
          pointer=""
          schema={{}}
          hint={{}}
          label="The step's config"
          bare
        />
      </Fold>
    </>
  );
}

/** A node's label, config, escalations and retries. It changes only what the author changes. */
export function NodeEditor(props: NodeEditorProps) {
  const { node, issues = [] } = props;
  const faults = issues
    .filter((issue) => issue.node === node.id)
    .map((issue) => faultOf(issue, placeOf(issue, node)));
  return (
    <Workbench key={node.id} {...props} nodeId={node.id} faults={faults}>
      <NodeParts {...props} />
    </Workbench>
  );
}
