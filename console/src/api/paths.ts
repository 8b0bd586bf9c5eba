import { scope } from "../route";
import { path } from "./request";
import type { Named } from "./types";

/** What the default exchange is called in paths and permissions. In replies its name is empty. */
export const DEFAULT_EXCHANGE = "amq.default";

export const queuePath = ({ vhost, name }: Named): string => path`queues/${vhost}/${name}`;

export function exchangePath({ vhost, name }: Named): string {
  return path`exchanges/${vhost}/${name || DEFAULT_EXCHANGE}`;
}

/** The path of a list, in the chosen virtual host or in all. */
export function scoped(list: string): string {
  return scope.value ? list + path`/${scope.value}` : list;
}
