import { useQuery } from "@tanstack/preact-query";
import { Waypoints } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useSettled } from "../../api/lists";
import { exchangePath } from "../../api/paths";
import { type Reading, SELDOM_MS, useApi } from "../../api/queries";
import { path, send } from "../../api/request";
import type { Binding, Exchange, Named } from "../../api/types";
import { count, plural } from "../../format";
import { amend, go, linkTo, linkWith, param } from "../../route";
import { Input, Select } from "../../ui/Form";
import { Empty, Loaded, PageHeader } from "../../ui/Layout";
import { type Pair, Pairs, parsePairs, toFields } from "../../ui/Pairs";
import { QueueLink } from "../../ui/Text";
import { useLikelyVhost, useVhosts } from "../../ui/vhosts";
import { buildGraph, downstream, nodeId, widestExchange } from "./graph";
import { RoutingMap } from "./RoutingMap";

const MOST_NAMED = 20;

export function RoutingPage(): VNode {
  const likely = useLikelyVhost();
  const vhost = param("map") || likely;
  return (
    <>
      <PageHeader
        title="Routing"
        about="Type a key to see which queues it would reach. Nothing is published."
      />
      {vhost && <Routing key={vhost} vhost={vhost} />}
    </>
  );
}

/** Asks the server where a message would go. */
function useRoute(exchange: Named, key: string, headers: string): Reading<{ queues: string[] }> {
  const url = `${exchangePath(exchange)}/route`;
  const { data, error } = useQuery<{ queues: string[] }>({
    queryKey: ["api", url, key, headers],
    queryFn: () => send("POST", url, { routing_key: key, headers: toFields(parsePairs(headers)) }),
    enabled: exchange.name !== "",
    refetchInterval: SELDOM_MS,
    placeholderData: (last, query) => (query?.queryKey[1] === url ? last : undefined),
  });
  return { data, error };
}

function Routing({ vhost }: { vhost: string }): VNode {
  const vhosts = useVhosts();
  const name = param("exchange");
  const exchanges = useApi<Exchange[]>(path`exchanges/${vhost}`, {}, SELDOM_MS);
  const bindings = useApi<Binding[]>(path`bindings/${vhost}`, {}, SELDOM_MS);
  const route = useRoute({ vhost, name }, useSettled(param("key")), useSettled(param("headers")));
  const graph = useMemo(() => {
    const whole = exchanges.data && bindings.data && buildGraph(exchanges.data, bindings.data);
    return whole && name ? downstream(whole, nodeId("exchange", name)) : whole;
  }, [exchanges.data, bindings.data, name]);
  const names = exchanges.data?.map((exchange) => exchange.name).filter(Boolean) ?? [];
  const setHeaders = (pairs: Pair[]) =>
    amend({ headers: pairs.length > 0 ? JSON.stringify(pairs) : undefined });
  // A key alone is tried on the exchange with most routes, so that typing is enough to start.
  const likely = graph && widestExchange(graph);
  const isTried =
    name !== "" &&
    (param("key") !== "" || param("headers") !== "" || Boolean(route.data?.queues.length));

  return (
    <section class="card">
      <div class="trial">
        {vhosts.length > 1 && (
          <Select
            label="Virtual host"
            options={vhosts}
            value={vhost}
            onChoose={(map) => go(linkTo("routing", { map }))}
          />
        )}
        <Select
          label="Exchange"
          options={[["", "All exchanges"], ...names]}
          value={name}
          onChoose={(exchange) => go(linkWith({ exchange }))}
        />
        <Input
          label="Routing key"
          type="search"
          placeholder="order.eu.paid"
          spellcheck={false}
          value={param("key")}
          onInput={(event) => amend({ key: event.currentTarget.value, exchange: name || likely })}
        />
        <Pairs
          legend="Headers"
          noun="header"
          pairs={parsePairs(param("headers"))}
          onChange={setHeaders}
        />
      </div>
      <div class="verdict" role="status">
        {route.error ? (
          <span class="bad">{route.error.message}</span>
        ) : (
          isTried && route.data && <Verdict vhost={vhost} queues={route.data.queues} />
        )}
      </div>
      <Loaded from={{ data: graph, error: exchanges.error ?? bindings.error }}>
        {(graph) =>
          graph.edges.length > 0 ? (
            <RoutingMap
              vhost={vhost}
              graph={graph}
              trial={isTried && route.data ? { exchange: name, ...route.data } : undefined}
            />
          ) : (
            <Empty icon={Waypoints} title="Nothing is bound yet">
              Bind a queue to one of the <a href={linkTo("exchanges")}>exchanges</a>, and it appears
              here. A message can always be sent straight to a queue by its name.
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}

function Verdict({ vhost, queues }: { vhost: string; queues: string[] }): VNode {
  if (queues.length === 0) return <b class="warn">Reaches no queue</b>;
  return (
    <>
      <b>Reaches {plural(queues.length, "queue")}</b>
      {queues
        .toSorted()
        .slice(0, MOST_NAMED)
        .map((name) => (
          <QueueLink key={name} vhost={vhost} name={name} />
        ))}
      {queues.length > MOST_NAMED && <span>and {count(queues.length - MOST_NAMED)} more</span>}
    </>
  );
}
