// What both systems are given, and must do.

import { randomBytes } from "node:crypto";

export const QUEUE = "bench";
/** 1 KiB of text, since BullMQ's data is JSON. */
export const BODY = randomBytes(768).toString("base64url");
/** A producer hands over this many jobs at once, and keeps `CHUNKS` such lots unconfirmed. */
export const CHUNK = 1000;
export const CHUNKS = 4;

export interface System {
  /** Resolves when all of them are confirmed. */
  enqueue(count: number): Promise<unknown>;
  /** Calls `handle` for each job until `finished`, and resolves when every ack is confirmed. */
  work(handle: () => void, finished: Promise<void>): Promise<void>;
  /** How many jobs the queue has, in any state. */
  count(): Promise<number>;
  close(): Promise<void>;
}
