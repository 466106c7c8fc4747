import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { definitionLink, TO_DEFINITIONS } from "../app/links";
import { Audit } from "../instances/Audit";
import {
  Card,
  Facts,
  Loaded,
  More,
  Notice,
  Page,
  PageHeader,
  StatusBadge,
  Tabs,
  Time,
  usePages,
  useParam,
} from "../ui";
import { Actions } from "./Actions";
import { Latest } from "./Latest";
import { naming } from "./queries";
import { Standing } from "./Standing";
import { VersionGraph } from "./VersionGraph";
import "./definitions.css";

const TABS = [
  { id: "instances", label: "Latest instances" },
  { id: "audit", label: "Audit" },
];

interface Props {
  definition: Schemas["DefinitionDetail"];
  owner: string | undefined;
}

export default function DefinitionPage() {
  const { key = "" } = useParams();
  const owner = useParam("owner")[0] ?? undefined;
  const query = useQuery({
    queryKey: ["definitions", key, owner, "page"],
    queryFn: () => unwrap(api.GET("/api/definitions/{key}", { params: naming(key, owner) })),
  });
  return (
    <Page>
      {!query.data && <PageHeader title={key} back={TO_DEFINITIONS} />}
      <Loaded query={query}>
        {(definition) => (
          <Definition key={`${key}/${owner}`} definition={definition} owner={owner} />
        )}
      </Loaded>
    </Page>
  );
}

function Definition({ definition, owner }: Props) {
  const { key, published, latest } = definition;
  const [asked] = useParam("version");
  const [tab, setTab] = useParam("tab");
  const usual = published ?? latest;
  const other = useQuery({
    queryKey: ["definitions", key, owner, "version", asked],
    queryFn: () =>
      unwrap(
        api.GET("/api/definitions/{key}/versions/{version}", {
          params: { path: { key, version: Number(asked) }, query: { owner } },
        }),
      ),
    enabled: !!asked,
  });
  const shown = asked ? other.data : usual;
  const graph = (version: Schemas["Version"]) => (
    <VersionGraph key={version.number} definition={key} version={version} owner={owner}>
      <Card title="Details">
        <Facts
          facts={{
            Key: <code>{key}</code>,
            Subject: definition.subject_type,
            Owner: definition.owner ?? "Shared by all",
            "Next run": definition.next_slot_at && (
              <Time value={definition.next_slot_at} absolute />
            ),
            Checksum: shown && <code title={shown.checksum}>{shown.checksum.slice(0, 12)}</code>,
          }}
        />
      </Card>
      <Versions definition={definition} owner={owner} shown={shown?.number} />
    </VersionGraph>
  );
  return (
    <>
      <PageHeader
        title={definition.name}
        back={TO_DEFINITIONS}
        badges={<Standing definition={definition} />}
        description={definition.description}
        actions={<Actions definition={definition} shown={shown} owner={owner} />}
      />
      {latest.review_flags.length > 0 && (
        <Notice tone="warning" title="The draft needs review before it can be published">
          {latest.review_flags.map(({ node, path, reason }) => (
            <p key={node + path}>
              <code>
                {node}
                {path}
              </code>
              : {reason}
            </p>
          ))}
        </Notice>
      )}

      {asked ? <Loaded query={other}>{graph}</Loaded> : graph(usual)}
      <Tabs
        label="Definition"
        tabs={TABS}
        value={tab === "audit" ? tab : "instances"}
        onChange={setTab}
      >
        {tab === "audit" ? (
          <Audit definition={key} owner={owner} />
        ) : (
          <Latest definition={key} owner={owner} />
        )}
      </Tabs>
    </>
  );
}

function Versions({ definition: { key }, owner, shown }: Props & { shown: number | undefined }) {
  const pages = usePages(["definitions", key, owner, "versions"], (cursor) =>
    unwrap(
      api.GET("/api/definitions/{key}/versions", {
        params: { path: { key }, query: { owner, cursor, limit: 10 } },
      }),
    ),
  );
  return (
    <Card flush title="Versions">
      <Loaded query={pages}>
        {(versions) =>
          versions.map(({ number, status, published_at }) => (
            <Link
              key={number}
              className="version"
              replace
              to={definitionLink(key, { owner, version: number })}
              aria-current={number === shown || undefined}
            >
              <strong>Version {number}</strong>
              <span className="muted small">{published_at && <Time value={published_at} />}</span>
              <StatusBadge status={status} />
            </Link>
          ))
        }
      </Loaded>
      <More pages={pages} />
    </Card>
  );
}
