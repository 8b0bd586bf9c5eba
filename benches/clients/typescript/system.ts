// What both systems are given, and must do.

export const QUEUE = "bench";
export const BODY = "x".repeat(1024);
/** A producer hands over this many jobs at once, and keeps `CHUNKS` such lots unconfirmed. */
export const CHUNK = 1000;
export const CHUNKS = 4;
/** BullMQ is at its fastest here: it does less at 50, and at 200 or more. */
export const CONCURRENCY = 100;

export interface System {
  /** Resolves when all of them are confirmed. */
  enqueue(count: number): Promise<unknown>;
  /** Calls `handle` for each job until `finished`, and resolves when every ack is confirmed. */
  work(handle: () => void, finished: Promise<void>): Promise<void>;
  /** How many jobs the queue has, in any state. */
  count(): Promise<number>;
  close(): Promise<void>;
}
