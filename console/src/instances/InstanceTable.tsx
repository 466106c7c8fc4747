import { Link } from "react-router";
import type { Answer } from "../api/client";
import { StatusBadge, Table, Time, useMe } from "../ui";
import "./instances.css";

export type Instance = Answer<"/api/instances">["items"][number];

export function Standing({ instance }: { instance: Instance }) {
  return (
    <>
      <StatusBadge status={instance.status} />
      {instance.paused && <StatusBadge status="paused" />}
      {instance.overdue && <StatusBadge status="overdue" />}
    </>
  );
}

interface Props {
  label: string;
  instances: Instance[];
  selection?: { ids: string[]; onChange: (ids: string[]) => void };
}

export function InstanceTable({ label, instances, selection }: Props) {
  const appWide = !useMe().owner;
  const chosen = new Set(selection?.ids);
  const all = instances.every(({ id }) => chosen.has(id));
  return (
    <Table label={label}>
      <thead>
        <tr>
          {selection && (
            <th className="tick">
              <input
                type="checkbox"
                aria-label="Select all on this page"
                checked={all}
                ref={(box) => {
                  if (box) box.indeterminate = !all && chosen.size > 0;
                }}
                onChange={() => selection.onChange(all ? [] : instances.map(({ id }) => id))}
              />
            </th>
          )}
          <th>Instance</th>
          <th>Status</th>
          <th className="wide-only">Step</th>
          <th className="wide-only">Subject</th>
          <th className="wide-only">Started</th>
        </tr>
      </thead>
      <tbody>
        {instances.map((instance) => {
          const { id, failure } = instance;
          return (
            <tr key={id} className={chosen.has(id) ? "chosen" : undefined}>
              {selection && (
                <td className="tick">
                  <input
                    type="checkbox"
                    aria-label={`Select ${id}`}
                    checked={chosen.has(id)}
                    onChange={({ target }) =>
                      selection.onChange(
                        target.checked
                          ? [...chosen, id]
                          : selection.ids.filter((each) => each !== id),
                      )
                    }
                  />
                </td>
              )}
              <td>
                <Link className="instance-link" to={`/instances/${id}`}>
                  <span className="clamp">
                    {instance.definition} <span className="muted small">v{instance.version}</span>
                  </span>
                  <span className="instance-id">{id}</span>
                </Link>
              </td>
              <td>
                <div className="row">
                  <Standing instance={instance} />
                </div>
              </td>
              <td className="wide-only instance-step">
                <span className="clamp">{instance.node}</span>
                {failure && <span className="clamp small failure">{failure.message}</span>}
              </td>
              <td className="wide-only instance-subject">
                <span className="clamp">
                  {instance.subject?.join(" ") ?? <span className="muted">–</span>}
                </span>
                {appWide && <span className="clamp muted small">{instance.owner}</span>}
              </td>
              <td className="wide-only muted">
                <Time value={instance.created_at} />
              </td>
            </tr>
          );
        })}
      </tbody>
    </Table>
  );
}
