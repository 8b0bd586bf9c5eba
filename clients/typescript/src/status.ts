// A job as the server describes it.

import { InvalidError } from "./errors.js";
import * as api from "./gen/leveret/v1/jobs.js";
import { Message, Payload } from "./message.js";
import { toDate } from "./time.js";

/** Names a job. Ids are 64-bit numbers, so they are kept as decimal strings. */
export interface JobRef {
  readonly queue: string;
  readonly id: string;
}

type Names<Enum> = Lowercase<Exclude<keyof Enum & string, "UNSPECIFIED" | "UNRECOGNIZED">>;

export type JobState = Names<typeof api.JobState>;
export type JobEnding = Names<typeof api.JobEnding>;

export interface JobStatus extends JobRef {
  state: JobState;
  /** Why it will not run again. */
  ending?: JobEnding;
  /** How many it has used, with the one that is running. */
  attempts: number;
  /** The last 20, oldest first. */
  errors: { attempt: number; at?: Date; reason: string }[];
  progress?: { done: number; total: number; text: string };
  result: Payload;
  /** Unset once it has left its queue. Its body is cut to 1 MiB. */
  message?: Message;
  /** The length of the whole body. */
  bodyBytes: number;
  publishedAt?: Date;
  dueAt?: Date;
  startedAt?: Date;
  finishedAt?: Date;
  /** It has been cancelled, and is still running. */
  cancelling: boolean;
}

export function checkRef({ queue, id }: JobRef): JobRef {
  if (/^\d{1,20}$/.test(id) && BigInt(id) < 2n ** 64n) return { queue, id };
  throw new InvalidError(`${JSON.stringify(id)} is not a job's id`);
}

export function stateOf(state: api.JobState): JobState {
  return (api.JobState[state] ?? "unknown").toLowerCase() as JobState;
}

export function statusOf(queue: string, job = api.Job.create()): JobStatus {
  const { progress } = job;
  return {
    ...job,
    queue,
    state: stateOf(job.state),
    ending: job.ending ? (api.JobEnding[job.ending]?.toLowerCase() as JobEnding) : undefined,
    errors: job.errors.map((error) => ({ ...error, at: toDate(error.at) })),
    progress: progress && {
      ...progress,
      done: Number(progress.done),
      total: Number(progress.total),
    },
    result: new Payload(job.result),
    message: job.message && new Message(job.message),
    publishedAt: toDate(job.publishedAt),
    dueAt: toDate(job.dueAt),
    startedAt: toDate(job.startedAt),
    finishedAt: toDate(job.finishedAt),
  };
}
