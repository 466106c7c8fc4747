import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../api/client";
import { useCan } from "../ui";

export type Kind = keyof Schemas["InboxCounts"];

export const REFRESH_MS = 15_000;

export const useInboxCounts = () =>
  useQuery({
    queryKey: ["inbox", "counts"],
    queryFn: () => unwrap(api.GET("/api/inbox/counts")),
    enabled: useCan()("approver"),
    refetchInterval: REFRESH_MS,
  });
