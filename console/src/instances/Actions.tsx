import { Radio } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { useOnce } from "../api/repeats";
import { edgesOf, outcomeOf } from "../graph/model";
import { Button, Field, FormDialog, Input, Menu, Textarea, toast, useAction, useCan } from "../ui";
import { type Detail, graphOf } from "./detail";
import { MoveDialog } from "./MoveDialog";
import { bodyOf, type Options, REPAIRS, type Repair, RepairFields, readObject } from "./repairs";

interface Props {
  instance: Detail;
  onClose: () => void;
}

export function Actions({ instance }: { instance: Detail }) {
  const can = useCan();
  const [open, setOpen] = useState<Repair | "signal">();
  const close = () => setOpen(undefined);
  const [active, failed, operator] = [
    !instance.ended_at,
    instance.status === "failed",
    can("operator"),
  ];
  const first = failed ? "retry" : instance.paused ? "resume" : "pause";
  const item = (repair: Repair, label: string) => ({
    label,
    icon: REPAIRS[repair].icon,
    danger: repair === "cancel",
    onSelect: () => setOpen(repair),
  });
  return (
    <>
      {active && can("author") && (
        <Button icon={Radio} onClick={() => setOpen("signal")}>
          Signal
        </Button>
      )}
      {operator && (active || failed) && (
        <>
          <Button
            variant={first === "pause" ? "secondary" : "primary"}
            icon={REPAIRS[first].icon}
            onClick={() => setOpen(first)}
          >
            {REPAIRS[first].verb}
          </Button>
          <Menu
            label="More actions"
            items={[
              item("skip", "Skip the step"),
              item("move", "Move to another version"),
              active && item("cancel", "Cancel the instance"),
            ]}
          />
        </>
      )}
      {open === "signal" ? (
        <SignalDialog instance={instance} onClose={close} />
      ) : open === "move" ? (
        <MoveDialog instance={instance} onClose={close} />
      ) : (
        open && <RepairDialog repair={open} instance={instance} onClose={close} />
      )}
    </>
  );
}

function RepairDialog({ repair, instance, onClose }: Props & { repair: Repair }) {
  const { verb, past, effect } = REPAIRS[repair];
  const [options, setOptions] = useState<Options>({});
  // The instance may go on while this is open, and then the server must refuse the skip.
  const [node] = useState(instance.node);
  const outcomes = edgesOf(graphOf(instance))
    .filter((edge) => edge.from === node)
    .map(outcomeOf);
  const action = useAction(
    async () => {
      const body = {
        ...bodyOf(repair, options),
        ...(repair === "skip" && { node }),
      } as Schemas["Move"];
      return unwrap<unknown>(
        api.POST(`/api/instances/{id}/${repair}`, { params: { path: { id: instance.id } }, body }),
      );
    },
    () => {
      toast(`${repair === "skip" ? "Step" : "Instance"} ${past}`);
      onClose();
    },
  );
  return (
    <FormDialog
      title={repair === "skip" ? `Skip ${node}?` : `${verb} this instance?`}
      submit={`${verb} ${repair === "skip" ? "step" : "instance"}`}
      variant={repair === "cancel" ? "danger" : "primary"}
      action={action}
      onClose={onClose}
    >
      <p className="muted">{effect}</p>
      <RepairFields
        repair={repair}
        options={options}
        onChange={setOptions}
        definition={instance.definition}
        owner={instance.owner}
        outcomes={outcomes.length ? outcomes : undefined}
      />
    </FormDialog>
  );
}

function SignalDialog({ instance, onClose }: Props) {
  const [event, setEvent] = useState(instance.waiting_for?.event ?? "");
  const [payload, setPayload] = useState("");
  const header = useOnce();
  const action = useAction(
    async () =>
      api.POST("/api/instances/{id}/signals", {
        params: { path: { id: instance.id }, header },
        body: { event, payload: readObject("The payload", payload) },
      }),
    () => {
      toast("Signal sent");
      onClose();
    },
  );
  return (
    <FormDialog title="Send a signal" submit="Send" action={action} onClose={onClose}>
      <p className="muted">A signal is an event for this instance alone.</p>
      <Field label="Event">
        <Input required value={event} onChange={({ target }) => setEvent(target.value)} />
      </Field>
      <Field label="Payload" hint="Optional. A JSON object.">
        <Textarea
          className="mono"
          spellCheck={false}
          value={payload}
          onChange={({ target }) => setPayload(target.value)}
        />
      </Field>
    </FormDialog>
  );
}
