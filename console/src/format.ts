import { signal } from "@preact/signals";
import prettyBytes from "pretty-bytes";
import prettyMs from "pretty-ms";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const count = (value = 0): string => whole.format(value);
export const compact = (value: number): string => short.format(value);
export const bytes = (value: number): string => prettyBytes(value, { binary: true });
export const duration = (ms: number): string => prettyMs(ms, { secondsDecimalDigits: 3 });
export const moment = (time: number): string => dated.format(time);

export function roughDuration(ms: number): string {
  return prettyMs(Math.round(ms / 1000) * 1000, { unitCount: 2 }).replace("0ms", "0s");
}

export function rate(value = 0): string {
  return `${count(value < 100 ? Math.round(value * 10) / 10 : Math.round(value))}/s`;
}

export function plural(value: number, noun: string, nouns = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : nouns}`;
}

const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 1000);

/** A component that uses this is drawn again each second. */
export function relative(time: number): string {
  const ahead = time - now.value;
  if (Math.abs(ahead) < 1500) return "just now";
  return ahead > 0 ? `in ${roughDuration(ahead)}` : `${roughDuration(-ahead)} ago`;
}

/** A header's or an argument's value. */
export function field(value: unknown): string {
  return typeof value === "string" && value !== "" ? value : JSON.stringify(value);
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$|\n/.test(text) ? "" : ".");
}
