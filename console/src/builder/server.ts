/** The builder's requests. They bypass the typed client, which would respell a graph's numbers. */

import type { Schemas } from "../api/client";
import { request } from "../api/http";
import type { Graph } from "../graph/model";
import { parse, stringify } from "./json";

export type Version = Omit<Schemas["Version"], "graph"> & { graph: Graph };
export type Definition = Schemas["Definition"] & { latest: Version; published: Version | null };

/** A definition's place. Only an app-wide user needs to name the owner. */
export interface Address {
  key: string;
  owner: string | null;
}

export function ownerQuery({ owner }: Address): string {
  return owner ? `?${new URLSearchParams({ owner })}` : "";
}

export function pathOf({ key }: Address): string {
  return `definitions/${encodeURIComponent(key)}`;
}

export const call = <Answer>(at: Address, method: string, path: string, body?: unknown) =>
  request<Answer>(method, `api/${path}${ownerQuery(at)}`, body, { parse, stringify });

export const load = (at: Address) => call<Definition>(at, "GET", pathOf(at));
