import { Layers } from "lucide-preact";
import type { VNode } from "preact";
import { useApi } from "../../api/queries";
import type { Overview, Page, Queue, ServerUse } from "../../api/types";
import { bytes, count, plural, roughDuration } from "../../format";
import { linkTo, linkWith, param, scope } from "../../route";
import { Card, Empty, Facts, Loaded, PageHeader, Tabs } from "../../ui/Layout";
import { Table } from "../../ui/Table";
import { None } from "../../ui/Text";
import { namedKey } from "../../ui/vhosts";
import { FIELDS_OF_STATES, LIST_FIELDS, useQueueColumns } from "../queues/columns";
import {
  Charts,
  countByState,
  historyParams,
  StateTiles,
  TEN_MINUTES,
  Undelivered,
} from "./Activity";

export function OverviewPage(): VNode {
  const isHour = param("span") === "hour";
  const seconds = isHour ? 3600 : TEN_MINUTES;
  const overview = useApi<Overview>("overview", historyParams(seconds));
  return (
    <>
      <PageHeader title="Overview" about={overview.data && <Totals {...overview.data} />}>
        <Tabs
          label="Time span"
          kind="segments"
          tabs={[
            { text: "10 minutes", href: linkWith({ span: undefined }), isCurrent: !isHour },
            { text: "1 hour", href: linkWith({ span: "hour" }), isCurrent: isHour },
          ]}
        />
      </PageHeader>
      <Loaded from={overview}>
        {(data) => (
          <>
            <StateTiles
              counts={countByState(data.queue_totals, data.leveret)}
              link={(state) =>
                linkTo("queues", { in: undefined, sort: `-${FIELDS_OF_STATES[state]}` })
              }
            />
            <Charts depths={data.queue_totals} stats={data.message_stats} seconds={seconds} />
            <DeepestQueues />
            <div class="columns">
              <Server overview={data} use={data.leveret.server} />
              <Undelivered {...data.leveret} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Totals({ object_totals: totals }: Overview): VNode {
  return (
    <>
      <a href={linkTo("queues", { in: undefined })}>{plural(totals.queues, "queue")}</a>
      <a href={linkTo("exchanges", { in: undefined })}>{plural(totals.exchanges, "exchange")}</a>
      <a href={linkTo("connections", { in: undefined })}>
        {plural(totals.connections, "connection")}
      </a>
      <span>{plural(totals.consumers, "consumer")}</span>
      {scope.value && <span>in all your virtual hosts</span>}
    </>
  );
}

function DeepestQueues(): VNode {
  const columns = useQueueColumns(true).map((column) => column && { ...column, sort: undefined });
  const order = { sort: "messages", sort_reverse: "true" };
  const queues = useApi<Page<Queue>>("queues", {
    page: 1,
    page_size: 5,
    ...order,
    columns: LIST_FIELDS,
  });
  return (
    <Card title="Deepest queues" actions={<a href={linkTo("queues")}>All queues</a>}>
      <Loaded from={queues}>
        {({ items }) =>
          items.length > 0 ? (
            <Table rows={items} columns={columns} rowKey={namedKey} />
          ) : (
            <Empty icon={Layers} title="No queues yet">
              Make one under <a href={linkTo("queues")}>Queues</a>, or run{" "}
              <code>leveret queue declare jobs</code>.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function syncTime({ sync }: ServerUse): VNode | string {
  if (sync?.p50 == null || sync.p99 == null) return <None>no sync in the last minute</None>;
  return `${sync.p50.toFixed(2)} ms median, ${sync.p99.toFixed(2)} ms p99`;
}

function Server({ overview, use }: { overview: Overview; use: ServerUse | null }): VNode {
  const { leveret, listeners = [], object_totals: totals } = overview;
  const ports = listeners.map(({ protocol, port }) => `${protocol} ${port}`);
  return (
    <Card
      title="Server"
      actions={
        <small>
          Leveret {overview.product_version}, up for {roughDuration(leveret.uptime)}
        </small>
      }
    >
      <div class="figures">
        <Facts
          facts={[
            [
              "Alarms",
              leveret.alarms.length > 0 ? (
                <b class="bad">{leveret.alarms.length}</b>
              ) : (
                <span class="good">None</span>
              ),
            ],
            [
              "Disk",
              use && `${bytes(use.disk_used_bytes)} used, room for ${bytes(use.disk_room_bytes)}`,
            ],
            ["Memory", use && bytes(use.memory_bytes)],
            ["Sync time", use && syncTime(use)],
            [
              "Connections",
              use && `${count(totals.connections)} of ${count(use.connection_limit)}`,
            ],
            ["Ports", ports.length > 0 && ports.join(", ")],
          ]}
        />
      </div>
    </Card>
  );
}
