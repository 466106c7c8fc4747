import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../api/client";

/** All of them, so that they can be searched and offered as choices. */
export function useDefinitions(owner?: string) {
  return useQuery({
    queryKey: ["definitions", { owner }],
    queryFn: async () => {
      const all: Schemas["Definition"][] = [];
      let cursor: string | null | undefined;
      do {
        const page = await unwrap(
          api.GET("/api/definitions", { params: { query: { owner, cursor, limit: 500 } } }),
        );
        all.push(...page.items);
        cursor = page.next;
      } while (cursor);
      return all;
    },
  });
}

export function useChoices(owner?: string) {
  return useQuery({
    queryKey: ["definitions", "choices", { owner }],
    queryFn: () => unwrap(api.GET("/api/catalogue/choices", { params: { query: { owner } } })),
  });
}

/** The parameters that name a definition in a call. */
export const naming = (key: string, owner: string | undefined) => ({
  path: { key },
  query: { owner },
});
