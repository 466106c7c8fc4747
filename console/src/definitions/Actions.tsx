import { Archive, ArchiveRestore, Download, Pause, Pencil, Play, Undo2 } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { builderLink } from "../app/links";
import { graphOf } from "../instances/detail";
import { ReasonField } from "../instances/repairs";
import {
  Button,
  downloadJson,
  FormDialog,
  LinkButton,
  Menu,
  toast,
  useAction,
  useCan,
} from "../ui";
import { triggerOf } from "./inputs";
import { naming } from "./queries";

const StartDialog = lazy(() => import("./StartDialog"));

const CHANGES = {
  pause: {
    verb: "Pause",
    done: "Definition paused",
    icon: Pause,
    effect: "Its instances stop before their next step, until you resume it.",
  },
  resume: {
    verb: "Resume",
    done: "Definition resumed",
    icon: Play,
    effect: "Its instances go on from where they stopped.",
  },
  retire: {
    verb: "Retire",
    done: "Definition retired",
    icon: Archive,
    effect: "New starts are refused. Instances that have begun will finish.",
  },
  activate: {
    verb: "Activate",
    done: "Definition activated",
    icon: ArchiveRestore,
    effect: "It can be started again.",
  },
  rollback: {
    verb: "Roll back",
    done: "Rolled back",
    icon: Undo2,
    effect:
      "The graph on show is published as a new version. Instances that have begun stay on theirs.",
  },
};

type Change = keyof typeof CHANGES;

interface Props {
  definition: Schemas["DefinitionDetail"];
  shown: Schemas["Version"] | undefined;
  owner: string | undefined;
}

export function Actions({ definition, shown, owner }: Props) {
  const can = useCan();
  const { key, status, published } = definition;
  const [open, setOpen] = useState<Change | "start">();
  const close = () => setOpen(undefined);
  const edits = can("author");
  const trigger = published && triggerOf(graphOf(published));
  const item = (change: Change, label = CHANGES[change].verb) => ({
    label,
    icon: CHANGES[change].icon,
    onSelect: () => setOpen(change),
  });

  function download() {
    const version = shown?.status === "draft" ? "draft" : shown?.number;
    unwrap(
      api.GET("/api/definitions/{key}/export", {
        params: { path: { key }, query: { owner, version } },
      }),
    ).then(
      (template) => downloadJson(`${key}.json`, template),
      (error) => toast(error.message, "danger"),
    );
  }

  return (
    <>
      {edits && (
        <LinkButton icon={Pencil} to={builderLink(key, owner)}>
          Edit
        </LinkButton>
      )}
      {edits && status === "active" && trigger?.trigger === "manual" && (
        <Button variant="primary" icon={Play} onClick={() => setOpen("start")}>
          Start
        </Button>
      )}
      <Menu
        label="More actions"
        items={[
          { label: "Export", icon: Download, onSelect: download },
          edits &&
            shown?.status === "superseded" &&
            item("rollback", `Roll back to version ${shown.number}`),

          can("operator") && !!published && item(definition.paused ? "resume" : "pause"),
          edits && status === "active" && item("retire"),
          edits && status === "retired" && item("activate"),
        ]}
      />
      {open === "start"
        ? trigger && (
            <Suspense>
              <StartDialog
                definition={definition}
                trigger={trigger}
                owner={owner}
                onClose={close}
              />
            </Suspense>
          )
        : open && (
            <ChangeDialog
              change={open}
              definition={definition}
              shown={shown}
              owner={owner}
              onClose={close}
            />
          )}
    </>
  );
}

function ChangeDialog({
  change,
  definition,
  shown,
  owner,
  onClose,
}: Props & { change: Change; onClose: () => void }) {
  const { verb, done, effect } = CHANGES[change];
  const [reason, setReason] = useState("");
  const body = {
    reason: reason.trim() || null,
    ...(change === "rollback" && { version: shown?.number }),
  };
  const action = useAction(
    () =>
      api.POST(`/api/definitions/{key}/${change}`, { params: naming(definition.key, owner), body }),
    () => {
      toast(done);
      onClose();
    },
  );
  return (
    <FormDialog
      title={`${verb} ${definition.name}?`}
      submit={verb}
      action={action}
      onClose={onClose}
    >
      <p className="muted">{effect}</p>
      <ReasonField value={reason} onChange={setReason} />
    </FormDialog>
  );
}
