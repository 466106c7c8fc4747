import { Copy, Trash2 } from "lucide-react";
import { useMemo, useState } from "react";
import { NodeEditor } from "../forms/NodeEditor";
import { edgesOf, type Graph, type GraphNode, labelOf, outcomeOf } from "../graph/model";
import { TypeIcon } from "../graph/TypeIcon";
import { Button, Field, Input, Notice, Select } from "../ui";
import * as actions from "./actions";
import { Contained } from "./Contained";
import * as edits from "./edits";
import type { Edit } from "./useDraft";
import type { Problem } from "./useIssues";

interface Props {
  node: GraphNode;
  graph: Graph;
  view: actions.View;
  subjectType: string | null;
  owner: string | null;
  issues: Problem[];
  /** Review flags name the node by its stored id. */
  flagged: boolean;
  editable: boolean;
  edit: Edit;
  onRename: (id: string) => void;
  onDuplicate: () => void;
  onDelete: () => void;
}

export function StepOptions({ nodes }: { nodes: GraphNode[] }) {
  return nodes.map((node) => (
    <option key={node.id} value={node.id}>
      {labelOf(node) === node.id ? node.id : `${labelOf(node)} (${node.id})`}
    </option>
  ));
}

function IdField({ node, graph, flagged, onRename }: Props) {
  const [typed, setTyped] = useState<{ of: string; text: string }>();
  const text = typed?.of === node.id ? typed.text : node.id;
  const fault = edits.idFault(graph, node.id, text);
  const commit = () => {
    if (fault) return;
    setTyped(undefined);
    if (text !== node.id) onRename(text);
  };
  return (
    <Field label="Id" error={fault} hint={flagged && "Fixed until its review flags are closed."}>
      <Input
        className="mono"
        value={text}
        readOnly={flagged}
        spellCheck={false}
        autoCapitalize="off"
        onChange={(event) => setTyped({ of: node.id, text: event.target.value })}
        onBlur={commit}
        onKeyDown={(event) => event.key === "Enter" && commit()}
      />
    </Field>
  );
}

/** The outcome that an issue is about, if any. */
function outcomeAt({ code, edge, params }: Problem): unknown {
  if (edge) return outcomeOf(edge);
  return code === "missing_outcome" ? params?.outcome : undefined;
}

function NextSteps({ node, graph, view, issues, edit }: Props) {
  const ports = view.scene.nodes.find(({ id }) => id === node.id)?.data.ports ?? [];
  if (!ports.length) return null;
  return (
    <fieldset className="next-steps">
      <legend>Next steps</legend>
      {ports.map(({ name, optional }) => {
        const to = edgesOf(graph).find(
          (edge) => edge.from === node.id && outcomeOf(edge) === name,
        )?.to;
        const fault = issues.find((issue) => outcomeAt(issue) === name);
        return (
          <Field key={name} label={name === "next" ? "Then" : `On ${name}`} error={fault?.message}>
            <Select
              value={to ?? ""}
              onChange={({ target: { value } }) =>
                edit(
                  (now) => actions.connect(now, view, node.id, name, value || null),
                  `${node.id}:${name}`,
                )
              }
            >
              <option value="">{optional ? "None (optional)" : "Not connected"}</option>
              <StepOptions
                nodes={graph.nodes.filter(({ id, type }) => type !== "trigger" || id === to)}
              />
            </Select>
          </Field>
        );
      })}
    </fieldset>
  );
}

export function StepPanel(given: Props) {
  const { node, graph, view, subjectType, editable, edit } = given;
  const issues = useMemo(
    () => given.issues.filter((issue) => issue.node === node.id),
    [given.issues, node.id],
  );
  const type = view.catalogue.types.find(({ key }) => key === node.type);
  const change = (changed: GraphNode) =>
    edit((now) => edits.update(now, node.id, changed), node.id);
  return (
    <fieldset className="stack" disabled={!editable} aria-label={`Step ${node.id}`}>
      <div className="step-heading">
        <TypeIcon of={type} />
        <h2 tabIndex={-1}>{type?.label ?? node.type}</h2>
        {editable && (
          <>
            <Button
              variant="ghost"
              icon={Copy}
              aria-label="Duplicate step"
              onClick={given.onDuplicate}
            />
            <Button
              variant="ghost"
              icon={Trash2}
              aria-label="Delete step"
              onClick={given.onDelete}
            />
          </>
        )}
        {type?.description && <p className="muted small">{type.description}</p>}
      </div>
      {!type && (
        <Notice tone="warning">
          This server lacks the step's type. Its config and edges are kept as they are.
        </Notice>
      )}
      <IdField {...given} />
      <Contained key={node.id}>
        <NodeEditor
          owner={given.owner}
          disabled={!editable}
          node={node}
          graph={graph}
          catalogue={view.catalogue}
          facts={view.facts}
          subjectType={subjectType}
          issues={issues.filter((issue) => !outcomeAt(issue))}
          onChange={change}
        />
      </Contained>
      <NextSteps {...given} issues={issues} />
    </fieldset>
  );
}
