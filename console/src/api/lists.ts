// Lists that follow the search, the order and the page in the address.

import { useEffect, useState } from "preact/hooks";
import { param, type Params } from "../route";
import { type Reading, useApi } from "./queries";
import type { Page } from "./types";

export const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

export function pageNumber(): number {
  return Math.max(1, Number.parseInt(param("page")) || 1);
}

/** The text, once it has stopped changing. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** A "-" before the field reverses the order. */
function order(): Params {
  const sort = param("sort") || "name";
  return { sort: sort.replace(/^-/, ""), sort_reverse: String(sort.startsWith("-")) };
}

/** A list that the server searches, sorts and pages. */
export function useServerList<T>(url: string, params: Params = {}): Reading<Page<T>> {
  return useApi(url, {
    page: pageNumber(),
    page_size: PAGE_SIZE,
    name: useSettled(param("search")),
    use_regex: param("regex") && "true",
    ...order(),
    ...params,
  });
}

/** The server searches only names, so for a search in more this fetches the whole list. */
export function useWidelySearchedList<T>(
  url: string,
  params: Params,
  words: (row: T) => string[],
): Reading<Page<T>> {
  const paging = param("search") ? {} : { page: pageNumber(), page_size: PAGE_SIZE };
  const { data, error } = useApi<T[] | Page<T>>(url, { ...paging, ...order(), ...params });
  return { data: Array.isArray(data) ? pageOf(data, words) : data, error };
}

/** A list that comes whole, and is searched here in what `words` gives. */
export function useLocalList<T>(url: string, words: (row: T) => string[]): Reading<Page<T>> {
  const { data, error } = useApi<T[]>(url);
  return { data: data && pageOf(data, words), error };
}

function pageOf<T>(rows: T[], words: (row: T) => string[]): Page<T> {
  const search = param("search").toLowerCase();
  const found = rows.filter((row) => words(row).join("\n").toLowerCase().includes(search));
  const page = pageNumber();
  return {
    items: found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE),
    page,
    page_count: Math.ceil(found.length / PAGE_SIZE),
    filtered_count: found.length,
    total_count: rows.length,
  };
}
