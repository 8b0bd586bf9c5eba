import { CalendarClock, Pause, Play, Trash2, Zap } from "lucide-preact";
import type { VNode } from "preact";
import { useLocalList } from "../api/lists";
import { scoped } from "../api/paths";
import { path, send } from "../api/request";
import type { Schedule } from "../api/types";
import { sentence } from "../format";
import { useAction } from "../ui/action";
import { IconButton } from "../ui/Button";
import { confirm } from "../ui/Dialog";
import { Empty, PageHeader } from "../ui/Layout";
import { Listing } from "../ui/Listing";
import { Badge, Count, ExchangeLink, Key, Name, QueueLink, Time } from "../ui/Text";
import { namedKey, useVhostColumn } from "../ui/vhosts";

export function SchedulesPage(): VNode {
  return (
    <>
      <PageHeader title="Schedules" />
      <Listing
        list={useLocalList<Schedule>(scoped("schedules"), (row) => [
          row.name,
          row.exchange,
          row.routing_key,
        ])}
        nouns="schedules"
        rowKey={namedKey}
        columns={[
          { title: "Name", cell: (schedule) => <Title {...schedule} /> },
          useVhostColumn(),
          {
            title: "When",
            isMinor: true,
            cell: ({ timing, time_zone }) => (
              <>
                <code>{timing}</code> <small class="below">{time_zone}</small>
              </>
            ),
          },
          { title: "Publishes to", isMinor: true, cell: (schedule) => <Target {...schedule} /> },
          {
            title: "Next run",
            kind: "number",
            cell: (row) => <Time at={row.paused ? null : row.next_at} />,
          },
          {
            title: "Last run",
            kind: "number",
            isMinor: true,
            cell: (row) => <Time at={row.last_at} />,
          },
          {
            title: "Runs",
            kind: "number",
            isMinor: true,
            cell: (row) => <Count value={row.runs} />,
          },
          { title: "Actions", kind: "control", cell: (schedule) => <Actions {...schedule} /> },
        ]}
        empty={
          <Empty icon={CalendarClock} title="No schedules yet">
            A schedule publishes a job by the clock. Make one from a program, or run{" "}
            <code>leveret schedule put nightly jobs hello --cron @daily</code>.
          </Empty>
        }
      />
    </>
  );
}

function Title({ name, paused, problem }: Schedule): VNode {
  return (
    <>
      <b>
        <Name>{name}</Name>
      </b>{" "}
      {paused && <Badge tone="warn">paused</Badge>}
      {problem && <Badge tone="bad">stuck</Badge>}
      {problem && <small class="below bad">{sentence(problem)}</small>}
    </>
  );
}

function Target({ vhost, exchange, routing_key }: Schedule): VNode {
  if (!exchange) return <QueueLink vhost={vhost} name={routing_key} />;
  return (
    <>
      <ExchangeLink vhost={vhost} name={exchange} /> <Key>{routing_key}</Key>
    </>
  );
}

function Actions({ vhost, name, paused }: Schedule): VNode {
  const { run } = useAction();
  const url = path`schedules/${vhost}/${name}`;
  const post = (verb: string, outcome: string) => async () => {
    await send("POST", `${url}/${verb}`, {});
    return outcome;
  };
  const runNow = () =>
    confirm({
      title: `Run “${name}” now?`,
      verb: "Run now",
      isDestructive: false,
      consequence: "Its job is published once more. The planned runs stay as they are.",
      action: post("run", "The job is published."),
    });
  const remove = () =>
    confirm({
      title: `Delete “${name}”?`,
      verb: "Delete schedule",
      consequence: "It never runs again. The jobs that it has published stay.",
      async action() {
        await send("DELETE", url);
        return "Schedule deleted.";
      },
    });
  return (
    <>
      <IconButton icon={Zap} label="Run now" onClick={runNow} />
      <IconButton
        icon={paused ? Play : Pause}
        label={paused ? "Resume" : "Pause"}
        onClick={() =>
          run(paused ? post("resume", "Schedule resumed.") : post("pause", "Schedule paused."))
        }
      />
      <IconButton icon={Trash2} label="Delete" onClick={remove} />
    </>
  );
}
