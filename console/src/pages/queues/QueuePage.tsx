import { Pickaxe } from "lucide-preact";
import type { VNode } from "preact";
import { queuePath } from "../../api/paths";
import { useApi } from "../../api/queries";
import { Refusal } from "../../api/request";
import type { Queue } from "../../api/types";
import { bytes, plural, roughDuration } from "../../format";
import { param } from "../../route";
import { Card, Empty, Facts, Loaded, Notice, PageHeader, Tabs } from "../../ui/Layout";
import { Count, FieldChips, Name, None, queueLink } from "../../ui/Text";
import { ConsumerTable } from "../connections/ConsumerTable";
import { BindingsInto } from "../exchanges/Bindings";
import { JobsTab } from "../jobs/JobsTab";
import {
  Charts,
  countByState,
  historyParams,
  StateTiles,
  TEN_MINUTES,
  Undelivered,
} from "../overview/Activity";
import { policiesOf } from "./changeSetting";
import { QueueBadges } from "./columns";
import { QueueActions } from "./QueueActions";
import { SettingsTab } from "./SettingsTab";

interface Props {
  queue: Queue;
}

const TABS = [
  { tab: "", text: "Summary", View: Summary },
  { tab: "jobs", text: "Jobs", View: JobsTab },
  { tab: "consumers", text: "Consumers", View: Consumers },
  { tab: "bindings", text: "Bindings", View: Bindings },
  { tab: "settings", text: "Settings", View: SettingsTab },
] as const;

export function QueuePage(): VNode {
  const named = { vhost: param("vhost"), name: param("name") };
  const reading = useApi<Queue>(queuePath(named), historyParams(TEN_MINUTES));
  const queue = reading.error instanceof Refusal ? undefined : reading.data;
  const current = TABS.find(({ tab }) => tab === param("tab")) ?? TABS[0];
  const about = (
    <>
      <span>
        Queue in <Name>{named.vhost}</Name>
      </span>
      {queue && <QueueBadges queue={queue} />}
    </>
  );
  return (
    <>
      <PageHeader title={named.name} within={["queues", "Queues"]} about={about}>
        {queue && <QueueActions queue={queue} />}
      </PageHeader>
      <Loaded from={reading}>
        {(queue) => (
          <>
            <Tabs
              label="Queue"
              tabs={TABS.map(({ tab, text }) => ({
                text,
                href: queueLink(queue, { tab }),
                isCurrent: tab === current.tab,
                total: tab === "consumers" ? queue.consumers : undefined,
              }))}
            />
            <current.View queue={queue} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Summary({ queue }: Props): VNode {
  const { leveret } = queue;
  return (
    <>
      {leveret.damaged > 0 && (
        <Notice tone="bad">
          {plural(leveret.damaged, "job")} here cannot be read from the disk. See{" "}
          <code>leveret check</code>.
        </Notice>
      )}
      <StateTiles
        counts={countByState(queue, leveret)}
        link={(state) => queueLink(queue, { tab: "jobs", state })}
      />
      <Charts depths={queue} stats={queue.message_stats} seconds={TEN_MINUTES} />
      <div class="columns">
        <Card title="Details">
          <div class="figures">
            <Facts
              facts={[
                [
                  "The oldest has waited",
                  leveret.oldest_age == null ? <None /> : roughDuration(leveret.oldest_age),
                ],
                ["Size of what waits", bytes(queue.message_bytes_ready)],
                ["Failed attempts", <Count value={leveret.failed} tone="warn" />],
                ["Policy", policiesOf(queue).join(", ") || <None />],
                ["Arguments", <FieldChips fields={queue.arguments} />],
              ]}
            />
          </div>
        </Card>
        <Undelivered discarded={leveret.discarded} />
      </div>
    </>
  );
}

function Consumers({ queue }: Props): VNode {
  const consumers = queue.consumer_details ?? [];
  return (
    <Card title="Consumers">
      {consumers.length > 0 ? (
        <ConsumerTable consumers={consumers} beside="connection" />
      ) : (
        <Empty icon={Pickaxe} title="No consumers to show">
          Subscribe from a program, or with <code>leveret work</code>. Workers that only pull are
          not listed.
        </Empty>
      )}
    </Card>
  );
}

function Bindings({ queue }: Props): VNode {
  return <BindingsInto kind="queue" target={queue} url={`${queuePath(queue)}/bindings`} />;
}
