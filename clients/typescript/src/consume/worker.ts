// Runs a handler on the deliveries of one subscription, on the program's own thread.

import { inspect } from "node:util";
import { InvalidError, type LeveretError, RetryAfterError, type StopReason } from "../errors.js";
import { errorOf } from "../fault.js";
import type { Subscribe } from "../gen/leveret/v1/broker.js";
import { checkSpan, Deferred, startTimer, toDuration } from "../time.js";
import { currentTrace } from "../trace.js";
import { Job } from "./job.js";
import { MOST_RECEIPTS } from "./ledger.js";
import { deliveriesOf, type Link, type Links } from "./link.js";
import type { Action, Notice, Receipt } from "./protocol.js";
import { Roster } from "./roster.js";

/** Returning acks the job, and throwing fails it. */
export type Handler = (job: Job) => unknown;

export interface WorkOptions {
  /** How many jobs run at once. Default: 1. */
  concurrency?: number;
  /** How many jobs are held, running or not. Default: the concurrency. At most 10,000. */
  prefetch?: number;
  /** How many milliseconds its jobs stay held while the connection is broken. Default: 30,000. */
  grace?: number;
  /** How many milliseconds `stop` waits for the jobs that run. Default: 25,000. */
  shutdownTimeout?: number;
  /** Stops the worker, as `stop` does. */
  signal?: AbortSignal;
  /** Told what a handler threw. Default: a process warning. */
  onFailure?: (error: unknown, job: Job) => void;
  /** Told once for each outage, while the worker keeps trying. Default: a process warning. */
  onDisconnect?: (error: LeveretError) => void;
}

export const WORK_OPTIONS = [
  "concurrency",
  "prefetch",
  "grace",
  "shutdownTimeout",
  "signal",
  "onFailure",
  "onDisconnect",
];

/** @internal What differs between a queue's worker and a subscriber. */
export interface Role {
  source: Pick<Partial<Subscribe>, "queue" | "ephemeral">;
  /** Turns what the handler returned into the job's ack. Nothing is a plain one. */
  conclude(job: Job, value: unknown): Action | undefined | Promise<Action | undefined>;
  /** The same for what it threw. */
  fail(error: unknown): Action | undefined;
  ended(): void;
}

const RELEASE: Action = { release: {} };
/** After handlers have kept the thread for this many milliseconds, the event loop gets a turn. */
const LONGEST_TURN = 5;
/** Fewer jobs than this are not worth a request of their own. */
const SMALLEST_TURN = 32;
/** How long a handler that is aborted by a shutdown gets to clean up. */
const WIND_DOWN = 1000;

function checkCount(name: string, count: number): number {
  if (Number.isInteger(count) && count >= 1 && count <= MOST_RECEIPTS) return count;
  throw new InvalidError(`${name} must be a whole number from 1 to ${MOST_RECEIPTS}, not ${count}`);
}

export class Worker {
  readonly #handler: Handler;
  readonly #options: WorkOptions;
  readonly #role: Role;
  readonly #concurrency: number;
  readonly #prefetch: number;
  readonly #shutdownTimeout: number;
  readonly #link: Link;
  /** Set if someone has asked for `ready`. */
  #live?: Deferred<void>;
  readonly #ended = new Deferred<void>();
  readonly #jobs: Roster;
  #queue = "";
  #state: "working" | "draining" | "closing" | "ended" = "working";
  /** Handlers that go on with a job that is no longer held. Each keeps a new job from starting. */
  #strays = 0;
  #acks: Receipt[] = [];
  #others: [Receipt, Action][] = [];
  #willStart = false;
  #timer?: NodeJS.Timeout;
  #drainedBy = 0;

  /** @internal */
  constructor(links: Links, role: Role, handler: Handler, options: WorkOptions) {
    if (typeof handler !== "function") throw new InvalidError("the handler must be a function");
    this.#handler = handler;
    this.#options = options;
    this.#role = role;
    this.#concurrency = checkCount("concurrency", options.concurrency ?? 1);
    this.#jobs = new Roster(this.#concurrency);
    this.#prefetch = checkCount("prefetch", options.prefetch ?? this.#concurrency);
    this.#shutdownTimeout = checkSpan("shutdownTimeout", options.shutdownTimeout ?? 25_000);
    const grace = toDuration("grace", options.grace ?? 30_000);
    options.signal?.throwIfAborted();
    const wanted = { ...role.source, prefetch: this.#prefetch, grace };
    this.#link = links.open(wanted, (notice) => this.#hear(notice));
    options.signal?.addEventListener("abort", this.#drain);
  }

  /**
   * Resolves when the worker has stopped. Rejects if the server refuses it for good, which like any
   * rejection ends the program unless it is handled.
   */
  get done(): Promise<void> {
    return this.#ended.promise;
  }

  /** Resolves once the server has accepted the worker. */
  ready(): Promise<void> {
    this.#live ??= new Deferred();
    if (this.#queue) this.#live.resolve();
    return this.#state === "ended" ? this.done : this.#live.promise;
  }

  /** Works until SIGINT or SIGTERM, and then stops. A second signal has its usual effect. */
  async run(): Promise<void> {
    const forget = () => process.off("SIGINT", stop).off("SIGTERM", stop);
    const stop = () => {
      forget();
      if (!this.#jobs.isIdle)
        process.emitWarning("stopping once the running jobs finish", "Leveret");
      this.#drain();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
    await this.done.finally(forget);
  }

  /** Takes no more jobs, waits for those that run, then aborts the rest and gives them back. */
  stop(): Promise<void> {
    this.#drain();
    return this.done;
  }

  #hear(notice: Notice): void {
    switch (notice.kind) {
      case "deliveries":
        for (const delivery of deliveriesOf(notice.response)) {
          const job = new Job(this.#queue, delivery, this.#link);
          if (this.#state === "working") this.#jobs.add(job);
          else this.#settle(job.receipt, RELEASE);
        }
        this.#startSoon();
        break;
      case "subscribed":
        this.#queue = notice.queue;
        this.#live?.resolve();
        break;
      case "stops":
        for (const [receipt, why] of notice.stops) {
          if (!this.#jobs.withdraw(receipt)) this.#abort(this.#jobs.findRunning(receipt), why);
          else if (why !== "lease_lost") this.#settle(receipt, RELEASE);
        }
        break;
      case "broken":
        process.nextTick(this.#options.onDisconnect ?? warn, errorOf(notice.fault));
        break;
      case "ended":
        if (notice.isUnsettled) {
          process.emitWarning(
            "a worker has stopped with jobs unsettled, which may run again",
            "Leveret",
          );
        }
        this.#end(notice.fault && errorOf(notice.fault));
    }
  }

  #startSoon(): void {
    if (this.#willStart || !this.#jobs.canStart) return;
    this.#willStart = true;
    setImmediate(this.#start);
  }

  readonly #start = (): void => {
    this.#willStart = false;
    const until = Date.now() + LONGEST_TURN;
    // In halves, so that the server works on one while this thread works on the other.
    let left = Math.max(this.#prefetch / 2, SMALLEST_TURN);
    while (this.#jobs.canStart && left-- > 0) {
      const [job, slot] = this.#jobs.start();
      currentTrace.run(job.trace, this.#handle, job, slot);
      if (Date.now() > until) break;
    }
    this.#startSoon();
  };

  readonly #handle = async (job: Job, slot: number): Promise<void> => {
    let action: Action | undefined;
    try {
      const value = await this.#handler.call(undefined, job);
      const concluding = job.canComplete ? this.#role.conclude(job, value) : RELEASE;
      action = concluding instanceof Promise ? await concluding : concluding;
    } catch (error) {
      action = this.#role.fail(error);
      if (job.canComplete) process.nextTick(this.#options.onFailure ?? warnOfFailure, error, job);
    }
    this.#jobs.finish(slot);
    if (job.isHeld) this.#settle(job.receipt, action);
    else this.#addStrays(-1);
    if (this.#state === "draining" && this.#jobs.isIdle) this.#close();
    this.#startSoon();
  };

  #settle(receipt: Receipt, action: Action | undefined): void {
    if (this.#acks.length + this.#others.length === 0) queueMicrotask(this.#flush);
    if (action) this.#others.push([receipt, action]);
    else this.#acks.push(receipt);
  }

  readonly #flush = (): void => {
    this.#link.send({ kind: "settle", acks: this.#acks, others: this.#others });
    this.#acks = [];
    this.#others = [];
  };

  #abort(job: Job | undefined, why: StopReason): void {
    if (!job?.isHeld) return;
    if (why === "lease_lost" || why === "shutdown") this.#addStrays(1);
    job.stop(why);
  }

  #addStrays(change: number): void {
    this.#strays += change;
    if (this.#state !== "working") return;
    const prefetch = this.#strays >= this.#concurrency ? 0 : this.#prefetch - this.#strays;
    this.#link.send({ kind: "flow", prefetch: Math.max(0, prefetch) });
  }

  readonly #drain = (): void => {
    if (this.#state !== "working") return;
    this.#state = "draining";
    this.#drainedBy = performance.now() + this.#shutdownTimeout;
    this.#link.send({ kind: "flow", prefetch: 0 });
    for (const job of this.#jobs.withdrawAll()) this.#settle(job.receipt, RELEASE);
    this.#timer = startTimer(this.#shutdownTimeout, () => {
      this.#timer = startTimer(WIND_DOWN, () => this.#close());
      // An aborted handler that returns may have done half of its job, so nothing of it is acked.
      for (const job of this.#jobs.running) this.#abort(job, "shutdown");
    });
    if (this.#jobs.isIdle) this.#close();
  };

  /** The server takes back whatever is unsettled, and counts no attempt. */
  #close(): void {
    this.#state = "closing";
    clearTimeout(this.#timer);
    this.#flush();
    this.#link.send({ kind: "close", patience: Math.max(0, this.#drainedBy - performance.now()) });
  }

  #end(error: Error | undefined): void {
    this.#state = "ended";
    clearTimeout(this.#timer);
    this.#options.signal?.removeEventListener("abort", this.#drain);
    this.#jobs.withdrawAll();
    for (const job of this.#jobs.running) this.#abort(job, "lease_lost");
    this.#role.ended();
    // Whoever waits for `ready` is told instead, and need not watch `done` as well.
    if (!this.#queue && this.#live) this.done.then(this.#live.resolve, this.#live.reject);
    if (error) this.#ended.reject(error);
    else this.#ended.resolve();
  }
}

function warnOfFailure(error: unknown, job: Job): void {
  if (error instanceof RetryAfterError || job.signal.aborted) return;
  process.emitWarning(`job ${job.id} of ${job.queue} failed: ${inspect(error)}`, "Leveret");
}

function warn(error: LeveretError): void {
  process.emitWarning(`a worker has no connection, and keeps trying: ${error.message}`, "Leveret");
}
