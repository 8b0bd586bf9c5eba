// The figures and charts that the whole server and one queue have in common.

import type { ComponentChildren, VNode } from "preact";
import type { Depths, Details, Discards, MessageStats } from "../../api/types";
import { compact, count, rate } from "../../format";
import type { Params } from "../../route";
import { Chart, type Line } from "../../ui/Chart";
import { Card, Facts } from "../../ui/Layout";
import { Count } from "../../ui/Text";

export const STATES = ["waiting", "running", "delayed", "dead"] as const;
export type State = (typeof STATES)[number];
export const STATE_TITLES = {
  waiting: "Waiting",
  running: "Running",
  delayed: "Delayed",
  dead: "Dead",
};

export function countByState(
  depths: Depths,
  more: { delayed: number; dead: number },
): Record<State, number> {
  const { messages_ready: waiting = 0, messages_unacknowledged: running = 0 } = depths;
  return { waiting, running, delayed: more.delayed, dead: more.dead };
}

export function StateTiles(props: {
  counts: Record<State, number>;
  link: (state: State) => string;
}): VNode {
  return (
    <div class="tiles">
      {STATES.map((state) => {
        const total = props.counts[state];
        return (
          <a key={state} class="card tile" href={props.link(state)} title={count(total)}>
            <span>
              <i class={`dot ${state}`} /> {STATE_TITLES[state]}
            </span>{" "}
            <b class={state === "dead" && total > 0 ? "bad" : ""}>
              {total < 1e6 ? count(total) : compact(total)}
            </b>
          </a>
        );
      })}
    </div>
  );
}

export const TEN_MINUTES = 600;

/** Asks for 120 samples of the last `seconds`. */
export function historyParams(seconds: number): Params {
  const step = seconds / 120;
  return { lengths_age: seconds, lengths_incr: step, msg_rates_age: seconds, msg_rates_incr: step };
}

function depthLine(label: string, tone: string, now = 0, details?: Details): Line {
  const samples = details?.samples?.toReversed() ?? [];
  return { label, tone, now, points: new Map(samples.map((at) => [at.timestamp, at.sample])) };
}

/** The samples are running totals, so a rate is the slope between two. */
function rateLine(label: string, tone: string, details?: Details): Line {
  const points = new Map<number, number>();
  const samples = details?.samples?.toReversed() ?? [];
  samples.forEach(({ sample, timestamp }, index) => {
    const before = samples[index - 1];
    if (!before || before.timestamp >= timestamp) return;
    points.set(
      timestamp,
      (Math.max(0, sample - before.sample) * 1000) / (timestamp - before.timestamp),
    );
  });
  return { label, tone, now: details?.rate ?? 0, points };
}

export function Charts({
  depths,
  stats,
  seconds,
}: {
  depths: Depths;
  stats?: MessageStats;
  seconds: number;
}): VNode {
  return (
    <div class="columns">
      <Chart
        title="Rates"
        spanMs={seconds * 1000}
        format={rate}
        lines={[
          rateLine("Published", "waiting", stats?.publish_details),
          rateLine("Delivered", "violet", stats?.deliver_get_details),
          rateLine("Acked", "running", stats?.ack_details),
        ]}
      />
      <Chart
        title="Depth"
        spanMs={seconds * 1000}
        format={count}
        lines={[
          depthLine("Waiting", "waiting", depths.messages_ready, depths.messages_ready_details),
          depthLine(
            "Running",
            "running",
            depths.messages_unacknowledged,
            depths.messages_unacknowledged_details,
          ),
        ]}
      />
    </div>
  );
}

export function Undelivered({
  discarded,
  unroutable,
}: {
  discarded: Discards;
  unroutable?: number;
}): VNode {
  const row = (name: string, value = 0, tone = "warn"): [string, ComponentChildren] => [
    name,
    <Count value={value} tone={tone} />,
  ];
  return (
    <Card title="Discarded and turned away">
      <div class="figures">
        <Facts
          facts={[
            ...(unroutable === undefined ? [] : [row("Routed to no queue", unroutable)]),
            row("Expired, and dropped", discarded.expired),
            row("Over a length limit, and dropped", discarded.overflowed),
            row("Rejected, and dropped", discarded.rejected),
            row("Refused by a full queue", discarded.refused),
            row("Passed on as dead letters", discarded.dead_lettered, ""),
          ]}
        />
      </div>
    </Card>
  );
}
