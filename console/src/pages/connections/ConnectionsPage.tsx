import { Lock, Plug, Unplug } from "lucide-preact";
import type { VNode } from "preact";
import { useWidelySearchedList } from "../../api/lists";
import { path } from "../../api/request";
import type { Connection } from "../../api/types";
import { scope } from "../../route";
import { IconButton } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { Badge, ConnectionLink, Count, Name, Time } from "../../ui/Text";
import { useVhostColumn } from "../../ui/vhosts";
import { CloseDialog, useMayClose } from "./CloseDialog";

const columns = "name,user_provided_name,user,vhost,protocol,ssl,channels,connected_at,state";

function words({ name, user_provided_name, user, protocol }: Connection): string[] {
  return [name, user_provided_name ?? "", user, protocol];
}

export function ConnectionsPage(): VNode {
  const url = scope.value ? path`vhosts/${scope.value}/connections` : "connections";
  const mayClose = useMayClose();
  return (
    <>
      <PageHeader title="Connections" />
      <Listing
        list={useWidelySearchedList(url, { columns }, words)}
        nouns="connections"

        rowKey={({ name }) => name}
        columns={[
          { title: "Client", sort: "name", cell: (connection) => <Client {...connection} /> },
          { title: "User", sort: "user", cell: ({ user }) => <Name>{user}</Name> },
          useVhostColumn(),
          {
            title: "Protocol",
            sort: "protocol",
            isMinor: true,
            cell: ({ protocol, ssl }) => (
              <>
                {protocol} {ssl && <Lock size={12} role="img" aria-label="over TLS" />}
              </>
            ),
          },
          {
            title: "Channels",
            kind: "number",
            sort: "channels",
            isMinor: true,
            cell: (row) => <Count value={row.channels} />,
          },
          {
            title: "Connected",
            kind: "number",
            sort: "connected_at",
            isMinor: true,
            cell: (row) => <Time at={row.connected_at} />,
          },
          {
            title: "Actions",
            kind: "control",
            cell: (row) =>
              mayClose(row) && (
                <IconButton
                  icon={Unplug}
                  label="Close"
                  onClick={() => openDialog(<CloseDialog connection={row} />)}
                />
              ),
          },
        ]}
        empty={
          <Empty icon={Plug} title="No connections">
            Programs appear here while they are connected, over gRPC or AMQP.
          </Empty>
        }
      />
    </>
  );
}

function Client({ name, user_provided_name, state }: Connection): VNode {
  return (
    <>
      <ConnectionLink name={name} text={user_provided_name} />{" "}
      {state !== "running" && <Badge tone="warn">{state}</Badge>}
      {user_provided_name && <small class="below">{name}</small>}
    </>
  );
}
