// The settings of queues and exchanges, in JavaScript's terms.

import { CALL_OPTIONS, checkOptions, checkText } from "./checks.js";
import { InvalidError } from "./errors.js";
import * as api from "./gen/leveret/v1/topology.js";
import { toDuration } from "./time.js";

type Span =
  "lease" | "messageTtl" | "expires" | "backoff" | "maxBackoff" | "timeLimit" | "resultTtl";
type Limit = "maxLength" | "maxBytes";

/** They apply only if the queue is new. Times are milliseconds. */
export interface QueueSettings
  extends Partial<Omit<api.QueueSettings, Span | Limit | "overflow" | "rate">>,
    Partial<Record<Span | Limit, number>> {
  /** False: the queue never waits for the disk, and is gone after a restart. */
  durable?: boolean;
  /** Deletes the queue once it has had a consumer, and has none left. */
  autoDelete?: boolean;
  /** What happens at `maxLength` or `maxBytes`. */
  overflow?: "reject_publish" | "reject_publish_dlx" | "drop_head";
  /** Starts at most `count` jobs in each `period` (default: a second), across all workers. */
  rate?: { count: number; period?: number };
}

export type ExchangeType = "direct" | "fanout" | "topic" | "headers";
export type ExchangeSettings = Partial<Omit<api.DeclareExchangeRequest, "name" | "type">>;

/** What came of a declaration. */
export interface Declared {
  name: string;
  /** False if it existed before. */
  created: boolean;
  /** The settings that were asked for and that it has otherwise, as the API names them. */
  differingSettings: string[];
}

const QUEUE_OPTIONS = [
  ...Object.keys(api.QueueSettings.create()),
  ...["durable", "autoDelete", ...CALL_OPTIONS],
];
const EXCHANGE_OPTIONS = [
  "durable",
  "autoDelete",
  "internal",
  "alternateExchange",
  "delays",
  ...CALL_OPTIONS,
];

function member<Enum extends object>(what: string, members: Enum, name: string): Enum[keyof Enum] {
  const key = String(name).toUpperCase();
  if (key in members) return members[key as keyof Enum];
  throw new InvalidError(`${JSON.stringify(name)} is not ${what}`);
}

function toLimit(name: string, limit: number | undefined): string | undefined {
  if (limit === undefined) return undefined;
  if (Number.isSafeInteger(limit) && limit >= 0) return String(limit);
  throw new InvalidError(`${name} must be a whole number, not ${limit}`);
}

export function queueDeclaration(name: string, settings: QueueSettings): api.DeclareQueueRequest {
  checkText("a queue's name", name);
  checkOptions(settings, QUEUE_OPTIONS);
  const { durable, autoDelete, overflow, rate } = settings;
  if (rate !== undefined && !Number.isInteger(rate?.count)) {
    throw new InvalidError("rate must be such as { count: 10, period: 1000 }");
  }
  const span = (name: Span) => toDuration(name, settings[name]);
  return api.DeclareQueueRequest.fromPartial({
    name,
    durable,
    autoDelete,
    settings: {
      ...settings,
      lease: span("lease"),
      messageTtl: span("messageTtl"),
      expires: span("expires"),
      backoff: span("backoff"),
      maxBackoff: span("maxBackoff"),
      timeLimit: span("timeLimit"),
      resultTtl: span("resultTtl"),
      maxLength: toLimit("maxLength", settings.maxLength),
      maxBytes: toLimit("maxBytes", settings.maxBytes),
      overflow: overflow && member("a kind of overflow", api.Overflow, overflow),
      rate: rate && { count: rate.count, period: toDuration("period", rate.period) },
    },
  });
}

export function exchangeDeclaration(name: string, type: ExchangeType, settings: ExchangeSettings) {
  checkText("an exchange's name", name);
  checkOptions(settings, EXCHANGE_OPTIONS);
  const known = member("a type of exchange", api.ExchangeType, type);
  return api.DeclareExchangeRequest.fromPartial({ ...settings, name, type: known });
}
