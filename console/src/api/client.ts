import createClient, { type ClientPathsWithMethod, type MethodResponse } from "openapi-fetch";
import { BASE, send } from "./http";
import { parseJson } from "./json";
import type { components, paths } from "./schema";

export { ApiError, isRefusal, request } from "./http";
export { cloneJson, type ExactNumber, isExactNumber, parseJson } from "./json";

export type Schemas = components["schemas"];

async function fetchExactly(request: Request) {
  const response = await send(request);
  const text = await response.text();
  // openapi-fetch calls json() only when there is a length; otherwise it would parse the text itself.
  const headers = new Headers(response.headers);
  headers.set("Content-Length", String(text.length));
  return Object.assign(new Response(text || null, { status: response.status, headers }), {
    json: async () => parseJson(text),
  });
}

/** The typed client. A call that fails throws an ApiError. */
export const api = createClient<paths>({ baseUrl: BASE, fetch: fetchExactly });

/** A call's body, for a query or mutation: `queryFn: () => unwrap(api.GET("/api/me"))`. */
export const unwrap = async <Data>(call: Promise<{ data?: Data }>) => (await call).data as Data;

/** What a GET answers. It differs from `Schemas` in that the client types a tuple as an array. */
export type Answer<Path extends ClientPathsWithMethod<typeof api, "get">> = MethodResponse<
  typeof api,
  "get",
  Path
>;
