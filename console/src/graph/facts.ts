import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { request } from "../api/client";
import type { GraphNode } from "./model";
import type { Facts } from "./scene";

const questionOf = ({ type, config }: GraphNode) => JSON.stringify({ type, config });

/**
 * Each node's outcomes, summary, icon and output, by id. The server is asked once about each type and config,
 * and until it answers a node keeps what was last known of it.
 */
export function useFacts(nodes: GraphNode[]) {
  const [answers] = useState(() => new Map<string, Facts>());
  const [latest] = useState(() => new Map<string, Facts>());
  const questions = useMemo(() => nodes.map(questionOf), [nodes]);
  const open = useMemo(
    () => [...new Set(questions)].filter((question) => !answers.has(question)),
    [questions, answers],
  );
  const { data, isPending, error, refetch } = useQuery({
    queryKey: ["outcomes", open],
    queryFn: () =>
      request<Facts[]>("POST", "api/outcomes", {
        nodes: open.map((question) => JSON.parse(question)),
      }),
    enabled: open.length > 0,
    staleTime: 60_000,
  });
  const facts = useMemo(() => {
    for (const [index, answer] of data?.entries() ?? []) answers.set(open[index] ?? "", answer);
    for (const [index, { id }] of nodes.entries()) {
      const answer = answers.get(questions[index] ?? "");
      if (answer) latest.set(id, answer);
    }
    return new Map(latest);
  }, [data, open, nodes, questions, answers, latest]);
  // Outcomes widen a node, so the first drawing waits for them.
  const [settled, setSettled] = useState(false);
  if (!settled && (!isPending || !open.length)) setSettled(true);
  return { facts, settled, error, retry: refetch };
}
