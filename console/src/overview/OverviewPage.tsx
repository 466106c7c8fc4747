import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CircleCheck, Clock } from "lucide-react";
import { Link } from "react-router";
import { type Answer, api, unwrap } from "../api/client";
import { type Filter, instancesLink } from "../app/links";
import {
  Badge,
  Card,
  Empty,
  formatCount,
  humanize,
  Loaded,
  Page,
  PageHeader,
  plural,
  Select,
  statusTone,
  Table,
  Time,
  useParam,
} from "../ui";
import { Chart } from "./Chart";
import "./overview.css";

interface Props {
  overview: Answer<"/api/overview">;
}

const DAY = { hours: 24, buckets: 24, label: "Last 24 hours" };
const PERIODS = [
  { hours: 1, buckets: 20, label: "Last hour" },
  DAY,
  { hours: 7 * 24, buckets: 28, label: "Last 7 days" },
  { hours: 28 * 24, buckets: 28, label: "Last 4 weeks" },
];
const STATUSES = ["running", "waiting", "completed", "failed"] as const;
const REFRESH_MS = 15_000;

/** Active instances are counted as of now, and the others if they ended in the period. */
const counted = (status: (typeof STATUSES)[number], since: string): Filter =>
  status === "running" || status === "waiting" ? { status } : { status, ended_since: since };

export default function OverviewPage() {
  const [asked, setHours] = useParam("hours");
  const { hours, buckets } = PERIODS.find((period) => period.hours === Number(asked)) ?? DAY;
  const query = useQuery({
    queryKey: ["overview", hours],
    queryFn: () => unwrap(api.GET("/api/overview", { params: { query: { hours, buckets } } })),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  return (
    <Page>
      <PageHeader
        title="Overview"
        description="How the work is going, and what needs a hand."
        actions={
          <Select
            aria-label="Period"
            value={hours}
            onChange={({ target }) => setHours(target.value)}
          >
            {PERIODS.map((period) => (
              <option key={period.hours} value={period.hours}>
                {period.label}
              </option>
            ))}
          </Select>
        }
      />
      <Loaded query={query}>
        {(overview) => (
          <>
            <Totals overview={overview} />
            <Card title="Throughput">
              <Chart buckets={overview.throughput} inDays={hours > 24} />
            </Card>
            <div className="overview-halves">
              <Failures overview={overview} />
              <Overdue overview={overview} />
            </div>
            <ByDefinition overview={overview} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Totals({ overview: { totals, overdue, since } }: Props) {
  const tile = (status: string, count: number, filter: Filter) => (
    <Link
      key={status}
      className={`card total tone-${statusTone(status)}`}
      to={instancesLink(filter)}
    >
      <span className="row muted">
        <span className="dot" />
        {humanize(status)}
      </span>{" "}
      <strong>{formatCount(count)}</strong>
    </Link>
  );
  return (
    <div className="totals">
      {STATUSES.map((status) => tile(status, totals[status], counted(status, since)))}
      {tile("overdue", overdue, { overdue: true })}
    </div>
  );
}

function Failures({ overview: { failures, since } }: Props) {
  return (
    <Card flush title="Failures">
      {failures.map(({ definition, node, code, message, count, latest }) => (
        <Link
          key={`${definition} ${node} ${code}`}
          className="finding"
          to={instancesLink({ ...counted("failed", since), definition, node, failure: code })}
        >
          <span>
            <strong>{definition}</strong> at {node}
            <span className="clamp muted small">
              {code}: {message}
            </span>
          </span>
          <span className="muted small wide-only">
            <Time value={latest} />
          </span>
          <Badge tone="danger">{formatCount(count)}</Badge>
        </Link>
      ))}
      {!failures.length && <Empty icon={CircleCheck} title="No failures in this period" />}
    </Card>
  );
}

function Overdue({ overview: { overdue, longest_overdue, backlog } }: Props) {
  return (
    <Card
      flush
      title="Overdue work"
      actions={
        overdue > 0 && (
          <Link to={instancesLink({ overdue: true })}>See all {formatCount(overdue)}</Link>
        )
      }
    >
      {longest_overdue.slice(0, 5).map(({ id, definition, node, overdue, due_at }) => (
        <Link key={id} className="finding" to={`/instances/${id}`}>
          <span>
            <strong>{definition}</strong> at {node}
            <span className="clamp muted small">{overdue}</span>
          </span>
          <span className="muted small">
            due <Time value={due_at} />
          </span>
        </Link>
      ))}
      {!longest_overdue.length && <Empty icon={Clock} title="The workers are keeping up" />}
      {backlog.length > 0 && (
        <div className="card-footer muted small">
          {backlog.map(({ queue, count, oldest }) => (
            <p key={queue}>
              {plural(count, "step")} in the queue <code>{queue}</code>, the oldest due{" "}
              <Time value={oldest} />
            </p>
          ))}
        </div>
      )}
    </Card>
  );
}

function ByDefinition({ overview: { definitions, since } }: Props) {
  const rows = Object.entries(definitions);
  if (!rows.length) return null;
  const cell = (status: string) => (status === "running" ? "number wide-only" : "number");
  return (
    <Card flush title="By definition">
      <Table label="By definition">
        <thead>
          <tr>
            <th>Definition</th>
            {STATUSES.map((status) => (
              <th key={status} className={cell(status)}>
                {humanize(status)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([definition, totals]) => (
            <tr key={definition}>
              <td>
                <Link className="clamp" to={instancesLink({ definition })}>
                  {definition}
                </Link>
              </td>
              {STATUSES.map((status) => (
                <td key={status} className={`${cell(status)} muted`}>
                  {totals[status] ? (
                    <Link
                      className="count-link"
                      to={instancesLink({ definition, ...counted(status, since) })}
                      aria-label={`${totals[status]} ${status} of ${definition}`}
                    >
                      {formatCount(totals[status])}
                    </Link>
                  ) : (
                    "–"
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </Table>
    </Card>
  );
}
