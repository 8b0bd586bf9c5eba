// The one way to the server.

import { signal } from "@preact/signals";
import { sentence } from "../format";
import { parseExactly } from "./json";

const READ_TIMEOUT_MS = 15_000;

type Init = RequestInit & { headers?: Record<string, string> };

/** The server has answered, and the answer is no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    reason: string,
  ) {
    super(sentence(reason));
  }
}

export const isUnreachable = signal(false);

/** A tag for templates, which makes each name one segment of a path. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

export async function request(method: string, url: string, init: Init): Promise<Response> {
  // A browser resolves these segments however they are escaped, and would act on something else.
  if (/\/\.\.?([/?]|$)/.test(url)) {
    throw new Refusal(400, 'a browser cannot reach the names "." and ".."; use the command line');
  }
  if (/\/([/?]|$)/.test(url)) throw new Refusal(400, "a name is missing");
  const headers = { ...init.headers, "X-Leveret-Console": "1", "Content-Type": "application/json" };
  const response = await fetch(`api/${url}`, { ...init, method, headers, cache: "no-store" }).catch(
    () => undefined,
  );
  // A failure that is not JSON comes from a proxy, whose server has gone.
  const isJson = response?.headers.get("Content-Type")?.includes("json");
  if (!response || (response.status >= 502 && !isJson)) {
    isUnreachable.value = true;
    const doubt = method === "GET" ? "" : " Check whether this was done before you try again.";
    throw new Error(`The server did not answer.${doubt}`);
  }
  isUnreachable.value = false;
  if (response.ok) return response;
  const { reason } = (isJson ? await response.json() : {}) as { reason?: string };
  throw new Refusal(response.status, reason ?? `the server answered with ${response.status}`);
}

async function content<T>(response: Response): Promise<T> {
  return parseExactly((await response.text()) || "null") as T;
}

export async function get<T>(url: string): Promise<T> {
  return content(await request("GET", url, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }));
}

export async function send<T = null>(method: string, url: string, body?: unknown): Promise<T> {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  return content(await request(method, url, { body: sent }));
}

/** Creates something, and tells whether it is new. */
export async function declare(url: string, body: unknown): Promise<boolean> {
  return (await request("PUT", url, { body: JSON.stringify(body) })).status === 201;
}
