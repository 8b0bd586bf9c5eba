// Addresses from RabbitMQ's console, such as #/queues/%2F/mail, which people have saved.

import { DEFAULT_EXCHANGE } from "./api/paths";
import { linkTo } from "./route";

function translate(list: string, first: string, second = ""): string {
  switch (list) {
    case "queues":
      return linkTo("queue", { vhost: first, name: second });
    case "exchanges":
      return linkTo("exchange", { vhost: first, name: second === DEFAULT_EXCHANGE ? "" : second });
    case "connections":
      return linkTo("connection", { name: first });
    case "policies":
      return linkTo(list, { in: first, search: second });
    default:
      return linkTo(list, { search: first });
  }
}

/** Where such a page is here, or undefined if it is not one. */
export function fromRabbitMq(page: string): string | undefined {
  try {
    const [list = "", first, second] = page.split("/").map(decodeURIComponent);
    return first ? translate(list, first, second) : undefined;
  } catch {
    return undefined;
  }
}
