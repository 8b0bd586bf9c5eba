// The messages that share a request, and how each of their callers is answered.

import { randomUUID } from "node:crypto";
import { errorOf } from "../fault.js";
import { PublishRequest, type PublishResponse } from "../gen/leveret/v1/broker.js";
import type { JobRef } from "../status.js";
import type { Frame } from "./frame.js";

export interface Enqueued extends JobRef {
  /** A job with its unique key or its idempotency key was there first, and `id` is that job's. */
  readonly duplicate: boolean;
}

export interface Entry {
  frame: Frame;
  queue: string;
  hasOwnKey: boolean;
  deadline: number;
  resolve(enqueued: Enqueued): void;
  reject(error: Error): void;
}

const MOST_MESSAGES = 1000;
const MOST_BYTES = 1 << 20;

export class Batch {
  readonly #entries: Entry[] = [];
  /** The callers of this many entries, from the first on, have had an error. */
  #failed = 0;
  #request?: Buffer;
  /** How many streams it was written to that have not said that it is not stored. */
  #doubts = 0;
  bytes = 0;

  constructor(readonly allowUnroutable: boolean) {}

  get isAbandoned(): boolean {
    return this.#failed === this.#entries.length;
  }

  get mayBeStored(): boolean {
    return this.#doubts > 0;
  }

  /** Whether it can take one more message. */
  hasRoom({ bytes, goesAlone }: Frame, allowUnroutable: boolean): boolean {
    return (
      !this.mayBeStored &&
      allowUnroutable === this.allowUnroutable &&
      this.#entries.length < MOST_MESSAGES &&
      this.bytes + bytes.length <= MOST_BYTES &&
      !goesAlone &&
      !this.#entries[0]?.frame.goesAlone
    );
  }

  add(entry: Entry): void {
    this.#entries.push(entry);
    this.bytes += entry.frame.bytes.length;
  }

  /** The request, which stays the same for as long as it may be stored. */
  send(): Buffer {
    if (!this.#request) {
      // These callers were told that their messages are not stored.
      this.#entries.splice(0, this.#failed);
      this.#failed = 0;
      const rest = PublishRequest.fromPartial({
        allowUnroutable: this.allowUnroutable,
        idempotencyKey: randomUUID(),
        independent: true,
      });
      const frames = this.#entries.map((entry) => entry.frame.bytes);
      this.#request = Buffer.concat([...frames, PublishRequest.encode(rest).finish()]);
    }
    this.#doubts++;
    return this.#request;
  }

  /** The stream that it was last written to did not store it. */
  turnedAway(): void {
    if (--this.#doubts === 0) this.#request = undefined;
  }

  answer({ ids, duplicates, refusals }: PublishResponse): void {
    for (const refusal of refusals) this.#entries[refusal.position]?.reject(errorOf(refusal));
    const repeats = new Set(duplicates);
    this.#entries.forEach(({ queue, hasOwnKey, resolve }, position) => {
      // A request that is sent again is itself a repeat, which is none of the caller's concern.
      const duplicate = hasOwnKey && repeats.has(position);
      resolve({ queue, id: ids[position] ?? "0", duplicate });
    });
  }

  /** Fails the entries whose deadline has come by `time`. */
  fail(error: () => Error, time = Infinity): void {
    for (; this.#failed < this.#entries.length; this.#failed++) {
      const entry = this.#entries[this.#failed] as Entry;
      if (entry.deadline > time) return;
      entry.reject(error());
    }
  }
}
