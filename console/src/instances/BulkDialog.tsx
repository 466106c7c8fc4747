import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import type { Filter } from "../app/links";
import {
  Button,
  Dialog,
  FormDialog,
  formatCount,
  Loading,
  Notice,
  Problem,
  plural,
  useAction,
} from "../ui";
import { MovePreview } from "./MovePreview";
import { bodyOf, type Options, REPAIRS, type Repair, RepairFields } from "./repairs";

export interface Target {
  filter: Filter;
  ids?: string[];
}

const REFUSALS_SHOWN = 20;
// The server takes up to 1,000, and holds each instance against the whole list.
const IDS_AT_ONCE = 200;

function Refusals({ refused }: Pick<Schemas["Repaired"], "refused">) {
  const entries = Object.entries(refused);
  if (!entries.length) return null;
  return (
    <Notice tone="warning" title={`${formatCount(entries.length)} refused`}>
      {entries.slice(0, REFUSALS_SHOWN).map(([id, { message }]) => (
        <p key={id} className="small">
          <Link className="mono" to={`/instances/${id}`}>
            {id}
          </Link>{" "}
          {message}
        </p>
      ))}
      {entries.length > REFUSALS_SHOWN && (
        <p className="small">and {formatCount(entries.length - REFUSALS_SHOWN)} more</p>
      )}
    </Notice>
  );
}

interface Props {
  repair: Repair;
  target: Target;
  onDone: () => void;
  onClose: () => void;
}

/** Tries the repair dry, and then makes it on just those that were counted and confirmed. */
export function BulkDialog({ repair, target, onDone, onClose }: Props) {
  const { verb, past, effect } = REPAIRS[repair];
  const [options, setOptions] = useState<Options>({});
  const [tried, setTried] = useState(options);
  const send = (given: Options, dry: boolean, ids: string[] | undefined) =>
    unwrap(
      api.POST(`/api/bulk/${repair}`, {
        body: { filter: target.filter, ids, ...bodyOf(repair, given), dry } as Schemas["BulkMove"],
      }),
    );
  const action = useAction(async (): Promise<Pick<Schemas["Repaired"], "done" | "refused">> => {
    const counted = trial.data?.done ?? [];
    // The version that was shown, even if another has been published since.
    const shown = { ...options, to: String(trial.data?.moves[0]?.to_version ?? "") };
    const all = { done: [] as string[], refused: { ...trial.data?.refused } };
    for (let from = 0; from < counted.length; from += IDS_AT_ONCE) {
      const { done, refused } = await send(shown, false, counted.slice(from, from + IDS_AT_ONCE));
      all.done.push(...done);
      Object.assign(all.refused, refused);
    }
    return all;
  }, onDone);
  const trial = useQuery({
    queryKey: ["trial", repair, target, tried],
    queryFn: () => send(tried, true, target.ids),
    enabled: action.isIdle,
    gcTime: 0,
    retry: false,
    refetchOnWindowFocus: false,
  });

  if (action.data) {
    return (
      <Dialog
        title={`${plural(action.data.done.length, "instance")} ${past}`}
        onClose={onClose}
        footer={
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        }
      >
        <p>{effect}</p>
        <Refusals refused={action.data.refused} />
      </Dialog>
    );
  }
  const untried = (["outcome", "output", "to", "mapping"] as const).some(
    (name) => options[name] !== tried[name],
  );
  const count = trial.data?.done.length ?? 0;
  return (
    <FormDialog
      title={`${verb} instances`}
      onClose={onClose}
      submit={untried ? "Check again" : trial.data ? `${verb} ${plural(count, "instance")}` : verb}
      variant={repair === "cancel" ? "danger" : "primary"}
      disabled={!untried && !count}
      action={
        untried
          ? {
              mutate: () => {
                action.reset();
                setTried(options);
              },
              isPending: false,
              error: null,
            }
          : action
      }
    >
      {trial.isLoading && <Loading label="Counting" />}
      {trial.error && <Problem error={trial.error} />}
      {trial.data && (
        <>
          <p role="status">
            {count ? (
              <>
                <strong>{plural(count, "instance")}</strong> will be {past}. {effect}
              </>
            ) : (
              `None of the selected instances can be ${past}.`
            )}
          </p>
          {!untried && <MovePreview moves={trial.data.moves} />}
          <Refusals refused={trial.data.refused} />
        </>
      )}
      <RepairFields
        repair={repair}
        options={options}
        onChange={setOptions}
        definition={target.filter.definition}
        owner={target.filter.owner}
      />
    </FormDialog>
  );
}
