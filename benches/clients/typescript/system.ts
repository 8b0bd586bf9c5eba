// What both systems are given, and must do.

export const QUEUE = "bench";
export const BODY = "x".repeat(1024);
/** A producer hands over this many jobs at once, and keeps `CHUNKS` such lots unconfirmed. */
export const CHUNK = 1000;
export const CHUNKS = 4;
/** BullMQ's guide advises 100 to 300 for jobs that do not compute. */
export const CONCURRENCY = Number(process.env.CONCURRENCY ?? 300);

export interface System {
  /** Resolves when all of them are confirmed. */
  enqueue(count: number): Promise<unknown>;
  /** Calls `handle` for each job until `finished`, and resolves when every ack is confirmed. */
  work(handle: () => void, finished: Promise<void>): Promise<void>;
  /** How many jobs the queue has, in any state. */
  count(): Promise<number>;
  close(): Promise<void>;
}
