import { useState } from "react";
import { useNavigate } from "react-router";
import { api, unwrap } from "../api/client";
import { builderLink, definitionLink } from "../app/links";
import { Field, FormDialog, Input, Select, Textarea, toast, useAction } from "../ui";
import { decode } from "../ui/decode";
import { useChoices } from "./queries";

interface Props {
  owner: string | undefined;
  onClose: () => void;
}

const keyFor = (name: string) =>
  name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");

export function NewDialog({ owner, onClose }: Props) {
  const navigate = useNavigate();
  const subjects = useChoices(owner).data?.subject_types ?? [];
  const [name, setName] = useState("");
  const [typedKey, setKey] = useState<string>();
  const [subject, setSubject] = useState("");
  const [description, setDescription] = useState("");
  const key = typedKey ?? keyFor(name);
  const action = useAction(
    () =>
      unwrap(
        api.POST("/api/definitions", {
          params: { query: { owner } },
          body: { key, name, subject_type: subject || null, description: description || null },
        }),
      ),
    (made) => navigate(builderLink(made.key, owner)),
  );
  return (
    <FormDialog title="New definition" submit="Create" action={action} onClose={onClose}>
      <Field label="Name">
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <Field label="Key" hint="Programs start the workflow by this. It cannot be changed.">
        <Input
          required
          className="mono"
          value={key}
          onChange={({ target }) => setKey(target.value)}
        />
      </Field>
      {subjects.length > 0 && (
        <Field label="Subject" hint="The kind of record that each instance is about.">
          <Select value={subject} onChange={({ target }) => setSubject(target.value)}>
            <option value="">None</option>
            {subjects.map((each) => (
              <option key={each.name}>{each.name}</option>
            ))}
          </Select>
        </Field>
      )}
      <Field label="Description">
        <Textarea
          rows={2}
          value={description}
          onChange={({ target }) => setDescription(target.value)}
        />
      </Field>
    </FormDialog>
  );
}

export function ImportDialog({ owner, onClose }: Props) {
  const navigate = useNavigate();
  const [text, setText] = useState("");
  const [unreadable, setUnreadable] = useState<string>();
  const read = (bytes: ArrayBuffer) => {
    try {
      setText(decode(new Uint8Array(bytes)));
      setUnreadable(undefined);
    } catch (error) {
      setText("");
      setUnreadable((error as Error).message);
    }
  };
  const action = useAction(
    () =>
      unwrap(
        api.POST("/api/templates/import", {
          params: { query: { owner } },
          body: { text, format: text.trimStart().startsWith("{") ? "json" : "yaml" },
        }),
      ),
    (made) => {
      toast(`Imported as the draft ${made.key}`);
      navigate(definitionLink(made.key, { owner }));
    },
  );
  return (
    <FormDialog wide title="Import a template" submit="Import" action={action} onClose={onClose}>
      <p className="muted">It becomes a draft under a free key, so nothing is overwritten.</p>
      <Field label="File" error={unreadable}>
        <Input
          type="file"
          accept=".json,.yaml,.yml"
          onChange={({ target }) => target.files?.[0]?.arrayBuffer().then(read)}
        />
      </Field>
      <Field label="Template" hint="JSON or YAML.">
        <Textarea
          required
          rows={10}
          className="mono"
          spellCheck={false}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      </Field>
    </FormDialog>
  );
}
