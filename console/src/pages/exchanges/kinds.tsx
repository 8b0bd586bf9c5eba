import type { VNode } from "preact";
import type { Exchange } from "../../api/types";
import { Badge } from "../../ui/Text";

export const DELAYED = "x-delayed-message";

export const HOW_IT_ROUTES: Record<string, string> = {
  direct: "A binding matches a message with exactly its key.",
  topic: "A binding's key is a pattern of words and dots: * is one word, and # is any number.",
  fanout: "Every binding matches, whatever its key.",
  headers: "A binding's arguments must match the headers: all of them, or any if x-match is any.",
};

export function routingType({ type, arguments: given }: Exchange): string {
  const inner = given["x-delayed-type"];
  return type === DELAYED && typeof inner === "string" ? inner : type;
}

export function alternateOf(exchange: Exchange): string | undefined {
  const name = exchange.leveret?.alternate ?? exchange.arguments["alternate-exchange"];
  return typeof name === "string" ? name : undefined;
}

export function ExchangeBadges({ exchange }: { exchange: Exchange }): VNode {
  return (
    <>
      {exchange.type === DELAYED && <Badge>delayed</Badge>}
      {!exchange.durable && <Badge>transient</Badge>}
      {exchange.auto_delete && <Badge>auto-delete</Badge>}
      {exchange.internal && <Badge>internal</Badge>}
    </>
  );
}
