// Encodes a message once, when it is accepted. A request is such frames laid end to end.

import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { checkOptions } from "../checks.js";
import { InvalidError, messageOf } from "../errors.js";
import * as api from "../gen/leveret/v1/message.js";
import { type Headers, type Properties, toProperties, toValues } from "../headers.js";
import { type Body, contentOf, isJson } from "../message.js";
import { toDuration, toTimestamp } from "../time.js";
import { currentTrace, type TraceContext } from "../trace.js";
import { prefixSize, writePrefix } from "../wire.js";

export interface PublishOptions
  extends Partial<Omit<api.JobOptions, "delay" | "runAt" | "timeLimit">> {
  headers?: Headers;
  properties?: Properties;
  /** Default: that of the job being handled. */
  trace?: TraceContext;
  /** A message that no queue takes is discarded instead of refused, and gets the id `"0"`. */
  allowUnroutable?: boolean;
  /** The job may first run this many milliseconds after the server takes it. */
  delay?: number;
  /** The job may first run at this time on the server's clock. */
  runAt?: Date;
  /** How many milliseconds one attempt may take. */
  timeLimit?: number;
}

export interface Frame {
  /** One entry of `PublishRequest.messages`. */
  bytes: Buffer;
  /** The server may refuse the whole request for headers so large, so it shares none. */
  goesAlone: boolean;
}

const PUBLISH_OPTIONS = [
  ...Object.keys(api.JobOptions.create()),
  ...["headers", "properties", "trace", "allowUnroutable"],
];
const MESSAGES_FIELD = 1;
const BODY_FIELD = 3;
const SHARED_ENVELOPE_BYTES = 64 << 10;
const NO_BODY = Buffer.alloc(0);
const NO_HEADERS = new Map<string, api.Value>();
const JSON_PROPERTIES = toProperties({ contentType: "application/json" });

let writer = new BinaryWriter();

export function frame(exchange: string, key: string, body: Body, options?: PublishOptions): Frame {
  try {
    checkOptions(options, PUBLISH_OPTIONS);
    const content = contentOf(body);
    const rest = api.Message.encode(
      envelope(exchange, key, isJson(body), options),
      writer,
    ).finish();
    const size = typeof content === "string" ? Buffer.byteLength(content) : content.length;
    const whole = rest.length + prefixSize(size) + size;
    const bytes = Buffer.allocUnsafe(prefixSize(whole) + whole);
    const restAt = writePrefix(bytes, 0, MESSAGES_FIELD, whole);
    bytes.set(rest, restAt);
    const bodyAt = writePrefix(bytes, restAt + rest.length, BODY_FIELD, size);
    if (typeof content === "string") bytes.write(content, bodyAt);
    else bytes.set(content, bodyAt);
    return { bytes, goesAlone: rest.length > SHARED_ENVELOPE_BYTES };
  } catch (cause) {
    // It may hold half of this message.
    writer = new BinaryWriter();
    if (cause instanceof InvalidError) throw cause;
    throw new InvalidError(`the message cannot be encoded: ${messageOf(cause)}`, { cause });
  }
}

/** All of a message but its body. */
function envelope(
  exchange: string,
  routingKey: string,
  bodyIsJson: boolean,
  options: PublishOptions | undefined,
): api.Message {
  if (typeof exchange !== "string" || typeof routingKey !== "string") {
    throw new InvalidError("a queue, an exchange and a routing key must be strings");
  }
  const properties = options?.properties && toProperties(options.properties);
  if (properties && bodyIsJson) properties.contentType ||= JSON_PROPERTIES.contentType;
  return {
    exchange,
    routingKey,
    body: NO_BODY,
    headers: headersOf(options),
    properties: properties ?? (bodyIsJson ? JSON_PROPERTIES : undefined),
    job: options && jobOf(options),
  };
}

function headersOf(options: PublishOptions | undefined): Map<string, api.Value> {
  const headers = options?.headers;
  const trace = options?.trace ?? (headers?.traceparent ? undefined : currentTrace.getStore());
  if (!trace?.traceparent) return headers ? toValues(headers) : NO_HEADERS;
  const values = toValues(headers ?? {}).set("traceparent", { stringValue: trace.traceparent });
  return trace.tracestate ? values.set("tracestate", { stringValue: trace.tracestate }) : values;
}

function jobOf(options: PublishOptions): api.JobOptions {
  if (options.delay !== undefined && options.runAt !== undefined) {
    throw new InvalidError("give delay or runAt, not both");
  }
  return {
    delay: toDuration("delay", options.delay),
    runAt: toTimestamp("runAt", options.runAt),
    timeLimit: toDuration("timeLimit", options.timeLimit),
    group: options.group ?? "",
    uniqueKey: options.uniqueKey ?? "",
    replace: options.replace ?? false,
    idempotencyKey: options.idempotencyKey ?? "",
    keepOutcome: options.keepOutcome ?? false,
    maxAttempts: options.maxAttempts ?? 0,
  };
}
