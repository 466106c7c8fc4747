import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { instancesLink } from "../app/links";
import { GraphView } from "../graph/GraphView";
import { labelOf } from "../graph/model";
import { graphOf } from "../instances/detail";
import { Card, formatCount, JsonView, Loaded, StatusBadge, Table } from "../ui";
import { readShared } from "./queries";

const COUNTED = ["running", "waiting", "failed"] as const;

interface Props {
  definition: string;
  version: Schemas["Version"];
  owner: string | undefined;
  /** Whether it is an app-wide one that an owner is looking at. */
  shared?: boolean;
  /** What else stands beside the graph. */
  children: ReactNode;
}

/** A version's graph, with how many instances stand at each step. */
export function VersionGraph({ definition, version, owner, shared, children }: Props) {
  const [selected, setSelected] = useState<string | null>(null);
  const graph = graphOf(version);
  const draft = version.status === "draft";
  const overlay = useQuery({
    queryKey: ["definitions", definition, owner, "overlay", version.number, shared],
    queryFn: async () =>
      shared
        ? (await readShared(definition, owner)).overlay
        : unwrap(
            api.GET("/api/definitions/{key}/overlay", {
              params: { path: { key: definition }, query: { owner, version: version.number } },
            }),
          ),
    enabled: !draft,
    refetchInterval: 10_000,
  });
  const counts = useMemo(
    () =>
      Object.fromEntries(overlay.data?.nodes.map(({ node, ...counts }) => [node, counts]) ?? []),
    [overlay.data],
  );
  const labels = new Map(graph.nodes.map((each) => [each.id, labelOf(each)]));
  const picked = graph.nodes.find((each) => each.id === selected);
  const link = (node: string, status?: (typeof COUNTED)[number]) =>
    instancesLink({ definition, owner, version: version.number, node, status });
  return (
    <div className="beside-graph">
      <Card
        flush
        title={`Version ${version.number}`}
        actions={<StatusBadge status={version.status} />}
      >
        <div className="graph-frame">
          <GraphView graph={graph} counts={counts} selected={selected} onSelect={setSelected} />
        </div>
      </Card>
      <div className="stack">
        {picked && (
          <Card
            title={labelOf(picked)}
            actions={!draft && <Link to={link(picked.id)}>Instances at this step</Link>}
          >
            <JsonView value={picked.config ?? {}} />
          </Card>
        )}
        {!draft && (
          <Loaded query={overlay}>
            {({ nodes }) =>
              nodes.length > 0 && (
                <Card flush>
                  <Table label="Instances at each step">
                    <thead>
                      <tr>
                        <th>Instances at each step</th>
                        <th className="number">Running</th>
                        <th className="number">Waiting</th>
                        <th className="number">Failed</th>
                      </tr>
                    </thead>
                    <tbody>
                      {nodes.map((count) => (
                        <tr key={count.node}>
                          <td>
                            <span className="clamp">{labels.get(count.node) ?? count.node}</span>
                          </td>
                          {COUNTED.map((status) => (
                            <td key={status} className="number muted">
                              {count[status] ? (
                                <Link
                                  className="count-link"
                                  to={link(count.node, status)}
                                  aria-label={`${count[status]} ${status} at ${count.node}`}
                                >
                                  {formatCount(count[status])}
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
              )
            }
          </Loaded>
        )}
        {children}
      </div>
    </div>
  );
}
