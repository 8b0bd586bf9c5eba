// The publish stream: it pipelines batches, and after a break sends the unanswered ones again.

import { status } from "@grpc/grpc-js";
import type { ByteStream, Connection } from "../connection.js";
import { ClosedError, InvalidError, OutcomeUnknownError } from "../errors.js";
import { errorOf, type Fault, willPass } from "../fault.js";
import { BrokerService, PublishResponse } from "../gen/leveret/v1/broker.js";
import type { Body } from "../message.js";
import { backoff } from "../time.js";
import { Batch, type Enqueued } from "./batch.js";
import { frame, type PublishOptions } from "./frame.js";

const REQUESTS_IN_FLIGHT = 4;
/** `ready` waits while more than this is unconfirmed. */
const BACKLOG_BYTES = 16 << 20;
/** The server remembers a request's key for 5 minutes, so a later resend could store it twice. */
const LONGEST_TIMEOUT = 270_000;
/** How often deadlines are looked at, and an idle stream is ended so that the program can. */
const TICK = 100;

export class Publisher {
  readonly #connection: Connection;
  readonly #timeout: number;
  /** Unanswered, oldest first. The first `#inFlight` have been written to `#stream`. */
  #batches: Batch[] = [];
  #inFlight = 0;
  #bytes = 0;
  #stream?: ByteStream;
  #ticker?: NodeJS.Timeout;
  /** A call of `#send` is coming: after this turn, a pause, or a change of the connection. */
  #willSend = false;
  #pause?: NodeJS.Timeout;
  #wasUsed = false;
  #failures = 0;
  #lastFault?: Fault;
  #waitingForRoom: (() => void)[] = [];
  #waitingForEnd: (() => void)[] = [];
  #isClosed = false;

  constructor(connection: Connection, timeout = 120_000) {
    if (!(timeout > 0 && timeout <= LONGEST_TIMEOUT)) {
      throw new InvalidError(`publishTimeout must be from 1 to ${LONGEST_TIMEOUT} milliseconds`);
    }
    this.#connection = connection;
    this.#timeout = timeout;
  }

  publish(exchange: string, key: string, body: Body, options?: PublishOptions): Promise<Enqueued> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new ClosedError("the client is closed");
      const framed = frame(exchange, key, body, options);
      const allowUnroutable = Boolean(options?.allowUnroutable);
      let batch = this.#batches.at(-1);
      if (!batch?.hasRoom(framed, allowUnroutable)) {
        batch = new Batch(allowUnroutable);
        this.#batches.push(batch);
      }
      batch.add({
        frame: framed,
        queue: exchange === "" ? key : "",
        hasOwnKey: hasOwnKey(options),
        deadline: Date.now() + this.#timeout,
        resolve,
        reject,
      });
      this.#bytes += framed.bytes.length;
      this.#ticker ??= setInterval(() => this.#tick(), TICK);
      this.#sendSoon();
    });
  }

  ready(): Promise<void> {
    if (this.#bytes <= BACKLOG_BYTES) return Promise.resolve();
    return new Promise((resolve) => this.#waitingForRoom.push(resolve));
  }

  /** Takes no more, and waits until each message has its answer. */
  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#batches.length > 0) await new Promise<void>((done) => this.#waitingForEnd.push(done));
    this.#rest();
  }

  /** Whatever else is published in this turn of the event loop joins the same request. */
  #sendSoon(): void {
    if (this.#willSend) return;
    this.#willSend = true;
    process.nextTick(this.#send);
  }

  readonly #send = (): void => {
    this.#willSend = false;
    if (this.#pause || this.#inFlight === this.#batches.length) return;
    // The program may have been blocked or suspended since the last tick.
    if (!this.#stream) this.#expire();
    if (this.#batches.length === 0) return;
    this.#stream ??= this.#open();
    // Writing only to a live connection tells "not stored" from "unknown".
    this.#willSend = !this.#connection.isReady(() => process.nextTick(this.#send));
    if (this.#willSend) return;
    for (const batch of this.#batches.slice(this.#inFlight, REQUESTS_IN_FLIGHT)) {
      this.#stream.write(batch.send());
      this.#inFlight++;
    }
  };

  #open(): ByteStream {
    const stream = this.#connection.stream(
      BrokerService.publishStream.path,
      (bytes) => stream === this.#stream && this.#answered(PublishResponse.decode(bytes)),
      (fault) => stream === this.#stream && this.#broke(fault),
    );
    return stream;
  }

  #answered(response: PublishResponse): void {
    this.#inFlight--;
    this.#failures = 0;
    this.#wasUsed = true;
    this.#removeOldest()?.answer(response);
    this.#sendSoon();
  }

  #broke(fault: Fault): void {
    if (fault.reason ? fault.reason !== "OUTCOME_UNKNOWN" : !willPass(fault)) {
      for (const batch of this.#batches.slice(0, this.#inFlight)) batch.turnedAway();
    }
    this.#stream = undefined;
    this.#inFlight = 0;
    this.#lastFault = fault;
    if (willPass(fault)) {
      this.#pause = setTimeout(
        () => {
          this.#pause = undefined;
          this.#sendSoon();
        },
        backoff(this.#failures++),
      );
      return;
    }
    // A refusal is of the oldest request, unless it is of the login.
    do {
      const oldest = this.#removeOldest();
      // It says nothing of what an earlier stream did with the same request.
      const unknown = () => this.#unknown(`when it was sent again, ${fault.message}`);
      oldest?.fail(oldest.mayBeStored ? unknown : () => errorOf(fault));
    } while (fault.code === status.UNAUTHENTICATED && this.#batches.length > 0);
    this.#sendSoon();
  }

  #unknown(why: string): OutcomeUnknownError {
    const cause = this.#lastFault && errorOf(this.#lastFault);
    return new OutcomeUnknownError(`the message may or may not be stored: ${why}`, { cause });
  }

  #tick(): void {
    this.#expire();
    if (this.#batches.length === 0 && !this.#wasUsed) this.#rest();
    this.#wasUsed = false;
  }

  #expire(): void {
    const now = Date.now();
    const unknown = () => this.#unknown(`no answer came within ${this.#timeout} ms`);
    const unsent = () => this.#connection.unreachable(this.#timeout, this.#lastFault);
    for (let oldest = this.#batches[0]; oldest; oldest = this.#batches[0]) {
      oldest.fail(oldest.mayBeStored ? unknown : unsent, now);
      if (!oldest.isAbandoned) return;
      if (this.#inFlight > 0) {
        // Its answer would pass for the next request's, so the others go to a new stream.
        this.#dropStream();
        this.#sendSoon();
      }
      this.#removeOldest();
    }
  }

  #removeOldest(): Batch | undefined {
    const oldest = this.#batches.shift();
    this.#bytes -= oldest?.bytes ?? 0;
    if (this.#bytes <= BACKLOG_BYTES) for (const wake of this.#waitingForRoom.splice(0)) wake();
    if (this.#batches.length === 0) for (const wake of this.#waitingForEnd.splice(0)) wake();
    return oldest;
  }

  #dropStream(): void {
    this.#stream?.cancel();
    this.#stream = undefined;
    this.#inFlight = 0;
  }

  #rest(): void {
    clearInterval(this.#ticker);
    clearTimeout(this.#pause);
    this.#ticker = this.#pause = this.#lastFault = undefined;
    this.#dropStream();
  }
}

function hasOwnKey(options: PublishOptions | undefined): boolean {
  const key = options?.uniqueKey || options?.idempotencyKey;
  return Boolean(key) || options?.headers?.["x-deduplication-header"] !== undefined;
}
