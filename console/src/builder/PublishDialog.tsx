import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import { type Graph, labelOf } from "../graph/model";
import { Badge, Field, FormDialog, Input, Loaded, Notice, plural, type Tone, toast } from "../ui";
import { stringify } from "./json";
import { valueAt } from "./pointers";
import { type Address, call, load, pathOf } from "./server";
import type { Draft } from "./useDraft";

const TONES: Record<string, Tone> = { Added: "success", Removed: "danger", Changed: "warning" };

function Changes({ diff, before, after }: { diff: Schemas["Diff"]; before: Graph; after: Graph }) {
  const nodeIn = (graph: Graph, id: string) => graph.nodes.find((node) => node.id === id);
  const name = (id: string) => labelOf(nodeIn(after, id) ?? nodeIn(before, id) ?? { id, type: "" });
  const row = (verb: string, what: string, details?: ReactNode) => (
    <li key={verb + what}>
      <Badge tone={TONES[verb]}>{verb}</Badge>
      <div>
        {what}
        {details}
      </div>
    </li>
  );
  const values = (old: unknown, now: unknown, pointers: string[]) =>
    pointers.map((pointer) => {
      const [was, is] = [valueAt(old, pointer), valueAt(now, pointer)];
      return (
        <p key={pointer} className="mono">
          {pointer.replace(/^\/(config\/|settings\/)?/, "")}:{" "}
          {was !== undefined && <del>{stringify(was)}</del>}{" "}
          {is !== undefined && <ins>{stringify(is)}</ins>}
        </p>
      );
    });
  const edge = ({ from, to, outcome }: { from: string; to: string; outcome: string }) =>
    `Edge from ${from} to ${to}, on ${outcome}`;
  const step = (id: string) => (name(id) === id ? `Step ${id}` : `Step ${name(id)} (${id})`);
  return (
    <ul className="changes" aria-label="Changes">
      {diff.nodes.added.map((id) => row("Added", step(id)))}
      {diff.nodes.removed.map((id) => row("Removed", step(id)))}
      {diff.nodes.changed.map((each) => {
        const parts = (["type", "retry", "escalations"] as const).filter(
          (part) => each[`${part}_changed`],
        );
        const pointers = [
          ...parts.map((part) => `/${part}`),
          ...each.config_changes.map((inner) => `/config${inner}`),
        ];
        return row(
          "Changed",
          step(each.node),
          values(nodeIn(before, each.node), nodeIn(after, each.node), pointers),
        );
      })}
      {diff.edges.added.map((each) => row("Added", edge(each)))}
      {diff.edges.removed.map((each) => row("Removed", edge(each)))}
      {diff.edges.relabelled.map((each) =>
        row("Changed", edge({ ...each, outcome: `${each.after} in place of ${each.before}` })),
      )}
      {diff.settings.length > 0 &&
        row(
          "Changed",
          "Settings",
          values(
            before,
            after,
            diff.settings.map((inner) => `/settings${inner}`),
          ),
        )}
      {diff.nodes.moved.length > 0 &&
        row("Layout", `The place or label of ${plural(diff.nodes.moved.length, "step")}`)}
    </ul>
  );
}

interface Props {
  at: Address;
  draft: Draft;
  errors: number;
  onClose: () => void;
}

export function PublishDialog({ at, draft: { graph, publish }, errors, onClose }: Props) {
  const [reason, setReason] = useState("");
  // Settling a conflict changes the graph while this is open.
  const text = useMemo(() => stringify(graph), [graph]);
  const comparison = useQuery({
    queryKey: ["builder", "diff", at, text],
    queryFn: async () => {
      const { published } = await load(at);
      if (!published) return null;
      const diff = await call<Schemas["Diff"]>(at, "POST", `${pathOf(at)}/diff`, {
        graph,
        before: published.number,
      });
      return { published, diff };
    },
    structuralSharing: false,
    gcTime: 0,
  });
  const mutate = () =>
    publish.mutate(reason.trim(), {
      onSuccess: ({ number }) => {
        toast(`Published version ${number}`);
        onClose();
      },
    });
  return (
    <FormDialog
      wide
      title="Review and publish"
      submit="Publish"
      disabled={errors > 0 || comparison.data === undefined || comparison.data?.diff.identical}
      action={{ mutate, isPending: publish.isPending, error: publish.error }}
      onClose={onClose}
    >
      {errors > 0 && (
        <Notice tone="danger">
          Mend the graph's {plural(errors, "error")} before you publish it.
        </Notice>
      )}
      <Loaded query={comparison}>
        {(found) =>
          !found ? (
            <p>This is the first version, with {plural(graph.nodes.length, "step")}.</p>
          ) : found.diff.identical ? (
            <p>Nothing differs from version {found.published.number}.</p>
          ) : (
            <>
              <p>
                Changes from version {found.published.number}. Instances under way keep the version
                they started with.
              </p>
              <Changes diff={found.diff} before={found.published.graph} after={graph} />
            </>
          )
        }
      </Loaded>
      <Field label="Reason" hint="Optional, for the audit log.">
        <Input value={reason} onChange={(event) => setReason(event.target.value)} />
      </Field>
    </FormDialog>
  );
}
