// What a subscription holds, and what it has told the server of each, or has yet to.

import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { Settlement, SettleOutcome } from "../gen/leveret/v1/broker.js";
import { prefixSize, writePrefix } from "../wire.js";
import { type Action, RECEIPT_ENCODING, type Receipt } from "./protocol.js";

/** The most settlements in a request, or receipts in a resume. */
export const MOST_RECEIPTS = 10_000;
/** With one more result of the largest size, a request is still under the server's 1 MiB. */
const REQUEST_BYTES = 512 << 10;
const REQUESTS_IN_FLIGHT = 4;
/** Field numbers of `ConsumeRequest`, `SettleRequest` and `Settlement`. */
const FIELDS = { settle: 2, settlements: 1, receipt: 1 };

interface Entry {
  receipt: Receipt;
  /** A `Settlement` without its receipt. */
  action: Uint8Array;
  isProgress: boolean;
}

const writer = new BinaryWriter();
const NO_RECEIPT = Buffer.alloc(0);
const encode = (action: Action) =>
  Settlement.encode({ ...action, receipt: NO_RECEIPT }, writer).finish();
const PLAIN_ACK = encode({ ack: {} });
const sizeOf = ({ receipt, action }: Entry) =>
  prefixSize(receipt.length) + receipt.length + action.length;

export class Ledger {
  #unsettled = new Set<Receipt>();
  /** The jobs that have a report on its way, each with a later one that waits for its answer. */
  readonly #reporting = new Map<Receipt, Action | undefined>();
  #unsent: Entry[] = [];
  #unanswered: Entry[][] = [];
  /** Settlements that the disk had no room for. Their jobs are still held. */
  #postponed: Entry[] = [];

  /** The server has confirmed every settlement. */
  get isSettled(): boolean {
    return this.#unsent.length + this.#unanswered.length + this.#postponed.length === 0;
  }

  get isEmpty(): boolean {
    return this.#unsettled.size === 0 && this.isSettled;
  }

  get hasPostponed(): boolean {
    return this.#postponed.length > 0;
  }

  hold(receipt: Receipt): void {
    this.#unsettled.add(receipt);
  }

  isUnsettled(receipt: Receipt): boolean {
    return this.#unsettled.has(receipt);
  }

  forget(receipt: Receipt): void {
    this.#unsettled.delete(receipt);
    this.#reporting.delete(receipt);
    // A Set that has grown old in V8 keeps each table that it outgrows until a full collection.
    if (this.#unsettled.size === 0) this.#unsettled = new Set();
  }

  /** Notes a report or a settlement; by default, a plain ack. */
  record(receipt: Receipt, action?: Action): void {
    if (!this.#unsettled.has(receipt)) return;
    if (action?.progress) {
      const mustWait = this.#reporting.has(receipt);
      this.#reporting.set(receipt, mustWait ? action : undefined);
      if (!mustWait) this.#unsent.push({ receipt, action: encode(action), isProgress: true });
      return;
    }
    const lastReport = this.#reporting.get(receipt);
    if (lastReport) this.#unsent.push({ receipt, action: encode(lastReport), isProgress: true });
    this.forget(receipt);
    this.#unsent.push({ receipt, action: action ? encode(action) : PLAIN_ACK, isProgress: false });
  }

  /** The `ConsumeRequest`s to write now. Unless `all` must go, the rest gathers meanwhile. */
  *requests(all: boolean): Generator<Buffer> {
    while (this.#unsent.length > 0 && (all || this.#unanswered.length < REQUESTS_IN_FLIGHT)) {
      let [count, size] = [0, 0];
      for (const entry of this.#unsent) {
        size += prefixSize(sizeOf(entry)) + sizeOf(entry);
        if (++count === MOST_RECEIPTS || size > REQUEST_BYTES) break;
      }
      const entries = this.#unsent.splice(0, count);
      this.#unanswered.push(entries);
      yield settleRequest(entries, size);
    }
  }

  /** Takes the oldest request's outcomes, and returns those of its reports. */
  answer(outcomes: SettleOutcome[]): [Receipt, SettleOutcome | undefined][] {
    const reports: [Receipt, SettleOutcome | undefined][] = [];
    this.#unanswered.shift()?.forEach((entry, index) => {
      const { receipt, isProgress } = entry;
      const isDiskFull = outcomes[index] === SettleOutcome.DISK_FULL;
      if (isDiskFull && !isProgress) this.#postponed.push(entry);
      if (!isProgress) return;
      if (!isDiskFull) reports.push([receipt, outcomes[index]]);
      const next = this.#reporting.get(receipt);
      this.#reporting.delete(receipt);
      if (next) this.record(receipt, next);
    });
    return reports;
  }

  retryPostponed(): void {
    this.#unsent.push(...this.#postponed.splice(0));
  }

  /** After a break, whatever has no answer is sent again. */
  rewind(): void {
    this.#unsent = [...this.#unanswered.flat(), ...this.#unsent];
    this.#unanswered = [];
    this.retryPostponed();
  }

  /** The receipts for a new stream to hold. A settlement works without that, so those come last. */
  resume(): Receipt[] {
    const settling = this.#unsent.filter((entry) => !entry.isProgress).map((it) => it.receipt);
    return [...this.#unsettled, ...settling].slice(0, MOST_RECEIPTS);
  }
}

function settleRequest(entries: Entry[], size: number): Buffer {
  const out = Buffer.allocUnsafe(prefixSize(size) + size);
  let at = writePrefix(out, 0, FIELDS.settle, size);
  for (const entry of entries) {
    at = writePrefix(out, at, FIELDS.settlements, sizeOf(entry));
    at = writePrefix(out, at, FIELDS.receipt, entry.receipt.length);
    at += out.write(entry.receipt, at, RECEIPT_ENCODING);
    out.set(entry.action, at);
    at += entry.action.length;
  }
  return out;
}
