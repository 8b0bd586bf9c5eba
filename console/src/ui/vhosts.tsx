// Virtual hosts stay out of sight for a user who has only one.

import type { VNode } from "preact";
import { type Reading, SELDOM_MS, useApi } from "../api/queries";
import type { Named, Vhost } from "../api/types";
import { scope } from "../route";
import { Select } from "./Form";
import type { Column } from "./Table";
import { Name } from "./Text";

export function useVhostList(): Reading<Vhost[]> {
  return useApi("vhosts", { columns: "name" }, SELDOM_MS);
}

export function useVhosts(): string[] {
  return useVhostList().data?.map(({ name }) => name) ?? [];
}

/** The virtual host to start from, where one is needed. */
export function useLikelyVhost(): string {
  const vhosts = useVhosts();
  return scope.value || (vhosts.includes("/") ? "/" : (vhosts[0] ?? ""));
}

export function useVhostColumn(ignoresScope = false): Column<{ vhost: string }> | false {
  const isNeeded = useVhosts().length > 1 && (ignoresScope || !scope.value);
  return (
    isNeeded && { title: "Virtual host", cell: (row) => <Name>{row.vhost}</Name>, isFolded: true }
  );
}

/** The field "vhost" of a form. */
export function VhostField(): VNode {
  const [vhosts, likely] = [useVhosts(), useLikelyVhost()];
  if (vhosts.length <= 1) return <input type="hidden" name="vhost" value={likely} />;
  return <Select label="Virtual host" name="vhost" options={vhosts} value={likely} />;
}

export function namedKey({ vhost, name }: Named): string {
  return `${vhost}\n${name}`;
}
