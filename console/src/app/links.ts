import type { Schemas } from "../api/client";

export type Filter = Partial<Schemas["InstanceFilter"]>;

function withQuery(path: string, values: object) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export const TO_DEFINITIONS = { to: "/definitions", label: "Definitions" };

export const instancesLink = (filter: Filter) => withQuery("/instances", filter);

/** `owner` matters to an app-wide user, for whom one key may name several owners' definitions. */
export const definitionLink = (
  key: string,
  query: { owner?: string | null; version?: number } = {},
) => withQuery(`/definitions/${encodeURIComponent(key)}`, query);

/** An app-wide definition, as an owner sees it. */
export const sharedLink = (key: string, owner?: string | null) =>
  withQuery(`${definitionLink(key)}/shared`, { owner });

export const builderLink = (key: string, owner?: string | null) =>
  withQuery(`${definitionLink(key)}/edit`, { owner });
