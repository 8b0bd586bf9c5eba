import { Send, Trash2, Waypoints } from "lucide-preact";
import type { VNode } from "preact";
import { exchangePath } from "../../api/paths";
import { useApi } from "../../api/queries";
import { Refusal, send } from "../../api/request";
import type { Exchange } from "../../api/types";
import { go, linkTo, param } from "../../route";
import { Button } from "../../ui/Button";
import { confirm, openDialog } from "../../ui/Dialog";
import { Card, Facts, Loaded, PageHeader } from "../../ui/Layout";
import { Count, DEFAULT_EXCHANGE_TITLE, ExchangeLink, Name } from "../../ui/Text";
import { BindingsFrom, BindingsInto } from "./Bindings";
import { alternateOf, ExchangeBadges, HOW_IT_ROUTES, routingType } from "./kinds";
import { PublishDialog } from "./PublishDialog";

export function ExchangePage(): VNode {
  const named = { vhost: param("vhost"), name: param("name") };
  const url = exchangePath(named);
  const reading = useApi<Exchange>(url);
  const exchange = reading.error instanceof Refusal ? undefined : reading.data;
  const about = (
    <>
      <span>
        Exchange in <Name>{named.vhost}</Name>
      </span>
      {exchange && <ExchangeBadges exchange={exchange} />}
    </>
  );
  return (
    <>
      <PageHeader
        title={named.name || DEFAULT_EXCHANGE_TITLE}
        within={["exchanges", "Exchanges"]}
        about={about}
      >
        {exchange && <Actions exchange={exchange} />}
      </PageHeader>
      <Loaded from={reading}>
        {(exchange) => (
          <>
            <Details exchange={exchange} />
            {exchange.name && (
              <>
                <BindingsFrom source={exchange} url={`${url}/bindings/source`} />
                <BindingsInto
                  kind="exchange"
                  target={exchange}
                  url={`${url}/bindings/destination`}
                />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Details({ exchange }: { exchange: Exchange }): VNode {
  const [type, alternate] = [routingType(exchange), alternateOf(exchange)];
  const rule = exchange.name
    ? HOW_IT_ROUTES[type]
    : "A message goes to the queue that its key names.";
  return (
    <Card title="Details">
      <Facts
        facts={[
          [
            "Type",
            <>
              {type} <small class="below">{rule}</small>
            </>,
          ],
          [
            "Alternate exchange",
            alternate !== undefined && <ExchangeLink vhost={exchange.vhost} name={alternate} />,
          ],
          ["Policy", exchange.policy && <Name>{exchange.policy}</Name>],
          ["Routed to no queue", <Count value={exchange.leveret?.unroutable} tone="warn" />],
        ]}
      />
    </Card>
  );
}

function Actions({ exchange }: { exchange: Exchange }): VNode {
  const { vhost, name } = exchange;
  const isBuiltIn = name === "" || name.startsWith("amq.");
  return (
    <>
      {name && (
        <a class="button" href={linkTo("routing", { map: vhost, exchange: name })}>
          <Waypoints size={15} /> Show on the map
        </a>
      )}
      {!exchange.internal && (
        <Button icon={Send} onClick={() => openDialog(<PublishDialog exchange={exchange} />)}>
          Publish
        </Button>
      )}
      {!isBuiltIn && (
        <Button icon={Trash2} tone="danger" onClick={() => remove(exchange)}>
          Delete
        </Button>
      )}
    </>
  );
}

function remove(exchange: Exchange): void {
  confirm({
    title: `Delete “${exchange.name}”?`,
    verb: "Delete exchange",
    consequence: "Its bindings go with it, and publishing to it will fail.",
    async action() {
      await send("DELETE", exchangePath(exchange));
      go(linkTo("exchanges"));
      return "Exchange deleted.";
    },
  });
}
