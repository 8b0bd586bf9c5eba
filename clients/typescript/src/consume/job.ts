// What a handler is given, and what its return or its throw means.

import { inspect } from "node:util";
import {
  InvalidError,
  JobStoppedError,
  messageOf,
  NoRetryError,
  RetryAfterError,
  type StopReason,
} from "../errors.js";
import type { Delivery } from "../gen/leveret/v1/broker.js";
import * as api from "../gen/leveret/v1/message.js";
import { contentOf, Message } from "../message.js";
import type { JobRef } from "../status.js";
import { toDate, toDuration } from "../time.js";
import type { Link } from "./link.js";
import { type Action, RECEIPT_ENCODING, type Receipt } from "./protocol.js";

const RESULT_BYTES = 64 << 10;
/** The server keeps no more of a reason or a report, and a far longer one would break the stream. */
const NOTE_LENGTH = 2 << 10;
/** The server takes no longer wait: 100 years. */
const LONGEST_DELAY = 100 * 365 * 24 * 60 * 60 * 1000;

/** One delivery of a job. */
export class Job extends Message implements JobRef {
  readonly id: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** False only if the job has certainly never been delivered before. */
  readonly redelivered: boolean;
  readonly group: string;
  readonly #delivery: Delivery;
  readonly #receipt: Receipt;
  readonly #link: Link;
  /** Made on demand, since it costs more than all the rest of a job. */
  #controller?: AbortController;
  #stopped?: StopReason;

  /** @internal */
  constructor(
    readonly queue: string,
    delivery: Delivery,
    link: Link,
  ) {
    super(delivery.message ?? api.Message.create());
    this.id = delivery.id;
    this.attempt = delivery.attempt;
    this.redelivered = delivery.redelivered;
    this.group = delivery.message?.job?.group ?? "";
    this.#delivery = delivery;
    this.#receipt = delivery.receipt.toString(RECEIPT_ENCODING);
    this.#link = link;
  }

  /** When the server took the job. */
  get publishedAt(): Date | undefined {
    return toDate(this.#delivery.publishedAt);
  }

  /**
   * Fires when the handler should stop, with a `JobStoppedError`. Reading it looks for news from the
   * server, so a loop that never yields can call `job.signal.throwIfAborted()`.
   */
  get signal(): AbortSignal {
    this.#link.poll();
    this.#controller ??= new AbortController();
    this.#abort();
    return this.#controller.signal;
  }

  /** Reports how far the job has got, even from a handler that never yields. A total of 0 is unknown. */
  progress(done: number, total = 0, text = ""): void {
    if (![done, total].every((count) => count >= 0 && count <= Number.MAX_SAFE_INTEGER)) {
      throw new InvalidError(`progress must be counted from 0 up, not as ${done} of ${total}`);
    }
    const progress = {
      done: String(Math.floor(done)),
      total: String(Math.floor(total)),
      text: String(text).slice(0, NOTE_LENGTH),
    };
    this.#link.send({ kind: "settle", acks: [], others: [[this.#receipt, { progress }]] });
  }

  /** @internal */
  get receipt(): Receipt {
    return this.#receipt;
  }

  /** @internal The queue that awaits a reply. This spares most jobs the making of `properties`. */
  get replyTo(): string | undefined {
    return this.#delivery.message?.properties?.replyTo;
  }

  /** @internal Whether it has a place in the prefetch, until this worker settles it. */
  get isHeld(): boolean {
    return this.canComplete || this.#stopped === "timed_out";
  }

  /** @internal Whether what its handler returns still counts. */
  get canComplete(): boolean {
    return this.#stopped === undefined || this.#stopped === "cancelled";
  }

  /** @internal */
  stop(why: StopReason): void {
    if (this.isHeld) this.#stopped = why;
    this.#abort();
  }

  #abort(): void {
    if (this.#stopped && this.#controller?.signal.aborted === false) {
      this.#controller.abort(new JobStoppedError(this.#stopped));
    }
  }
}

/** A reply may be larger than a result can be. It is then only not kept. */
export function ackWith(value: unknown, isReply: boolean): Action | undefined {
  let content: Uint8Array | string;
  try {
    content = contentOf(value);
  } catch (error) {
    throw new NoRetryError(`the handler's result cannot be sent: ${messageOf(error)}`);
  }
  const size = Buffer.byteLength(content);
  if (size > RESULT_BYTES) {
    if (isReply) return undefined;
    throw new NoRetryError(`the result has ${size} bytes, over the limit of 64 KiB`);
  }
  // A small Buffer is a view of a pool, all of which would be copied to the other thread.
  return { ack: { result: new Uint8Array(Buffer.from(content)) as Buffer } };
}

export function failWith(error: unknown): Action {
  const reason = describe(error).slice(0, NOTE_LENGTH);
  if (error instanceof NoRetryError) return { fail: { reason, noRetry: true } };
  const delay = error instanceof RetryAfterError ? Math.min(error.delay, LONGEST_DELAY) : undefined;
  return { fail: { reason, retryAfter: toDuration("delay", delay) } };
}

/** An error with its stack and its causes. JavaScript can throw any other value too. */
function describe(error: unknown): string {
  if (typeof error === "string") return error;
  const shown = inspect(error);
  // A stack keeps the message that its error was made with.
  const hasChanged = error instanceof Error && !shown.includes(error.message);
  return hasChanged ? `${error.message}\n${shown}` : shown;
}
