import { Handle, type NodeProps, Position } from "@xyflow/react";
import { Check, TriangleAlert } from "lucide-react";
import { memo } from "react";
import type { StepData, StepNode } from "./scene";
import { TypeIcon } from "./TypeIcon";

const Card = memo(function Card({ data, connectable }: { data: StepData; connectable: boolean }) {
  return (
    <div
      className="step"
      data-status={data.status}
      data-severity={data.severity}
      data-visited={data.visits > 0 || undefined}
      data-dimmed={data.dimmed || undefined}
    >
      <div className="step-body">
        <TypeIcon of={data.look} />
        <div className="step-text">
          <div className="step-title">
            <strong title={data.label}>{data.label}</strong>
            <span title={data.kind}>{data.kind}</span>
          </div>
          <div className="step-summary" title={data.summary}>
            {data.summary}
          </div>
        </div>
      </div>
      <div className="step-badges">
        {data.counts.map(([status, count]) => (
          <span key={status} data-status={status}>
            {count.toLocaleString()} {status}
          </span>
        ))}
        {data.status && <span data-status={data.status}>{data.status}</span>}
        {data.visits > (data.status ? 1 : 0) && (
          <span data-status="completed">
            <Check size={12} aria-hidden />
            {data.visits > 1 && `×${data.visits}`}
          </span>
        )}
        {data.severity && (
          <span data-severity={data.severity} title={data.problems.join("\n")}>
            <TriangleAlert size={12} aria-hidden />
            {data.problems.length}
          </span>
        )}
      </div>
      {data.ports.length > 0 && (
        <div className="step-ports">
          {data.ports.map(({ name, width }) => (
            <span
              key={name}
              title={name}
              style={{ width }}
              data-taken={data.taken.includes(name) || undefined}
            >
              {name}
            </span>
          ))}
        </div>
      )}
      {data.entry && (
        <Handle
          type="target"
          position={Position.Top}
          isConnectable={connectable}
          isConnectableStart={false}
        />
      )}
      {data.ports.map(({ name, x, connected, optional }) => (
        <Handle
          key={name}
          id={name}
          type="source"
          position={Position.Bottom}
          isConnectable={connectable}
          className={connected ? "connected" : optional ? "optional" : "open"}
          style={{ left: x }}
        />
      ))}
    </div>
  );
});

/** React Flow renders this at each frame of a drag; the card inside stays as it is. */
export function Step({ data, isConnectable }: NodeProps<StepNode>) {
  return <Card data={data} connectable={isConnectable} />;
}
