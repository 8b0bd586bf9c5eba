// The errors that the library throws, and the two that a handler throws to steer its retries.

import type { JobStatus } from "./status.js";

/** Every error of the library. One of no narrower class is a refusal such as `DISK_FULL`. */
export class LeveretError extends Error {
  /** The server's stable reason, such as `"QUEUE_NOT_FOUND"`. Empty if it gave none. */
  readonly reason: string;

  constructor(message: string, options: { reason?: string; cause?: unknown } = {}) {
    super(message, options);
    this.name = new.target.name;
    this.reason = options.reason ?? "";
  }
}

/** The queue, exchange, job or virtual host is not there, or no queue takes the message. */
export class NotFoundError extends LeveretError {}
/** The queue is at its length limit. */
export class QueueFullError extends LeveretError {}
/** An argument is malformed, or over a limit. */
export class InvalidError extends LeveretError {}
/** The call does not fit what exists, such as a queue that was declared otherwise. */
export class ConflictError extends LeveretError {}
/** The server did not accept the login. */
export class UnauthenticatedError extends LeveretError {}
/** The user lacks a right. */
export class DeniedError extends LeveretError {}
/** The server could not be reached in time. A message that fails so was not stored. */
export class UnavailableError extends LeveretError {}
/** The message may or may not have been stored, or the request served. */
export class OutcomeUnknownError extends LeveretError {}
/** The answer did not come in time. */
export class TimeoutError extends LeveretError {}
/** The client has been closed. */
export class ClosedError extends LeveretError {}

/** The job that was waited for did not complete. */
export class JobFailedError extends LeveretError {
  constructor(readonly job: JobStatus) {
    const last = job.errors.at(-1);
    super(`job ${job.id} is ${job.state}${last ? `: ${last.reason}` : ""}`);
  }
}

const STOPS = {
  cancelled: "the job was cancelled",
  timed_out: "the job ran past its time limit",
  lease_lost: "the worker no longer holds the job",
  shutdown: "the worker is shutting down",
};

export type StopReason = keyof typeof STOPS;

/** The `reason` of a job's aborted signal. */
export class JobStoppedError extends LeveretError {
  constructor(readonly why: StopReason) {
    super(STOPS[why]);
  }
}

/** Thrown by a handler: fails the job for good. */
export class NoRetryError extends Error {
  override name = "NoRetryError";
}

/** Thrown by a handler: fails this attempt, and has the next one wait `delay` milliseconds. */
export class RetryAfterError extends Error {
  override name = "RetryAfterError";

  constructor(
    readonly delay: number,
    message = `retrying in ${delay} ms`,
    options?: ErrorOptions,
  ) {
    super(message, options);
    if (!(Number.isFinite(delay) && delay >= 0)) {
      throw new InvalidError(`a delay must be 0 or more milliseconds, not ${delay}`);
    }
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
