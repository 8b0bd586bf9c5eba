import type { VNode } from "preact";
import type { Queue } from "../../api/types";
import type { Column } from "../../ui/Table";
import { Badge, Count, PerSecond, QueueLink, queueLink } from "../../ui/Text";
import { useVhostColumn } from "../../ui/vhosts";
import { countByState, STATE_TITLES, STATES } from "../overview/Activity";

export const FIELDS_OF_STATES = {
  waiting: "messages_ready",
  running: "messages_unacknowledged",
  delayed: "leveret.delayed",
  dead: "leveret.dead",
};

export const LIST_FIELDS = [
  "name,vhost,durable,auto_delete,exclusive,consumers,message_stats,leveret.paused",
  ...Object.values(FIELDS_OF_STATES),
].join();

/** Whatever sets a queue apart from an ordinary one. */
export function QueueBadges({ queue }: { queue: Queue }): VNode {
  return (
    <>
      {queue.leveret.paused && <Badge tone="warn">paused</Badge>}
      {!queue.durable && <Badge>transient</Badge>}
      {queue.exclusive && <Badge>exclusive</Badge>}
      {queue.auto_delete && <Badge>auto-delete</Badge>}
    </>
  );
}

const STATE_COLUMNS = STATES.map((state): Column<Queue> => ({
  title: STATE_TITLES[state],
  kind: "number",
  sort: FIELDS_OF_STATES[state],
  isMinor: state === "delayed" || state === "running",
  cell(queue) {
    const total = countByState(queue, queue.leveret)[state];
    const figure = <Count value={total} tone={state === "dead" ? "bad" : ""} />;
    return total > 0 ? <a href={queueLink(queue, { tab: "jobs", state })}>{figure}</a> : figure;
  },
}));

function rateColumn(
  title: string,
  field: "publish_details" | "deliver_get_details",
): Column<Queue> {
  return {
    title,
    kind: "number",
    isMinor: true,
    sort: `message_stats.${field}.rate`,
    cell: (queue) => <PerSecond value={queue.message_stats?.[field]?.rate} />,
  };
}

export function useQueueColumns(ignoresScope = false): (Column<Queue> | false)[] {
  return [
    {
      title: "Name",
      sort: "name",
      cell: (queue) => (
        <>
          <QueueLink {...queue} /> <QueueBadges queue={queue} />
        </>
      ),
    },
    useVhostColumn(ignoresScope),
    ...STATE_COLUMNS,
    {
      title: "Consumers",
      kind: "number",
      sort: "consumers",
      isMinor: true,
      cell: (queue) => <Count value={queue.consumers} />,
    },
    rateColumn("In", "publish_details"),
    rateColumn("Out", "deliver_get_details"),
  ];
}
