import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../api/client";
import { useMe } from "../ui";

/** All of them, so that they can be searched and offered as choices. */
async function listed(path: "/api/definitions" | "/api/shared-definitions", owner?: string) {
  const all: Schemas["Definition"][] = [];
  let cursor: string | null | undefined;
  do {
    const page = await unwrap(api.GET(path, { params: { query: { owner, cursor, limit: 500 } } }));
    all.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return all;
}

export function useDefinitions(owner?: string) {
  return useQuery({
    queryKey: ["definitions", { owner }],
    queryFn: () => listed("/api/definitions", owner),
  });
}

/** For an owner, its own definitions and those `shared` with it. A draft may have a shared one's key. */
export function useWithShared(owner?: string) {
  const owned = !!(useMe().owner ?? owner);
  return useQuery({
    queryKey: ["definitions", { owner }, "with shared"],
    queryFn: async () => {
      const lists = await Promise.all([
        listed("/api/definitions", owner),
        owned ? listed("/api/shared-definitions", owner) : [],
      ]);
      return lists
        .flat()
        .map((each) => ({ ...each, shared: owned && !each.owner }))
        .sort((a, b) => a.key.localeCompare(b.key));
    },
  });
}

export function useChoices(owner?: string) {
  return useQuery({
    queryKey: ["definitions", "choices", { owner }],
    queryFn: () => unwrap(api.GET("/api/catalogue/choices", { params: { query: { owner } } })),
  });
}

/**
 * Where the definition that an owner runs can be read: the owner's own once that is published, or
 * else the app-wide one, whose versions a user who is bound to an owner may not read.
 */
export function useHome(key: string | null | undefined, owner: string | null | undefined) {
  const bound = useMe().owner;
  const whose = (!bound && owner) || undefined;
  const { data } = useDefinitions(whose);
  if (data?.some((each) => each.key === key && each.version)) return { owner: whose };
  return data && !bound ? { owner: undefined } : undefined;
}

/** The parameters that name a definition in a call. */
export const naming = (key: string, owner: string | undefined) => ({
  path: { key },
  query: { owner },
});

export const readShared = (key: string, owner: string | undefined) =>
  unwrap(api.GET("/api/shared-definitions/{key}", { params: naming(key, owner) }));
