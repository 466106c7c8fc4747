import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useCallback, useMemo, useState } from "react";
import { ApiError, type Schemas } from "../api/client";
import type { Graph } from "../graph/model";
import * as steps from "./history";
import { same, stringify } from "./json";
import { type Address, call, load, pathOf, type Version } from "./server";

export type Edit = (change: (graph: Graph) => Graph, run?: string) => void;
export type Draft = ReturnType<typeof useDraft>;

/** The document being edited, its history, and the stored version that it rests on. */
export function useDraft(at: Address, opened: Version) {
  const queries = useQueryClient();
  const [stored, setStored] = useState(opened);
  const [history, setHistory] = useState(() => steps.begin(opened.graph));
  const [theirs, setTheirs] = useState<Version>();
  const { graph } = history;
  const dirty = useMemo(
    () =>
      !same(graph, stored.graph) ||
      (graph !== stored.graph && stringify(graph) !== stringify(stored.graph)),
    [graph, stored],
  );

  const edit: Edit = useCallback((change, name) => {
    const run = name ? { name, at: performance.now() } : undefined;
    setHistory((now) => steps.record(now, change(now.graph), run));
  }, []);

  async function write(method: string, path: string, body: object): Promise<Version> {
    try {
      // The server may order keys otherwise, which is no reason to call the document changed.
      const version = {
        ...(await call<Version>(at, method, `${pathOf(at)}/${path}`, body)),
        graph,
      };
      setStored(version);
      // Other pages read afresh when they next open.
      void queries.invalidateQueries({ refetchType: "none" });
      return version;
    } catch (error) {
      if (isConflict(error)) setTheirs((await load(at)).latest);
      throw error;
    }
  }

  const put = () => write("PUT", "draft", { graph, expected_checksum: stored.checksum });
  // Saving a published graph as it is would only leave a needless draft.
  const save = useMutation({
    mutationFn: async () => (dirty || stored.status === "draft" ? put() : stored),
  });
  const publish = useMutation({
    mutationFn: async (reason: string) => {
      const { checksum } = dirty ? await put() : stored;
      return write("POST", "publish", { expected_checksum: checksum, reason: reason || null });
    },
  });
  const accept = useMutation({
    mutationFn: ({ node, path }: Schemas["Flag"]) =>
      call<Schemas["Flag"][]>(at, "POST", `${pathOf(at)}/flags/resolve`, { node, path }),
    onSuccess: (review_flags) => setStored((now) => ({ ...now, review_flags })),
  });

  return {
    graph,
    stored,
    dirty,
    edit,
    save,
    publish,
    accept,
    theirs,
    undo: history.past.length ? () => setHistory(steps.undo) : undefined,
    redo: history.future.length ? () => setHistory(steps.redo) : undefined,
    /** Ends a conflict with this document, or puts it off. Undo leads back through both sides. */
    settle(chosen?: Graph) {
      if (theirs && chosen) {
        publish.reset();
        setStored(theirs);
        setHistory((now) => steps.record(steps.record(now, theirs.graph), chosen));
      }
      setTheirs(undefined);
    },
  };
}

export function isConflict(error: unknown): boolean {
  return error instanceof ApiError && error.code === "draft_conflict";
}
