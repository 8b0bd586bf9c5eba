// Bodies on their way out, and messages on their way in.

import { isAnyArrayBuffer, isUint8Array } from "node:util/types";
import { InvalidError } from "./errors.js";
import type * as api from "./gen/leveret/v1/message.js";
import { fromProperties, fromValues, type Headers, type Properties } from "./headers.js";
import type { TraceContext } from "./trace.js";

/** Bytes go as they are, a string as UTF-8, and anything else as JSON. */
export type Body = Uint8Array | string | number | boolean | null | object;

export function isJson(body: unknown): boolean {
  return typeof body !== "string" && !ArrayBuffer.isView(body) && !isAnyArrayBuffer(body);
}

export function contentOf(body: unknown): Uint8Array | string {
  if (typeof body === "string" || isUint8Array(body)) return body;
  if (ArrayBuffer.isView(body)) return Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  if (isAnyArrayBuffer(body)) return Buffer.from(body);
  // JSON would make `{}` of a Promise, a Map, a Blob and their like.
  const { [Symbol.toStringTag]: kind, toJSON } = Object(body);
  if (kind && !toJSON) throw new InvalidError(`a body cannot be a ${kind}`);
  const json = JSON.stringify(body);
  if (json === undefined) throw new InvalidError(`a body cannot be ${typeof body}`);
  return json;
}

/** The bytes of a message or of a result. */
export class Payload {
  constructor(readonly body: Buffer) {}

  text(): string {
    return this.body.toString();
  }

  /** Parses the body. Nothing checks that it is a `T`. */
  // biome-ignore lint/suspicious/noExplicitAny: as with JSON.parse, the caller knows the shape.
  json<T = any>(): T {
    return JSON.parse(this.text().replace(/^\uFEFF/, ""));
  }
}

/** A message that has been received. */
export class Message extends Payload {
  readonly exchange: string;
  readonly routingKey: string;
  readonly #message: api.Message;
  #headers?: Headers;
  #properties?: Properties;

  /** @internal */
  constructor(message: api.Message) {
    super(message.body);
    this.exchange = message.exchange;
    this.routingKey = message.routingKey;
    this.#message = message;
  }

  get headers(): Headers {
    this.#headers ??= fromValues(this.#message.headers);
    return this.#headers;
  }

  get properties(): Properties {
    this.#properties ??= fromProperties(this.#message.properties);
    return this.#properties;
  }

  /** The W3C trace context in its headers, if it has one. */
  get trace(): TraceContext | undefined {
    const { headers } = this.#message;
    const traceparent = headers.get("traceparent")?.stringValue;
    if (!traceparent) return undefined;
    return { traceparent, tracestate: headers.get("tracestate")?.stringValue };
  }
}
