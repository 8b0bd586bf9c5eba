import type { VNode } from "preact";
import type { Consumer } from "../../api/types";
import { count } from "../../format";
import { type Column, Table } from "../../ui/Table";
import { Badge, ConnectionLink, Count, Name, None, QueueLink } from "../../ui/Text";

const BESIDE: Record<"queue" | "connection", Column<Consumer>> = {
  queue: { title: "Queue", cell: ({ queue }) => <QueueLink {...queue} /> },
  connection: {
    title: "Connection",
    cell: ({ channel_details: { connection_name: name, user } }) =>
      name ? (
        <>
          <ConnectionLink name={name} /> <small class="below">{user}</small>
        </>
      ) : (
        <None />
      ),
  },
};

export function ConsumerTable({
  consumers,
  beside,
}: {
  consumers: Consumer[];
  beside: keyof typeof BESIDE;
}): VNode {
  return (
    <Table
      rows={consumers}
      rowKey={(consumer) => JSON.stringify([consumer.channel_details, consumer.consumer_tag])}
      columns={[
        { title: "Tag", cell: (consumer) => <Tag {...consumer} /> },
        BESIDE[beside],
        { title: "Holds", kind: "number", cell: ({ leveret }) => <Count value={leveret?.held} /> },
        {
          title: "Prefetch",
          kind: "number",
          isMinor: true,
          cell: ({ prefetch_count: most }) => (most ? count(most) : <None />),
        },
      ]}
    />
  );
}

function Tag({ consumer_tag, active, exclusive, ack_required }: Consumer): VNode {
  return (
    <>
      <Name>{consumer_tag}</Name> {!active && <Badge>standing by</Badge>}
      {exclusive && <Badge>exclusive</Badge>}
      {!ack_required && <Badge tone="warn">no acks</Badge>}
    </>
  );
}
