// Keeps what is on the screen up to date. Nothing is asked while the tab is hidden.

import { QueryCache, QueryClient, useQuery } from "@tanstack/preact-query";
import { useRef } from "preact/hooks";
import { type Params, queryString } from "../route";
import { get, Refusal } from "./request";

const REFRESH_MS = 3000;
/** For long lists that seldom change. */
export const SELDOM_MS = 30_000;
export const WHOAMI = ["whoami"];

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeLogout }),
  defaultOptions: {
    // A server on this machine is there even when the browser thinks that it is offline.
    queries: { networkMode: "always", retry: false, refetchInterval: REFRESH_MS, gcTime: 60_000 },
    mutations: { networkMode: "always" },
  },
});

export function noticeLogout(error: Error): void {
  if (error instanceof Refusal && error.status === 401) forgetUser();
}

/** Shows the login page, and keeps nothing for the next user to see. */
export function forgetUser(): void {
  queries.setQueryData(WHOAMI, null);
  queries.removeQueries({ queryKey: ["api"] });
}

export interface Reading<T> {
  data: T | undefined;
  error: Error | null;
}

/** While new `params` for the same `url` are loading, the last answer stays. */
export function useApi<T>(url: string, params: Params = {}, everyMs = REFRESH_MS): Reading<T> {
  const { data, error } = useQuery<T>({
    queryKey: ["api", url, params],
    queryFn: () => get<T>(url + queryString(params)),
    refetchInterval: (query) => (query.state.error ? REFRESH_MS : everyMs),
    placeholderData: (last, query) => (query?.queryKey[1] === url ? last : undefined),
  });
  return { data, error: useLastingError(url + queryString(params), data, error) };
}

/** A query without data drops its error at each new try, which would make the page flicker. */
function useLastingError(key: string, data: unknown, error: Error | null): Error | null {
  const last = useRef({ key, error });
  if (error || data !== undefined || key !== last.current.key) last.current = { key, error };
  return last.current.error;
}
