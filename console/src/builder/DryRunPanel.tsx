import { Play } from "lucide-react";
import { useMemo } from "react";
import type { Schemas } from "../api/client";
import { inputSchema, triggerOf } from "../definitions/inputs";
import { useChoices } from "../definitions/queries";
import { SchemaForm } from "../forms/SchemaForm";
import { type Graph, labelOf, objectOf } from "../graph/model";
import type { Facts } from "../graph/scene";
import { Badge, Button, Field, Input, Notice, Problem, Select } from "../ui";
import type { Address } from "./server";
import type { DryRun } from "./useDryRun";

interface Props {
  at: Address;
  graph: Graph;
  facts: Map<string, Facts>;
  subjectType: string | null;
  run: DryRun;
  onShow: (node: string) => void;
}

const PAYLOAD = { type: "object", properties: { payload: { type: "object", title: "Payload" } } };
const NOT_STARTED: Record<string, string> = {
  invalid_graph: "The graph has errors. Mend them first.",
  invalid_input: "The input is refused.",
  owner_mismatch: "The subject belongs to another owner.",
  condition_false: "The trigger's condition is false, so nothing would start.",
  missing_edge: "An outcome has no edge.",
};

/** A form for a subject's fields or a trigger's inputs. A draft's may be half written. */
function schemaOf(fields: unknown) {
  const inputs = (Array.isArray(fields) ? fields : [])
    .map(objectOf)
    .filter(({ name }) => name && typeof name === "string")
    .map(({ name, type, label, options }) => ({
      name,
      type: String(type),
      label: typeof label === "string" ? label : undefined,
      options: Array.isArray(options) ? options : undefined,
    }));
  return inputSchema({ inputs });
}

function Result({
  result,
  graph,
  onShow,
}: Pick<Props, "graph" | "onShow"> & { result: Schemas["DryRun"] }) {
  const names = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  const said =
    result.failure?.message ??
    (result.ended_by === "limit"
      ? "It makes more visits than the limit allows."
      : NOT_STARTED[result.reason ?? ""]);
  const notes = [
    ...(result.reason === "invalid_graph" ? [] : result.report.errors),
    ...result.report.warnings,
  ];
  return (
    <>
      <Notice
        tone={result.ended_at && !result.failure ? "success" : "warning"}
        title={
          result.ended_at
            ? `Ends at ${names.get(result.ended_at) ?? result.ended_at}`
            : result.started
              ? "Stops early"
              : "Does not start"
        }
      >
        {said}
        {[...new Set(notes.map((issue) => issue.message))].map((message) => (
          <p key={message}>{message}</p>
        ))}
      </Notice>
      <ol className="visits">
        {result.path.map((visit, index) => (
          <li key={index}>
            <button type="button" onClick={() => onShow(visit.node)}>
              {names.get(visit.node) ?? visit.node}
            </button>
            {visit.outcome && (
              <Badge tone={visit.assumed ? "warning" : "neutral"}>
                {visit.outcome}
                {visit.assumed && ", assumed"}
              </Badge>
            )}
            {index > 0 && visit.at !== result.path[index - 1]?.at && (
              <p className="muted small">Until {new Date(visit.at).toLocaleString()}</p>
            )}
          </li>
        ))}
      </ol>
      {result.actions.length > 0 && <h3>What it would do</h3>}
      {result.actions.map((action, index) => (
        <p key={index}>
          <strong>{names.get(action.node)}</strong> {action.description}
        </p>
      ))}
    </>
  );
}

export function DryRunPanel({ at, graph, facts, subjectType, run, onShow }: Props) {
  const { trial, change, result } = run;
  const choices = useChoices(at.owner ?? undefined);
  const trigger = triggerOf(graph);
  const declared = choices.data?.subject_types.find(({ name }) => name === subjectType)?.fields;
  const fields = useMemo(() => schemaOf(declared), [declared]);
  const inputs = useMemo(
    () =>
      typeof trigger.form === "string"
        ? choices.data?.forms[trigger.form]
        : schemaOf(trigger.inputs),
    [trigger.form, trigger.inputs, choices.data],
  );
  const empty = (declared ?? [])
    .map(({ name }) => name)
    .filter((name) => !run.given.includes(name));
  const forks = graph.nodes.filter(({ id }) => (facts.get(id)?.outcomes?.length ?? 0) > 1);
  return (
    <div className="stack">
      <p className="muted">Walks the graph as it is here. Nothing is sent or stored.</p>
      {choices.error && <Problem error={choices.error} onRetry={choices.refetch} />}
      {subjectType && (
        <details open className="fold">
          <summary>Subject</summary>
          <Field
            label={`Id of a real ${subjectType}`}
            hint="Optional. Values given below are laid over its own."
          >
            <Input
              value={trial.subject}
              onChange={(event) => change({ subject: event.target.value })}
            />
          </Field>
          {fields && (
            <SchemaForm
              schema={fields}
              value={trial.fields ?? {}}
              onChange={(fields) => change({ fields })}
            />
          )}
        </details>
      )}
      {inputs && (
        <details open className="fold">
          <summary>Input</summary>
          <SchemaForm
            schema={inputs}
            value={trial.input ?? {}}
            onChange={(input) => change({ input })}
          />
        </details>
      )}
      {(trigger.trigger === "event" || trigger.trigger === "webhook") && (
        <SchemaForm
          schema={PAYLOAD}
          value={{ payload: trial.payload }}
          onChange={(value) => change({ payload: objectOf(value).payload })}
        />
      )}
      {forks.length > 0 && (
        <details className="fold">
          <summary>Assumed outcomes</summary>
          {forks.map((node) => (
            <Field key={node.id} label={`Outcome of ${labelOf(node)}`}>
              <Select
                value={Object.hasOwn(trial.assume, node.id) ? trial.assume[node.id] : ""}
                onChange={(event) =>
                  change({ assume: { ...trial.assume, [node.id]: event.target.value } })
                }
              >
                <option value="">Let the run decide</option>
                {facts.get(node.id)?.outcomes?.map(({ name }) => (
                  <option key={name}>{name}</option>
                ))}
              </Select>
            </Field>
          ))}
        </details>
      )}
      <div className="row">
        <Button variant="primary" icon={Play} busy={run.busy} onClick={run.start}>
          Run
        </Button>
        {(result || run.error) && <Button onClick={run.clear}>Clear</Button>}
      </div>
      {run.error && <Problem error={run.error} />}
      <section className="stack" aria-label="Result" aria-live="polite">
        {result && run.subjectless && empty.length > 0 && (
          <Notice tone="warning" title={`No ${subjectType} was chosen`}>
            {run.given.length
              ? `These fields were taken as empty: ${empty.join(", ")}.`
              : "Every field was taken as empty."}{" "}
            Give an id or values under Subject, and run again.
          </Notice>
        )}
        {result && <Result result={result} graph={graph} onShow={onShow} />}
      </section>
    </div>
  );
}
