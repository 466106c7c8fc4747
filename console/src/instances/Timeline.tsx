import { ChevronRight, X } from "lucide-react";
import { memo, useState } from "react";
import type { Schemas } from "../api/client";
import { labelOf } from "../graph/model";
import {
  Button,
  Card,
  Checkbox,
  Empty,
  formatCount,
  formatDuration,
  JsonView,
  Notice,
  StatusBadge,
  Time,
} from "../ui";
import { type Detail, graphOf } from "./detail";
import { FlowerLink } from "./FlowerLink";

const BATCH = 50;

function Data({ title, value }: { title: string; value: object }) {
  return (
    <div className="field">
      <span className="field-label">{title}</span>
      {Object.keys(value).length ? <JsonView value={value} /> : <span className="muted">None</span>}
    </div>
  );
}

const Attempt = memo(function Attempt({
  instance,
  step,
  label,
}: {
  instance: string;
  step: Schemas["StepRun"];
  label: string;
}) {
  const [open, setOpen] = useState(false);
  const { error, started_at, finished_at } = step;
  const notes = [
    step.type,
    step.visit > 1 && `visit ${step.visit}`,
    step.attempt > 1 && `attempt ${step.attempt}`,
    step.outcome && step.outcome !== "next" && step.outcome,
  ];
  return (
    <li>
      <details className="attempt" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <ChevronRight aria-hidden />
          <span className="attempt-name">
            <strong>{label}</strong>{" "}
            <span className="muted small">{notes.filter(Boolean).join(" · ")}</span>
            {error && !open && <span className="clamp small failure">{error.message}</span>}
          </span>
          <span className="attempt-time muted small wide-only">
            {started_at &&
              finished_at &&
              formatDuration(Date.parse(finished_at) - Date.parse(started_at))}
          </span>
          <span className="attempt-status">
            <StatusBadge status={step.status} />
          </span>
        </summary>
        {open && (
          <div className="attempt-body stack">
            {started_at && (
              <p className="muted small">
                Began <Time value={started_at} absolute />
                {finished_at && (
                  <>
                    , ended <Time value={finished_at} absolute />
                  </>
                )}
              </p>
            )}
            {error && (
              <Notice tone="danger" title={error.code}>
                {error.message}
              </Notice>
            )}
            {error && Object.keys(error.details).length > 0 && (
              <Data title="Error details" value={error.details} />
            )}
            <div className="pairs">
              <Data title="Input" value={step.input} />
              <Data title="Output" value={step.output} />
            </div>
            <FlowerLink className="button button-sm" instance={instance} step={step}>
              This visit in Flower
            </FlowerLink>
          </div>
        )}
      </details>
    </li>
  );
});

interface Props {
  instance: Detail;
  node: string | null;
  onClearNode: () => void;
}

/** Only the latest attempts are drawn, and an attempt's data only once it is opened. */
export function Timeline({ instance, node, onClearNode }: Props) {
  const [most, setMost] = useState(BATCH);
  const [failedOnly, setFailedOnly] = useState(false);
  const labels = new Map(graphOf(instance).nodes.map((each) => [each.id, labelOf(each)]));
  const steps = [...instance.steps.entries()].filter(
    ([, step]) => (!node || step.node === node) && (!failedOnly || step.error),
  );
  const hidden = steps.length - most;
  return (
    <Card
      flush
      title="Attempts"
      actions={
        <>
          {node && (
            <Button size="sm" className="chip" onClick={onClearNode}>
              <span className="sr-only">Remove the filter </span>
              <span>Step: {labels.get(node) ?? node}</span>
              <X aria-hidden />
            </Button>
          )}
          {instance.steps.some((step) => step.error) && (
            <Checkbox
              label="Only failed"
              checked={failedOnly}
              onChange={({ target }) => setFailedOnly(target.checked)}
            />
          )}
        </>
      }
    >
      {hidden > 0 && (
        <div className="timeline-earlier row">
          <span className="muted">{formatCount(hidden)} earlier</span>
          <Button size="sm" onClick={() => setMost(most * 2)}>
            Show {formatCount(Math.min(hidden, most))} more
          </Button>
        </div>
      )}
      <ol className="timeline" aria-label="Attempts">
        {steps.slice(-most).map(([place, step]) => (
          <Attempt
            key={place}
            instance={instance.id}
            step={step}
            label={labels.get(step.node) ?? step.node}
          />
        ))}
      </ol>
      {!steps.length && (
        <Empty title="No such attempt">Nothing in this instance's history fits the filter.</Empty>
      )}
    </Card>
  );
}
