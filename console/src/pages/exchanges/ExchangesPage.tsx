import { Plus, Split } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useServerList } from "../../api/lists";
import { exchangePath, scoped } from "../../api/paths";
import { declare } from "../../api/request";
import type { Exchange } from "../../api/types";
import { go } from "../../route";
import { Button } from "../../ui/Button";
import { FormDialog, openDialog } from "../../ui/Dialog";
import { Checkbox, Input, Select, type Values } from "../../ui/Form";
import { Empty, PageHeader } from "../../ui/Layout";
import { Listing } from "../../ui/Listing";
import { Count, ExchangeLink, exchangeLink } from "../../ui/Text";
import { namedKey, useVhostColumn, VhostField } from "../../ui/vhosts";
import { DELAYED, ExchangeBadges, HOW_IT_ROUTES, routingType } from "./kinds";

export function ExchangesPage(): VNode {
  return (
    <>
      <PageHeader title="Exchanges">
        <Button tone="primary" icon={Plus} onClick={() => openDialog(<NewExchange />)}>
          New exchange
        </Button>
      </PageHeader>
      <Listing
        list={useServerList<Exchange>(scoped("exchanges"))}
        nouns="exchanges"
        takesRegex
        rowKey={namedKey}
        columns={[
          {
            title: "Name",
            sort: "name",
            cell: (exchange) => (
              <>
                <ExchangeLink {...exchange} /> <ExchangeBadges exchange={exchange} />
              </>
            ),
          },
          useVhostColumn(),
          { title: "Type", sort: "type", cell: routingType },
          {
            title: "Unroutable",
            kind: "number",
            sort: "leveret.unroutable",
            cell: (exchange) => <Count value={exchange.leveret?.unroutable} tone="warn" />,
          },
        ]}
        empty={
          <Empty icon={Split} title="No exchanges to show">
            An exchange passes each message on to the queues that are bound to it.
          </Empty>
        }
      />
    </>
  );
}

async function create(values: Values): Promise<string> {
  const exchange = { vhost: values("vhost"), name: values("name") };
  const isNew = await declare(exchangePath(exchange), {
    type: values("delays") ? DELAYED : values("type"),
    durable: Boolean(values("durable")),
    auto_delete: Boolean(values("auto_delete")),
    internal: Boolean(values("internal")),
    arguments: {
      "alternate-exchange": values("alternate") || undefined,
      "x-delayed-type": values("delays") ? values("type") : undefined,
    },
  });
  if (!isNew) throw new Error("There is already an exchange with this name.");
  go(exchangeLink(exchange));
  return "Exchange created.";
}

function NewExchange(): VNode {
  const [type, setType] = useState("topic");
  return (
    <FormDialog title="New exchange" verb="Create exchange" action={create}>
      <Input label="Name" name="name" required />
      <VhostField />
      <Select
        label="Type"
        name="type"
        hint={HOW_IT_ROUTES[type]}
        options={Object.keys(HOW_IT_ROUTES)}
        value={type}
        onChoose={setType}
      />
      <Input
        label="Alternate exchange"
        name="alternate"
        hint="Optional. It takes the messages that match no binding."
      />
      <Checkbox label="Durable" name="durable" defaultChecked hint="It survives a restart." />
      <Checkbox label="Auto-delete" name="auto_delete" hint="It goes when its last binding does." />
      <Checkbox
        label="Internal"
        name="internal"
        hint="It takes messages only from other exchanges."
      />
      <Checkbox
        label="Delayed"
        name="delays"
        hint="A message waits for the milliseconds in its x-delay header."
      />
    </FormDialog>
  );
}
