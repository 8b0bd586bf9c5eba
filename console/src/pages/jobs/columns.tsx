import type { VNode } from "preact";
import type { Job, Progress } from "../../api/types";
import { bytes, count } from "../../format";
import { linkWith } from "../../route";
import type { Column } from "../../ui/Table";
import { Count, None, Time } from "../../ui/Text";
import type { State } from "../overview/Activity";

export function ProgressBar({ done, total, text }: Progress): VNode {
  return (
    <span class="progress">
      {total > 0 && <progress aria-label="Progress" value={done} max={total} />}
      <span>{total > 0 ? `${count(done)} of ${count(total)}` : count(done)}</span>{" "}
      <small class="clipped">{text}</small>
    </span>
  );
}

function preview({ message }: Job): VNode {
  if (!message) return <None />;
  if (message.payload_bytes === 0) return <None>(empty)</None>;
  if (message.payload_encoding === "base64")
    return <None>{`binary, ${bytes(message.payload_bytes)}`}</None>;
  return <code class="clipped">{message.payload}</code>;
}

function lastError({ errors }: Job): VNode {
  const last = errors.at(-1);
  return last ? <span class="clipped bad">{last.reason.split("\n", 1)[0]}</span> : <None />;
}

function timeColumn(title: string, at: (job: Job) => number | null | undefined): Column<Job> {
  return { title, kind: "number", isMinor: true, cell: (job) => <Time at={at(job)} /> };
}

const LAST_ERROR: Column<Job> = {
  title: "Last error",
  kind: "wide",
  isMinor: true,
  cell: lastError,
};
const PROGRESS: Column<Job> = {
  title: "Progress",
  kind: "wide",
  isMinor: true,
  cell: ({ progress }) => (progress ? <ProgressBar {...progress} /> : <None />),
};
const ATTEMPTS: Column<Job> = {
  title: "Attempts",
  kind: "number",
  isMinor: true,
  cell: (job) => <Count value={job.attempts} />,
};

const BY_STATE: Record<State, Column<Job>[]> = {
  waiting: [ATTEMPTS, timeColumn("Published", (job) => job.message?.published_at)],
  running: [PROGRESS, ATTEMPTS, timeColumn("Started", (job) => job.started_at)],
  delayed: [LAST_ERROR, ATTEMPTS, timeColumn("Due", (job) => job.due_at)],
  dead: [
    LAST_ERROR,
    ATTEMPTS,
    timeColumn("Died", (job) => job.finished_at ?? job.errors.at(-1)?.at),
  ],
};

export function jobColumns(state: State): Column<Job>[] {
  return [
    {
      title: "Id",
      cell: ({ id }) => (
        <a class="id" href={linkWith({ job: id })}>
          {id}
        </a>
      ),
    },
    { title: "Body", kind: "wide", cell: preview },
    ...BY_STATE[state],
  ];
}
