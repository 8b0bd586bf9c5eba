// One subscription, on the streams' thread. It outlives its streams, and keeps its jobs meanwhile.

import type { MessagePort } from "node:worker_threads";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { status } from "@grpc/grpc-js";
import type { ByteStream, Connection } from "../connection.js";
import type { StopReason } from "../errors.js";
import { type Fault, willPass } from "../fault.js";
import * as api from "../gen/leveret/v1/broker.js";
import { backoff, startTimer } from "../time.js";
import { scan } from "../wire.js";
import { Ledger } from "./ledger.js";
import {
  type Command,
  type Notice,
  type Opening,
  RECEIPT_ENCODING,
  type Receipt,
} from "./protocol.js";

const { APPLIED, CANCELLED } = api.SettleOutcome;
/** Field numbers of `ConsumeResponse` and `Delivery`. */
const FIELDS = { deliveries: 1, subscribed: 2, settled: 3, stops: 5, receipt: 1 };
const GRPC_PREFIX_BYTES = 5;
/** How long a close waits for a server that is down, or does not answer. */
const CLOSE_PATIENCE = 5000;
/** How long a settlement that found the disk full waits for another try. */
const DISK_FULL_PAUSE = 1000;

export class Subscription {
  readonly #connection: Connection;
  readonly #wanted: api.Subscribe;
  readonly #port: MessagePort;
  #ledger = new Ledger();
  #prefetch: number;
  #stream?: ByteStream;
  #isLive = false;
  #resuming: Receipt[] = [];
  readonly #stops: [Receipt, StopReason][] = [];
  #failures = 0;
  #reopening?: NodeJS.Timeout;
  #retrying?: NodeJS.Timeout;
  #lingering?: NodeJS.Timeout;
  #closing?: NodeJS.Timeout;
  #hasSentClose = false;

  constructor(connection: Connection, { subscribe, port }: Opening) {
    this.#connection = connection;
    this.#wanted = subscribe;
    this.#prefetch = subscribe.prefetch;
    this.#port = port;
    port.on("message", (command: Command) => this.#obey(command));
    this.#open();
  }

  #open(): void {
    const stream = this.#connection.stream(
      api.BrokerService.consume.path,
      (bytes) => stream === this.#stream && this.#receive(bytes),
      (fault) => stream === this.#stream && this.#broke(fault),
    );
    this.#stream = stream;
    this.#resuming = this.#ledger.resume();
    const resume = this.#resuming.map((receipt) => Buffer.from(receipt, RECEIPT_ENCODING));
    this.#write({ subscribe: { ...this.#wanted, prefetch: this.#prefetch, resume } });
    // A subscription cannot start at 0.
    if (this.#prefetch === 0) this.#write({ flow: { prefetch: 0 } });
  }

  #write(request: api.ConsumeRequest): void {
    this.#stream?.write(api.BrokerService.consume.requestSerialize(request));
  }

  #tell(notice: Notice, transfer?: ArrayBuffer[]): void {
    this.#port.postMessage(notice, transfer);
  }

  #obey(command: Command): void {
    if (command.kind === "settle") {
      for (const receipt of command.acks) this.#ledger.record(receipt);
      for (const [receipt, action] of command.others) this.#ledger.record(receipt, action);
    } else if (command.kind === "flow") {
      this.#prefetch = command.prefetch;
      this.#write({ flow: command });
    } else if (this.#isLive && !this.#closing) {
      this.#lingering ??= startTimer(command.patience, () => {
        this.#close();
        this.#flush();
      });
    } else {
      this.#close();
    }
    this.#flush();
  }

  #close(): void {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    if (!this.#isLive && this.#ledger.isEmpty) this.#end();
    else this.#closing ??= setTimeout(() => this.#end(), CLOSE_PATIENCE);
  }

  #flush(): void {
    if (this.#lingering && this.#ledger.isSettled) this.#close();
    if (!this.#isLive || this.#hasSentClose) return;
    const isClosing = this.#closing !== undefined;
    if (isClosing) this.#ledger.retryPostponed();
    if (this.#ledger.hasPostponed) this.#retrying ??= setTimeout(this.#retry, DISK_FULL_PAUSE);
    for (const request of this.#ledger.requests(isClosing)) this.#stream?.write(request);
    if (isClosing) {
      this.#hasSentClose = true;
      this.#write({ close: {} });
    }
  }

  readonly #retry = (): void => {
    this.#retrying = undefined;
    this.#ledger.retryPostponed();
    this.#flush();
  };

  /** Reads only the receipts of deliveries. The rest is for the thread that will use it. */
  #receive(bytes: Buffer): void {
    const reader = new BinaryReader(bytes);
    const stops: api.Stop[] = [];
    let hasDeliveries = false;
    const hold = (field: number, start: number, end: number) => {
      if (field === FIELDS.receipt) this.#ledger.hold(bytes.toString(RECEIPT_ENCODING, start, end));
    };
    scan(reader, 0, bytes.length, (field, start, end) => {
      if (field === FIELDS.deliveries) {
        hasDeliveries = true;
        scan(reader, start, end, hold);
      } else if (field === FIELDS.settled) {
        const { outcomes } = api.SettleResponse.decode(reader, end - start);
        for (const [receipt, outcome] of this.#ledger.answer(outcomes))
          this.#judge(receipt, outcome);
      } else if (field === FIELDS.subscribed) {
        this.#subscribed(api.Subscribed.decode(reader, end - start));
      } else if (field === FIELDS.stops) {
        stops.push(api.Stop.decode(reader, end - start));
      }
    });
    if (hasDeliveries) {
      // Memory can be given away only if nothing else is in it.
      const isAlone = bytes.buffer.byteLength <= bytes.length + GRPC_PREFIX_BYTES;
      const response = isAlone ? bytes : new Uint8Array(bytes);
      this.#tell({ kind: "deliveries", response }, [response.buffer as ArrayBuffer]);
    }
    for (const { receipt, reason } of stops) {
      const why = reason === api.StopReason.TIMED_OUT ? "timed_out" : "cancelled";
      this.#stop(receipt.toString(RECEIPT_ENCODING), why);
    }
    if (this.#stops.length > 0) this.#tell({ kind: "stops", stops: this.#stops.splice(0) });
    this.#flush();
  }

  #subscribed({ queue, resumed }: api.Subscribed): void {
    this.#isLive = true;
    this.#failures = 0;
    this.#tell({ kind: "subscribed", queue });
    for (const [index, receipt] of this.#resuming.entries()) this.#judge(receipt, resumed[index]);
  }

  /** Acts on what the server says of a job that is thought to be held. */
  #judge(receipt: Receipt, outcome: api.SettleOutcome | undefined): void {
    if (outcome !== APPLIED)
      this.#stop(receipt, outcome === CANCELLED ? "cancelled" : "lease_lost");
  }

  #stop(receipt: Receipt, why: StopReason): void {
    if (!this.#ledger.isUnsettled(receipt)) return;
    // One that is out of time keeps its place in the prefetch until it is settled.
    if (why === "lease_lost") this.#ledger.forget(receipt);
    this.#stops.push([receipt, why]);
  }

  #broke(fault: Fault): void {
    const hasClosed = this.#hasSentClose && fault.code === status.OK;
    if (this.#lingering) this.#close();
    this.#stream = undefined;
    this.#isLive = this.#hasSentClose = false;
    // An ephemeral queue has gone with its stream. What came from it is still worth handling.
    if (this.#wanted.ephemeral) this.#ledger = new Ledger();
    else this.#ledger.rewind();

    if (hasClosed || (this.#closing && this.#ledger.isEmpty)) {
      this.#end();
    } else if (willPass(fault)) {
      if (this.#failures === 0) this.#tell({ kind: "broken", fault });
      this.#reopening = setTimeout(() => this.#open(), backoff(this.#failures++));
    } else {
      this.#end(fault);
    }
  }

  #end(fault?: Fault): void {
    clearTimeout(this.#reopening);
    clearTimeout(this.#retrying);
    clearTimeout(this.#lingering);
    clearTimeout(this.#closing);
    this.#stream?.cancel();
    this.#stream = undefined;
    this.#isLive = false;
    this.#tell({ kind: "ended", fault, isUnsettled: !this.#ledger.isSettled });
  }
}
