import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useRef } from "react";
import { api, isRefusal, type Schemas, unwrap } from "../api/client";
import { useCan, usePages } from "../ui";
import { type Kind, REFRESH_MS } from "./counts";

export type RequestKind = Exclude<Kind, "notifications">;
// Not from `Schemas`, since the client gives their tuples as arrays.
export type ApprovalDetail = NonNullable<ReturnType<typeof useApproval>["data"]>;
export type FormDetail = NonNullable<ReturnType<typeof useForm>["data"]>;
export type Approval = ApprovalDetail["approval"];
export type Asked = Approval | FormDetail["form"];
export type Context = Schemas["RequestContext"];
export type Refusal = Schemas["AnswerRefusal"];
export type Notification = Schemas["Notification"];

type Paging = { params: { query: { cursor?: string } } };

function useList<Item>(
  kind: Kind,
  get: (paging: Paging) => Promise<{ data?: { items: Item[]; next: string | null } }>,
) {
  return usePages(["inbox", kind], (cursor) => unwrap(get({ params: { query: { cursor } } })), {
    enabled: useCan()("approver"),
    interval: () => REFRESH_MS,
  });
}

export const usePending = (kind: RequestKind) =>
  useList<Asked>(kind, (paging) =>
    kind === "forms" ? api.GET("/api/forms", paging) : api.GET("/api/approvals", paging),
  );

export const useNotifications = () =>
  useList<Notification>("notifications", (paging) => api.GET("/api/notifications", paging));

const approval = (approval_id: string) => ({ params: { path: { approval_id } } });
const form = (form_id: string) => ({ params: { path: { form_id } } });

// Never from the cache, so that nobody opens one as it was before.
const FRESH = { gcTime: 0, refetchInterval: REFRESH_MS };

export const useApproval = (id: string) =>
  useQuery({
    queryKey: ["inbox", "approval", id],
    queryFn: () => unwrap(api.GET("/api/approvals/{approval_id}", approval(id))),
    ...FRESH,
  });

export const useForm = (id: string) =>
  useQuery({
    queryKey: ["inbox", "form", id],
    queryFn: () => unwrap(api.GET("/api/forms/{form_id}", form(id))),
    ...FRESH,
  });

export const decide = (id: string, body: Schemas["Decision"]) =>
  unwrap(api.POST("/api/approvals/{approval_id}/decide", { ...approval(id), body }));
export const delegate = (id: string, body: Schemas["Delegation"]) =>
  api.POST("/api/approvals/{approval_id}/delegate", { ...approval(id), body });
export const reassign = (id: string, body: Schemas["Reassignment"]) =>
  api.POST("/api/approvals/{approval_id}/reassign", { ...approval(id), body });
export const cancel = (id: string, body: Schemas["Commented"]) =>
  api.POST("/api/approvals/{approval_id}/cancel", { ...approval(id), body });
export const submit = (id: string, body: Schemas["Submission"]) =>
  api.POST("/api/forms/{form_id}/submit", { ...form(id), body });
export const markRead = (id: string) =>
  api.POST("/api/notifications/read", { body: { ids: [id] } });
export const markAllRead = () => api.POST("/api/notifications/read-all");

/**
 * A change to the inbox, which is then read again. It stays pending until that is done, so that a
 * refusal appears together with its cause. `send` does nothing while one is on its way.
 */
export function useAnswer<Given>(change: (given: Given) => Promise<unknown>) {
  const queries = useQueryClient();
  // `isPending` comes a render too late for a double tap.
  const sending = useRef(false);
  const mutation = useMutation({
    mutationFn: change,
    onSettled: async () => {
      await queries.invalidateQueries({ queryKey: ["inbox"] });
      sending.current = false;
    },
  });
  const send = (given: Given) => {
    if (sending.current) return;
    sending.current = true;
    mutation.mutate(given);
  };
  return { ...mutation, send, turnedAway: isRefusal(mutation.error) };
}
