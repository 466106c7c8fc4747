import { useState } from "react";
import { useNavigate } from "react-router";
import { ApiError, api, type Schemas, unwrap } from "../api/client";
import { useOnce } from "../api/repeats";
import { Fold } from "../forms/frames";
import { SchemaForm } from "../forms/SchemaForm";
import { objectOf } from "../graph/model";
import { Field, FormDialog, Input, Loaded, toast, useAction } from "../ui";
import { inputSchema } from "./inputs";
import { useChoices } from "./queries";

/** The server names each faulty input, or for a start form gives its JSON pointer. */
function faultsIn(error: unknown) {
  if (!(error instanceof ApiError) || error.code !== "invalid_trigger_input") return {};
  const entries = Object.entries(objectOf(error.details)).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string",
  );
  return Object.fromEntries(
    entries.map(([name, message]) => [/^(\/|$)/.test(name) ? name : `/${name}`, message]),
  );
}

interface Props {
  definition: Schemas["Definition"];
  trigger: Record<string, unknown>;
  owner: string | undefined;
  onClose: () => void;
}

export default function StartDialog({ definition, trigger, owner, onClose }: Props) {
  const navigate = useNavigate();
  const choices = useChoices(owner);
  const [subjectId, setSubjectId] = useState("");
  const [input, setInput] = useState<Record<string, unknown>>({});
  const type = definition.subject_type;
  const header = useOnce();
  const action = useAction(
    () =>
      unwrap(
        api.POST("/api/instances", {
          params: { header },
          body: {
            definition: definition.key,
            owner,
            input,
            subject: type ? [type, subjectId] : null,
          },
        }),
      ),
    ({ id, skipped }) => {
      if (id) return navigate(`/instances/${id}`);
      toast(`Not started: ${skipped}`, "warning");
      onClose();
    },
  );
  const declared = inputSchema(trigger);
  const errors = faultsIn(action.error);
  const fields = (schema: object | undefined) => (
    <SchemaForm schema={schema ?? {}} value={input} onChange={setInput} errors={errors} />
  );
  return (
    <FormDialog
      title={`Start ${definition.name}`}
      submit="Start"
      onClose={onClose}
      action={
        Object.keys(errors).length ? { ...action, error: "Some inputs need mending." } : action
      }
    >
      {type && (
        <Field label={<span className="sf-required">Id of the {type}</span>}>
          <Input required value={subjectId} onChange={({ target }) => setSubjectId(target.value)} />
        </Field>
      )}
      {typeof trigger.form === "string" ? (
        <Loaded query={choices}>{({ forms }) => fields(forms[trigger.form as string])}</Loaded>
      ) : declared ? (
        fields(declared)
      ) : (
        <Fold title="Add data (optional)" pointers={[]} used={false}>
          <SchemaForm schema={{}} value={input} onChange={setInput} errors={errors} optional />
        </Fold>
      )}
    </FormDialog>
  );
}
