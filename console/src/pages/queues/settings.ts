// How each of a queue's settings is shown. The server has their defaults and their limits.

import type { SettingValue } from "../../api/types";
import { bytes, count, duration } from "../../format";

export interface Setting {
  name: string;
  label: string;
  kind: "count" | "duration" | "size" | "rate" | "text" | "exchange" | "switch" | "overflow";
  hint: string;
  /** A change can discard jobs, or the queue. */
  canDiscard?: boolean;
}

function setting(name: string, label: string, kind: Setting["kind"], hint: string): Setting {
  return { name, label, kind, hint };
}

const discarding = (given: Setting): Setting => ({ ...given, canDiscard: true });

export const SETTING_GROUPS: { title: string; settings: Setting[] }[] = [
  {
    title: "Retries",
    settings: [
      setting(
        "max_attempts",
        "Max attempts",
        "count",
        "How often a job is tried. 0 is without end.",
      ),
      setting("backoff", "Backoff", "duration", "The first wait before a retry. It doubles."),
      setting("max_backoff", "Max backoff", "duration", "The longest wait before a retry."),
      setting("time_limit", "Time limit", "duration", "How long one attempt may take."),
      setting("lease", "Lease", "duration", "How long a pulled job is held."),
    ],
  },
  {
    title: "Delivery",
    settings: [
      setting("rate", "Rate", "rate", "How fast jobs are started."),
      setting("max_running", "Max running", "count", "The most jobs that run at once."),
      setting(
        "max_running_per_group",
        "Max running per group",
        "count",
        "The same, for each group.",
      ),
      setting("max_priority", "Max priority", "count", "A priority counts up to this."),
      setting(
        "single_active_consumer",
        "Single active consumer",
        "switch",
        "One consumer at a time.",
      ),
    ],
  },
  {
    title: "Length and lifetime",
    settings: [
      discarding(setting("max_length", "Max length", "count", "The most jobs that may wait.")),
      discarding(setting("max_bytes", "Max bytes", "size", "The most that their bodies may take.")),
      discarding(setting("overflow", "Overflow", "overflow", "What happens at those limits.")),
      discarding(setting("message_ttl", "Message TTL", "duration", "How long a job may wait.")),
      discarding(
        setting("expires", "Expires", "duration", "Deletes the queue once unused this long."),
      ),
    ],
  },
  {
    title: "Dead letters and outcomes",
    settings: [
      setting(
        "dead_letter_exchange",
        "Dead-letter exchange",
        "exchange",
        "Takes jobs that end badly.",
      ),
      setting(
        "dead_letter_routing_key",
        "Dead-letter routing key",
        "text",
        "Replaces their own keys.",
      ),
      setting("deduplicate", "Deduplicate", "switch", "x-deduplication-header is a unique key."),
      setting("result_ttl", "Result TTL", "duration", "How long a job's outcome is kept."),
    ],
  },
];

export function settingText({ kind }: Setting, value: NonNullable<SettingValue>): string {
  if (typeof value === "boolean") return value ? "on" : "off";
  if (typeof value === "string")
    return value || (kind === "exchange" ? "(default exchange)" : "(empty)");
  if (typeof value === "number")
    return (kind === "duration" ? duration : kind === "size" ? bytes : count)(value);
  return "period" in value
    ? `${count(value.count)} every ${duration(value.period)}`
    : JSON.stringify(value);
}
