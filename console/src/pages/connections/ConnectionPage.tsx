import { Unplug } from "lucide-preact";
import type { VNode } from "preact";
import { useApi } from "../../api/queries";
import { path } from "../../api/request";
import type { Channel, Connection, Consumer } from "../../api/types";
import { moment } from "../../format";
import { param } from "../../route";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Card, Facts, Loaded, PageHeader } from "../../ui/Layout";
import { Table } from "../../ui/Table";
import { Count, fieldFacts, Name, None } from "../../ui/Text";
import { CloseDialog, useMayClose } from "./CloseDialog";
import { ConsumerTable } from "./ConsumerTable";

export function ConnectionPage(): VNode {
  const name = param("name");
  const reading = useApi<Connection>(path`connections/${name}`);
  const { data: connection, error } = reading;
  const mayClose = useMayClose();
  return (
    <>
      <PageHeader
        title={connection?.user_provided_name || name}
        within={["connections", "Connections"]}
      >
        {connection && !error && mayClose(connection) && (
          <Button
            icon={Unplug}
            tone="danger"
            onClick={() => openDialog(<CloseDialog connection={connection} />)}
          >
            Close
          </Button>
        )}
      </PageHeader>
      <Loaded from={reading}>
        {(connection) => (
          <>
            <Details {...connection} />
            <Consumers {...connection} />
            <Channels {...connection} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Details(connection: Connection): VNode {
  const properties = fieldFacts(connection.client_properties ?? {});
  return (
    <div class="columns">
      <Card title="Details">
        <Facts
          facts={[
            ["Address", connection.name],
            ["User", <Name>{connection.user}</Name>],
            ["Virtual host", <Name>{connection.vhost}</Name>],
            ["Protocol", `${connection.protocol}, ${connection.ssl ? "over" : "without"} TLS`],
            ["State", connection.state],
            ["Connected", moment(connection.connected_at)],
          ]}
        />
      </Card>
      {properties.length > 0 && (
        <Card title="What the client says of itself">
          <Facts facts={properties} />
        </Card>
      )}
    </div>
  );
}

function Consumers({ name, vhost }: Connection): VNode | null {
  const all = useApi<Consumer[]>(path`consumers/${vhost}`).data ?? [];
  const own = all.filter(({ channel_details }) => channel_details.connection_name === name);
  if (own.length === 0) return null;
  return (
    <Card title="Consumers">
      <ConsumerTable consumers={own} beside="queue" />
    </Card>
  );
}

function Channels({ name }: Connection): VNode | null {
  const channels = useApi<Channel[]>(path`connections/${name}/channels`).data ?? [];
  if (channels.length === 0) return null;
  return (
    <Card title="Channels">
      <Table
        rows={channels}
        rowKey={({ number }) => String(number)}
        columns={[
          { title: "Number", cell: ({ number }) => number },
          {
            title: "Mode",
            cell: (row) =>
              row.confirm ? "confirms" : row.transactional ? "transactions" : <None />,
          },
          {
            title: "Consumers",
            kind: "number",
            cell: (row) => <Count value={row.consumer_count} />,
          },
          {
            title: "Holds",
            kind: "number",
            cell: (row) => <Count value={row.messages_unacknowledged} />,
          },
          {
            title: "Prefetch",
            kind: "number",
            isMinor: true,
            cell: (row) => <Count value={row.prefetch_count} />,
          },
        ]}
      />
    </Card>
  );
}
