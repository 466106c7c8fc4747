import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import type { Schemas } from "../api/client";
import type { Graph } from "../graph/model";
import { Button, Dialog, Field, Input, Problem, plural, toast } from "../ui";
import { decode } from "../ui/decode";
import { graphOf, isTemplate, readGraph } from "./documents";
import { type Address, call, ownerQuery, pathOf } from "./server";

const LARGEST_MIB = 4;

async function read(at: Address, file: File) {
  if (file.size > LARGEST_MIB * 2 ** 20)
    throw new Error(`The file is larger than ${LARGEST_MIB} MiB.`);
  const text = decode(new Uint8Array(await file.arrayBuffer()));
  const source = { text, format: /\.ya?ml$/i.test(file.name) ? "yaml" : "json" };
  if (source.format === "json") return { source, ...readGraph(text) };
  const document = await call({ ...at, owner: null }, "POST", "templates/parse", source);
  return { source, graph: graphOf(document), template: isTemplate(document) };
}

interface Props {
  at: Address;
  onReplace: (graph: Graph) => void;
  onClose: () => void;
}

export function ImportDialog({ at, onReplace, onClose }: Props) {
  const navigate = useNavigate();
  const file = useMutation({ mutationFn: (chosen: File) => read(at, chosen) });
  const found = file.data;
  const create = useMutation({
    mutationFn: () => call<Schemas["Imported"]>(at, "POST", "templates/import", found?.source),
    onSuccess: ({ key }) => {
      toast(`Imported as ${key}`);
      onClose();
      void navigate(`/${pathOf({ ...at, key })}/edit${ownerQuery(at)}`);
    },
  });
  const error = file.error ?? create.error;
  return (
    <Dialog
      title="Import"
      onClose={onClose}
      footer={
        <>
          <Button
            disabled={!found?.template}
            busy={create.isPending}
            onClick={() => create.mutate()}
          >
            Make a new definition
          </Button>
          <Button
            variant="primary"
            disabled={!found}
            onClick={() => found && onReplace(found.graph)}
          >
            Replace this graph
          </Button>
        </>
      }
    >
      <Field
        label="File"
        hint={
          found
            ? `It has ${plural(found.graph.nodes.length, "step")}.`
            : "A template or a graph, in JSON or YAML."
        }
      >
        <Input
          type="file"
          accept=".json,.yaml,.yml"
          onChange={({ target }) => {
            create.reset();
            if (target.files?.[0]) file.mutate(target.files[0]);
          }}
        />
      </Field>
      {error && <Problem error={error} />}
      <p className="muted">
        Replacing takes the graph as it is, and can be undone. A new definition needs a template;
        its users and endpoints are cleared and flagged for review.
      </p>
    </Dialog>
  );
}
