// Milliseconds and dates, as the API spells them; and waiting.

import { InvalidError, TimeoutError } from "./errors.js";
import type { Duration } from "./gen/google/protobuf/duration.js";
import type { Timestamp } from "./gen/google/protobuf/timestamp.js";

/** A Node.js timer that is set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export function checkSpan(name: string, ms: number): number {
  if (typeof ms === "number" && ms >= 0) return ms;
  throw new InvalidError(`${name} must be 0 or more milliseconds, not ${ms}`);
}

function split(ms: number): Duration {
  const seconds = Math.floor(ms / 1000);
  return { seconds: String(seconds), nanos: Math.floor((ms - seconds * 1000) * 1e6) };
}

export function toDuration(name: string, ms: number | undefined): Duration | undefined {
  if (ms === undefined) return undefined;
  if (checkSpan(name, ms) > Number.MAX_SAFE_INTEGER) throw new InvalidError(`${name} is too long`);
  return split(ms);
}

export function toTimestamp(name: string, date: Date | undefined): Timestamp | undefined {
  if (date === undefined) return undefined;
  if (Number.isFinite(date.getTime?.())) return split(date.getTime());
  throw new InvalidError(`${name} must be a valid Date, not ${date}`);
}

export function toMilliseconds({ seconds, nanos }: Duration): number {
  return Number(seconds) * 1000 + nanos / 1e6;
}

export function toDate(time: Timestamp | undefined): Date | undefined {
  return time && new Date(toMilliseconds(time));
}

/** The pause before another try. The channel adds its own, of up to 1.2 s. */
export function backoff(failures: number): number {
  return Math.min(25 * 2 ** failures, 500) * (0.5 + Math.random() / 2);
}

export function startTimer(ms: number, fire: () => void): NodeJS.Timeout {
  return setTimeout(fire, Math.min(ms, LONGEST_TIMER));
}

export interface CallOptions {
  /** Milliseconds until the call gives up. */
  timeout?: number;
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
}

export const CALL_TIMEOUT = 30_000;

/** Settles as `work` does, unless the time runs out or the signal fires first. */
export function within<T>(what: string, options: CallOptions, work: () => Promise<T>): Promise<T> {
  const { timeout = CALL_TIMEOUT, signal } = options;
  let cleanUp = () => {};
  return new Promise<T>((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = startTimer(checkSpan("timeout", timeout), () =>
      reject(new TimeoutError(`${what} within ${timeout} ms`)),
    );
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    cleanUp = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    work().then(resolve, reject);
  }).finally(() => cleanUp());
}

/** `Promise.withResolvers`, which Node.js 20 lacks. */
export class Deferred<T> {
  resolve!: (value: T) => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}
