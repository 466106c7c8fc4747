import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { GitFork } from "lucide-react";
import { useMemo, useRef, useState } from "react";
import { Link, useParams } from "react-router";
import { api, unwrap } from "../api/client";
import { definitionLink, instancesLink } from "../app/links";
import { useHome } from "../definitions/queries";
import { GraphView } from "../graph/GraphView";
import {
  Card,
  Empty,
  Facts,
  formatDuration,
  JsonView,
  Loaded,
  More,
  Notice,
  Page,
  PageHeader,
  Tabs,
  Time,
  usePages,
  useParam,
} from "../ui";
import { Actions } from "./Actions";
import { Approvals } from "./Approvals";
import { Audit } from "./Audit";
import { type Detail, differs, graphOf, refreshInterval } from "./detail";
import { FlowerLink } from "./FlowerLink";
import { InstanceTable, Standing } from "./InstanceTable";
import { Timeline } from "./Timeline";
import { Waiting } from "./Waiting";

const BACK = { to: "/instances", label: "Instances" };
const RELATED_REFRESH_MS = 3000;
const WHOLE_REFRESH_MS = 30_000; // a waiting step's output can change, and only the steps show that

export default function InstancePage() {
  const { id = "" } = useParams();
  const fetchedAt = useRef(0);
  const query = useQuery({
    queryKey: ["instances", id],
    queryFn: async ({ client, queryKey }): Promise<Detail> => {
      const get = (steps?: false) =>
        unwrap(api.GET("/api/instances/{id}", { params: { path: { id }, query: { steps } } }));
      const state = client.getQueryState<Detail>(queryKey);
      const known = state?.data;
      const rests = known && (known.status === "waiting" || known.paused) && !state.isInvalidated;
      if (rests && Date.now() < fetchedAt.current + WHOLE_REFRESH_MS) {
        if (!differs(await get(false), known)) return known;
      }
      fetchedAt.current = Date.now();
      return get();
    },
    refetchInterval: ({ state }) => refreshInterval(state.data),
  });
  return (
    <Page>
      {!query.data && <PageHeader title="Instance" back={BACK} />}
      <Loaded query={query}>
        {(instance) => <Instance key={instance.id} instance={instance} />}
      </Loaded>
    </Page>
  );
}

function Instance({ instance }: { instance: Detail }) {
  const { id, node, status, failure, steps } = instance;
  const [selected, setSelected] = useState<string | null>(null);
  const live = useMemo(() => ({ node, status }), [node, status]);
  const path = useMemo(
    () => steps.filter((_, place) => (steps[place + 1]?.attempt ?? 1) === 1),
    [steps],
  );
  const interval = !instance.ended_at && RELATED_REFRESH_MS;
  const approvals = useQuery({
    queryKey: ["instances", id, "approvals", node, status],
    queryFn: () =>
      unwrap(
        api.GET("/api/instances/{instance_id}/approvals", {
          params: { path: { instance_id: id } },
        }),
      ),
    select: (page) => page.items,
    placeholderData: keepPreviousData,
    refetchInterval: interval,
  });
  const children = usePages(
    ["instances", id, "children", status],
    (cursor) =>
      unwrap(
        api.GET("/api/instances/{id}/children", { params: { path: { id }, query: { cursor } } }),
      ),
    // A child that is not waited for outlives its parent.
    {
      interval: (items) =>
        interval || (items.some((child) => !child.ended_at) && RELATED_REFRESH_MS),
    },
  );
  const tabs = [
    { id: "timeline", label: "Timeline", count: steps.length },
    { id: "approvals", label: "Approvals", count: approvals.data?.length },
    {
      id: "children",
      label: "Children",
      count: children.hasNextPage ? undefined : children.data?.length,
    },
    { id: "data", label: "Data" },
    { id: "audit", label: "Audit" },
  ];
  const [asked, setTab] = useParam("tab");
  const tab = tabs.find((each) => each.id === asked)?.id ?? "timeline";
  const approvers =
    approvals.data?.flatMap((each) => (each.status === "pending" ? each.approvers : [])) ?? [];

  return (
    <>
      <PageHeader
        title={instance.definition}
        back={BACK}
        badges={
          <span className="row" role="status" aria-label="Status">
            <Standing instance={instance} />
          </span>
        }
        description={failure ? undefined : instance.summary}
        actions={
          <>
            <FlowerLink className="button" instance={id} step={steps.at(-1)}>
              Flower
            </FlowerLink>
            <Actions instance={instance} />
          </>
        }
      />
      {failure && (
        <Notice tone="danger" title={`Failed at ${failure.node ?? node}: ${failure.code}`}>
          {failure.message}
        </Notice>
      )}
      {instance.stalled && (
        <Notice tone="warning" title="Stalled">
          {instance.stalled}
        </Notice>
      )}
      {instance.overdue && (
        <Notice tone="warning" title="Overdue">
          {instance.overdue}
        </Notice>
      )}
      <div className="beside-graph">
        <Card flush>
          <div className="graph-frame">
            <GraphView
              graph={graphOf(instance)}
              path={path}
              live={live}
              selected={selected}
              onSelect={(picked) => {
                setSelected(picked);
                if (picked) setTab(null);
              }}
            />
          </div>
        </Card>
        <div className="stack">
          <Waiting instance={instance} approvers={approvers} />
          <Tabs label="Instance" tabs={tabs} value={tab} onChange={setTab}>
            <div className="stack">
              {tab === "timeline" && (
                <Timeline
                  instance={instance}
                  node={selected}
                  onClearNode={() => setSelected(null)}
                />
              )}
              {tab === "approvals" && (
                <Loaded query={approvals}>{(items) => <Approvals approvals={items} />}</Loaded>
              )}
              {tab === "children" && (
                <Loaded query={children}>
                  {(items) =>
                    items.length ? (
                      <Card
                        flush
                        title="Children"
                        actions={<Link to={instancesLink({ parent: id })}>Filter and repair</Link>}
                      >
                        <InstanceTable label="Children" instances={items} />
                        <More pages={children} />
                      </Card>
                    ) : (
                      <Card>
                        <Empty icon={GitFork} title="It has started no other instance" />
                      </Card>
                    )
                  }
                </Loaded>
              )}
              {tab === "data" && (
                <>
                  <Card title="Input">
                    <JsonView value={instance.input} />
                  </Card>
                  <Card title="Trigger">
                    <JsonView value={instance.trigger} />
                  </Card>
                  {status === "completed" && (
                    <Card title="Output">
                      <JsonView value={instance.output} />
                    </Card>
                  )}
                  {instance.escalations.length > 0 && (
                    <Card title="Escalations">
                      <JsonView value={instance.escalations} />
                    </Card>
                  )}
                </>
              )}
              {tab === "audit" && <Audit instance={id} />}
            </div>
          </Tabs>
          <Details instance={instance} />
        </div>
      </div>
    </>
  );
}

function Details({ instance }: { instance: Detail }) {
  const { definition, version, owner, subject, parent_id, created_at, ended_at, deadline } =
    instance;
  const home = useHome(definition, owner);
  const name = `${definition}, version ${version}`;
  return (
    <Card title="Details">
      <Facts
        facts={{
          Id: <span className="instance-id">{instance.id}</span>,
          Definition: home ? (
            <Link to={definitionLink(definition, { ...home, version })}>{name}</Link>
          ) : (
            name
          ),
          Parent: parent_id && (
            <Link className="mono small" to={`/instances/${parent_id}`}>
              {parent_id}
            </Link>
          ),
          Subject: subject && (
            <Link to={instancesLink({ subject_type: subject[0], subject_id: subject[1] })}>
              {subject.join(" ")}
            </Link>
          ),
          Owner: owner,
          Key: instance.key,
          "Started by": instance.user,
          Started: <Time value={created_at} absolute />,
          Ended: ended_at && <Time value={ended_at} absolute />,
          Took: ended_at && formatDuration(Date.parse(ended_at) - Date.parse(created_at)),
          Deadline: deadline && <Time value={deadline} absolute />,
          "Cancelled for": instance.cancel_reason,
        }}
      />
    </Card>
  );
}
