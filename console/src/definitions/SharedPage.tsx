import { useQuery } from "@tanstack/react-query";
import { GitFork, Pencil, Play } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { useNavigate, useParams } from "react-router";
import { api, type Schemas } from "../api/client";
import { builderLink, TO_DEFINITIONS } from "../app/links";
import { graphOf } from "../instances/detail";
import {
  Button,
  Card,
  Facts,
  FormDialog,
  LinkButton,
  Loaded,
  Page,
  PageHeader,
  useAction,
  useCan,
  useParam,
} from "../ui";
import { triggerOf } from "./inputs";
import { Latest } from "./Latest";
import { naming, readShared, useDefinitions } from "./queries";
import { Standing } from "./Standing";
import { VersionGraph } from "./VersionGraph";
import "./definitions.css";

const StartDialog = lazy(() => import("./StartDialog"));

interface Props {
  definition: Schemas["SharedDefinition"];
  owner: string | undefined;
}

/** An app-wide definition as an owner sees it: the published graph, and its own instances. */
export default function SharedPage() {
  const { key = "" } = useParams();
  const owner = useParam("owner")[0] ?? undefined;
  const can = useCan();
  const query = useQuery({
    queryKey: ["definitions", key, owner, "shared"],
    queryFn: () => readShared(key, owner),
  });
  return (
    <Page>
      {!query.data && <PageHeader title={key} back={TO_DEFINITIONS} />}
      <Loaded query={query}>
        {(definition) => (
          <>
            <PageHeader
              title={definition.name}
              back={TO_DEFINITIONS}
              badges={<Standing definition={definition} shared />}
              description={definition.description}
              actions={can("author") && <Actions definition={definition} owner={owner} />}
            />
            <VersionGraph
              key={key}
              shared
              definition={key}
              version={definition.published}
              owner={owner}
            >
              <Card title="Details">
                <Facts
                  facts={{
                    Key: <code>{key}</code>,
                    Subject: definition.subject_type,
                    Owner: "Shared by all, and read-only here",
                  }}
                />
              </Card>
            </VersionGraph>
            <Latest definition={key} owner={owner} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Actions({ definition, owner }: Props) {
  const { key, status, published } = definition;
  const [open, setOpen] = useState<"start" | "fork">();
  const close = () => setOpen(undefined);
  const forked = useDefinitions(owner).data?.some((each) => each.key === key);
  const trigger = triggerOf(graphOf(published));
  return (
    <>
      {forked ? (
        <LinkButton icon={Pencil} to={builderLink(key, owner)}>
          Edit your draft
        </LinkButton>
      ) : (
        <Button icon={GitFork} onClick={() => setOpen("fork")}>
          Customise
        </Button>
      )}
      {status === "active" && trigger.trigger === "manual" && (
        <Button variant="primary" icon={Play} onClick={() => setOpen("start")}>
          Start
        </Button>
      )}
      {open === "start" && (
        <Suspense>
          <StartDialog definition={definition} trigger={trigger} owner={owner} onClose={close} />
        </Suspense>
      )}
      {open === "fork" && <ForkDialog definition={definition} owner={owner} onClose={close} />}
    </>
  );
}

function ForkDialog({
  definition: { key, name },
  owner,
  onClose,
}: Props & { onClose: () => void }) {
  const navigate = useNavigate();
  const action = useAction(
    () => api.POST("/api/definitions/{key}/fork", { params: naming(key, owner), body: {} }),
    () => navigate(builderLink(key, owner)),
  );
  return (
    <FormDialog title={`Customise ${name}?`} submit="Customise" action={action} onClose={onClose}>
      <p className="muted">
        You get a draft of your own. Once you publish it, it runs in place of the shared one, whose
        later changes do not reach it.
      </p>
    </FormDialog>
  );
}
