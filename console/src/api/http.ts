import { parseJson } from "./json";

/** A problem+json answer. The status is 0 if the server could not be reached. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly details?: unknown,
  ) {
    super(detail);
  }
}

/** Where the app is mounted, with a closing slash. */
export const BASE = new URL(".", location.href).href;

async function problem(response: Response) {
  const { status, headers } = response;
  if (!headers.get("Content-Type")?.includes("problem+json"))
    return new ApiError(status, "http_error", `The server answered with status ${status}.`);
  const body = parseJson(await response.text()) as {
    code: string;
    detail: string;
    details?: unknown;
  };
  return new ApiError(status, body.code, body.detail, body.details);
}

/** fetch with the header that a cookie needs. Throws an ApiError unless the request succeeds. */
export async function send(request: Request) {
  request.headers.set("X-Stepwell", "1");
  const response = await fetch(request).catch((error) => {
    throw request.signal.aborted
      ? error
      : new ApiError(0, "unreachable", "The server cannot be reached. Check your connection.");
  });
  if (!response.ok) throw await problem(response);
  return response;
}

/** Whether the server has answered that it will not do it. After any other error it may have. */
export const isRefusal = (error: unknown) =>
  error instanceof ApiError && error.status >= 400 && error.status < 500;

const EXACT = { parse: parseJson, stringify: (value: unknown) => JSON.stringify(value) };

/** A request without the typed client. `json` writes its body and reads its answer. */
export async function request<Answer>(method: string, path: string, body?: unknown, json = EXACT) {
  const content =
    body === undefined
      ? {}
      : { body: json.stringify(body), headers: { "Content-Type": "application/json" } };
  const text = await (await send(new Request(BASE + path, { method, ...content }))).text();
  return (text ? json.parse(text) : undefined) as Answer;
}
