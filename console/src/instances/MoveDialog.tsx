import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { FormDialog, Loading, Problem, toast, useAction } from "../ui";
import type { Detail } from "./detail";
import { MovePreview } from "./MovePreview";
import { bodyOf, type Options, REPAIRS, RepairFields } from "./repairs";

/** Tries the move dry, and then makes the one that was shown, even if another is published since. */
export function MoveDialog({ instance, onClose }: { instance: Detail; onClose: () => void }) {
  const [options, setOptions] = useState<Options>({});
  const [tried, setTried] = useState(options);
  const send = async (given: Options, dry: boolean) => {
    const { reason, to, mapping } = bodyOf("move", given);
    const params = { path: { id: instance.id } };
    return unwrap(
      api.POST("/api/instances/{id}/move", { params, body: { reason, to, mapping, dry } }),
    );
  };
  const action = useAction(
    () => send({ ...options, to: String(moved?.to_version) }, false),
    (result) => {
      toast(result.moved ? "Instance moved" : "It is on that version already");
      onClose();
    },
  );
  const trial = useQuery({
    queryKey: ["trial", "move", instance.id, instance.node, instance.status, tried],
    queryFn: () => send(tried, true),
    enabled: !(action.isPending || action.isSuccess),
    gcTime: 0,
    retry: false,
    refetchOnWindowFocus: false,
  });
  const moved: Schemas["Moved"] | null | undefined = trial.data?.moved;
  const untried = options.to !== tried.to || options.mapping !== tried.mapping;
  const check = () => {
    action.reset();
    if (untried) setTried(options);
    else trial.refetch();
  };
  const unchecked = untried || trial.isError;
  return (
    <FormDialog
      title="Move this instance?"
      submit={unchecked ? "Check again" : "Move instance"}
      disabled={!(unchecked || moved)}
      action={unchecked ? { mutate: check, isPending: false, error: null } : action}
      onClose={onClose}
    >
      <p className="muted">{REPAIRS.move.effect}</p>
      {trial.isLoading && <Loading label="Checking" />}
      {trial.error && <Problem error={trial.error} />}
      {trial.data && !unchecked && (
        <p role="status">
          {moved
            ? `It will go on at ${moved.to_node} in version ${moved.to_version}.`
            : "It is on that version already."}
        </p>
      )}
      {moved && !unchecked && <MovePreview moves={[moved]} />}
      <RepairFields
        repair="move"
        options={options}
        onChange={setOptions}
        definition={instance.definition}
        owner={instance.owner}
      />
    </FormDialog>
  );
}
