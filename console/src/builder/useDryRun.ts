import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { objectOf } from "../graph/model";
import { type Address, call } from "./server";
import type { useRested } from "./useIssues";

export interface Trial {
  subject: string;
  fields?: unknown;
  input?: unknown;
  payload?: unknown;
  assume: Record<string, string>;
}

export type DryRun = ReturnType<typeof useDryRun>;

/** Once started, the run is made again whenever the graph changes, until it is cleared. */
export function useDryRun(
  at: Address,
  subject_type: string | null,
  { graph, text }: ReturnType<typeof useRested>,
) {
  const [trial, setTrial] = useState<Trial>({ subject: "", assume: {} });
  const [started, setStarted] = useState<{ trial: Trial; at: number }>();
  const query = useQuery({
    queryKey: ["builder", "dry-run", at, text, started],
    queryFn: () => {
      const { subject, assume, ...data } = started?.trial ?? trial;
      const present = Object.entries(assume).filter(
        ([id, outcome]) => outcome && graph.nodes.some((node) => node.id === id),
      );
      return call<Schemas["DryRun"]>(at, "POST", "graphs/dry-run", {
        graph,
        subject_type,
        subject: subject.trim() ? [subject_type, subject.trim()] : undefined,
        assume: Object.fromEntries(present),
        ...data,
      });
    },
    enabled: Boolean(started),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return {
    trial,
    change: (changes: Partial<Trial>) => setTrial((old) => ({ ...old, ...changes })),
    start: () => setStarted({ trial, at: Date.now() }),
    clear: () => setStarted(undefined),
    /** The run that is shown had no real subject, though the workflow is about one. */
    subjectless: Boolean(subject_type && started && !started.trial.subject.trim()),
    /** The subject's values that it was given. */
    given: Object.keys(objectOf(started?.trial.fields)),
    result: started && !query.error ? query.data : undefined,
    error: started && query.error,
    busy: query.isFetching,
  };
}
