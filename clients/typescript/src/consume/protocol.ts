// What the program's thread and the stream's thread say to each other.

import type { MessagePort } from "node:worker_threads";
import type { StopReason } from "../errors.js";
import type { Fault } from "../fault.js";
import type { Settlement, Subscribe } from "../gen/leveret/v1/broker.js";

/** A delivery's receipt, with a character for each byte, so that it can be a map's key. */
export type Receipt = string;
export const RECEIPT_ENCODING = "latin1";

export type Action = Omit<Settlement, "receipt">;

/** Asks the thread for a subscription, which then has the port to itself. */
export interface Opening {
  subscribe: Subscribe;
  port: MessagePort;
}

export type Command =
  /** Plain acks are nearly all of the traffic, and strings cross far faster than objects. */
  | { kind: "settle"; acks: Receipt[]; others: [Receipt, Action][] }
  | { kind: "flow"; prefetch: number }
  /** For `patience` milliseconds it waits for settlements that a full disk has put off. */
  | { kind: "close"; patience: number };

export type Notice =
  | { kind: "subscribed"; queue: string }
  /** A `ConsumeResponse`, still encoded: bytes cross without a copy. */
  | { kind: "deliveries"; response: Uint8Array }
  /** All that one response has, so that no lost job starts in the place of another. */
  | { kind: "stops"; stops: [Receipt, StopReason][] }
  | { kind: "broken"; fault: Fault }
  | { kind: "ended"; fault?: Fault; isUnsettled?: boolean };
