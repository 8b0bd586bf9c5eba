// Whatever a page shows is in its address, as in #/queue?vhost=%2F&name=mail&tab=jobs.
// Names are parameters and not path segments, since a browser would resolve a name such as "..".

import { computed, signal } from "@preact/signals";

/** A parameter that is undefined or empty is left out. */
export type Params = Record<string, string | number | undefined>;

const hash = signal(location.hash);
addEventListener("hashchange", () => (hash.value = location.hash));

const params = computed(() => new URLSearchParams(/\?.*/.exec(hash.value)?.[0]));
export const pageName = computed(() => /^#\/([^?]*)/.exec(hash.value)?.[1] ?? "");

export function param(name: string): string {
  return params.value.get(name) ?? "";
}

/** The virtual host that lists are narrowed to. It goes along from page to page. */
export const scope = computed(() => param("in"));

export function queryString(given: Params): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(given)) {
    if (value !== undefined && value !== "") search.set(name, String(value));
  }
  return search.size > 0 ? `?${search}` : "";
}

export function linkTo(page: string, given: Params = {}): string {
  return `#/${page}${queryString({ in: scope.value, ...given })}`;
}

/** A link to this page, with some parameters changed. */
export function linkWith(changes: Params): string {
  return linkTo(pageName.value, { ...Object.fromEntries(params.value), ...changes });
}

export function go(link: string): void {
  history.pushState(null, "", link);
  hash.value = location.hash;
}

/** Adds no step to the history. */
export function redirect(link: string): void {
  history.replaceState(null, "", link);
  hash.value = location.hash;
}

export function amend(changes: Params): void {
  redirect(linkWith(changes));
}
