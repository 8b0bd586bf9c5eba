// The jobs of a worker: those that wait their turn, and those that run.

import type { Job } from "./job.js";
import type { Receipt } from "./protocol.js";

/**
 * It keeps arrays, since a Map's outgrown tables would carry every finished job into V8's old
 * generation. Only a stop, which is rare, looks for a job by its receipt.
 */
export class Roster {
  readonly #waiting: Job[] = [];
  readonly #slots: (Job | undefined)[];
  readonly #free: number[];

  constructor(concurrency: number) {
    this.#slots = Array.from({ length: concurrency });
    this.#free = [...this.#slots.keys()];
  }

  get canStart(): boolean {
    return this.#waiting.length > 0 && this.#free.length > 0;
  }

  get isIdle(): boolean {
    return this.#free.length === this.#slots.length;
  }

  get running(): Job[] {
    return this.#slots.filter((job) => job !== undefined);
  }

  add(job: Job): void {
    this.#waiting.push(job);
  }

  /** If `canStart`: the next job, and the slot that it has until `finish`. */
  start(): [Job, number] {
    const [job, slot] = [this.#waiting.shift() as Job, this.#free.pop() as number];
    this.#slots[slot] = job;
    return [job, slot];
  }

  finish(slot: number): void {
    this.#slots[slot] = undefined;
    this.#free.push(slot);
  }

  findRunning(receipt: Receipt): Job | undefined {
    return this.#slots.find((job) => job?.receipt === receipt);
  }

  /** Removes a job that waits, and says whether there was one. */
  withdraw(receipt: Receipt): boolean {
    const index = this.#waiting.findIndex((job) => job.receipt === receipt);
    if (index >= 0) this.#waiting.splice(index, 1);
    return index >= 0;
  }

  withdrawAll(): Job[] {
    return this.#waiting.splice(0);
  }
}
