import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { exchangePath } from "../../api/paths";
import { send } from "../../api/request";
import type { Named } from "../../api/types";
import { FormDialog } from "../../ui/Dialog";
import { Checkbox, Field, Input, type Values } from "../../ui/Form";
import { type Pair, Pairs, type PairType, toFields } from "../../ui/Pairs";

const PERSISTENT = 2;
const PROPERTIES: Record<string, PairType> = {
  content_type: "text",
  content_encoding: "text",
  priority: "number",
  correlation_id: "text",
  reply_to: "text",
  expiration: "text",
  message_id: "text",
  timestamp: "number",
  type: "text",
  app_id: "text",
};

/** With `queue`, the message goes straight there, and needs no key. */
export function PublishDialog({ exchange, queue }: { exchange: Named; queue?: string }): VNode {
  const [headers, setHeaders] = useState<Pair[]>([]);
  const [properties, setProperties] = useState<Pair[]>([]);

  async function publish(values: Values): Promise<string> {
    const { routed } = await send<{ routed: boolean }>(
      "POST",
      `${exchangePath(exchange)}/publish`,
      {
        routing_key: queue ?? values("key"),
        payload: values("body"),
        payload_encoding: values("base64") ? "base64" : "string",
        properties: {
          delivery_mode: PERSISTENT,
          ...toFields(properties),
          headers: toFields(headers),
        },
      },
    );
    if (!routed) throw new Error("No queue takes this message, so it was not stored.");
    return "Message published.";
  }

  return (
    <FormDialog
      title={`Publish to “${queue ?? (exchange.name || "the default exchange")}”`}
      verb="Publish"
      action={publish}
    >
      {queue === undefined && <Input label="Routing key" name="key" />}
      <Field label="Body">{(ties) => <textarea {...ties} name="body" rows={6} />}</Field>
      <Checkbox label="Decode it from base64" name="base64" />
      <Pairs legend="Headers" noun="header" pairs={headers} onChange={setHeaders} />
      <Pairs
        legend="Properties"
        noun="property"
        pairs={properties}
        onChange={setProperties}
        known={PROPERTIES}
      />
    </FormDialog>
  );
}
