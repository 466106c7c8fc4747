import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import type { Graph, Issue } from "../graph/model";
import { stringify } from "./json";
import { valueAt } from "./pointers";
import { prompted } from "./prompts";
import { type Address, call } from "./server";

const PAUSE_MS = 250;
const TO_REVIEW: Record<string, string> = {
  user: "The import cleared a user's id",
  calendar: "The import cleared a calendar's name",
  definition: "The import cleared a definition that is missing here",
  unknown_type: "The import could not read this step's config",
};

export type Problem = Issue & { flag?: Schemas["Flag"]; prompt?: true };

/** The graph as it was at the last pause in editing, and its text as a key for queries. */
export function useRested(graph: Graph) {
  const [rested, setRested] = useState(graph);
  useEffect(() => {
    const timer = setTimeout(() => setRested(graph), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [graph]);
  return useMemo(() => ({ graph: rested, text: stringify(rested) }), [rested]);
}

/** The flags that saving this graph would leave open. */
function flagged(graph: Graph, flags: Schemas["Flag"][]): Problem[] {
  return flags.flatMap((flag) => {
    const node = graph.nodes.find(({ id }) => id === flag.node);
    const holder = flag.node === "*" ? graph : node;
    if (!holder || (flag.reason !== "unknown_type" && valueAt(holder, flag.path) != null))
      return [];
    return {
      code: "unresolved_import_reference",
      severity: "error",
      message: `${TO_REVIEW[flag.reason] ?? "The import cleared another owner's value"}. Fill it in, or accept it as it is.`,
      node: node?.id,
      path: flag.path.replace(/^\/config/, ""),
      flag,
    };
  });
}

export function useIssues(
  at: Address,
  subject_type: string | null,
  rested: ReturnType<typeof useRested>,
  flags: Schemas["Flag"][],
) {
  const { graph, text } = rested;
  const { data, error, isFetching, refetch } = useQuery({
    queryKey: ["builder", "validate", at, text],
    queryFn: () =>
      call<{ errors: Issue[]; warnings: Issue[] }>(at, "POST", "graphs/validate", {
        graph,
        subject_type,
      }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const issues: Problem[] = useMemo(
    () => [
      ...flagged(graph, flags),
      ...(data?.errors ?? []).map((issue) => prompted(issue, graph)),
      ...(data?.warnings ?? []),
    ],
    [graph, flags, data],
  );
  return { issues, error, checking: isFetching, refetch };
}
