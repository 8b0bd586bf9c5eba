// Headers and properties, between JavaScript's values and the API's.

import { isDate, isUint8Array } from "node:util/types";
import { InvalidError } from "./errors.js";
import * as api from "./gen/leveret/v1/message.js";
import { toDate, toDuration, toMilliseconds, toTimestamp } from "./time.js";

/** A whole number arrives as a `bigint` only if a `number` cannot hold it. */
export type HeaderValue =
  string | number | bigint | boolean | null | Uint8Array | Date | HeaderValue[] | Headers;

/** An entry that is `undefined` is left out. */
export interface Headers {
  [name: string]: HeaderValue | undefined;
}

export interface Properties extends Partial<Omit<api.Properties, "timestamp" | "expiration">> {
  /** When the application made the message. */
  timestamp?: Date;
  /** How many milliseconds the message may wait in a queue. */
  expiration?: number;
}

/** Far deeper would make its whole request unreadable, and a cycle would never end. */
const NESTING = 16;

export function toValues(headers: Headers, depth = 0): Map<string, api.Value> {
  if (Object.prototype.toString.call(headers) !== "[object Object]") {
    throw new InvalidError(`headers cannot hold ${Object.prototype.toString.call(headers)}`);
  }
  const values = new Map<string, api.Value>();
  for (const [name, value] of Object.entries(headers)) {
    if (value !== undefined) values.set(name, toValue(name, value, depth));
  }
  return values;
}

function toValue(name: string, value: HeaderValue, depth: number): api.Value {
  if (value === null) return {};
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "bigint") return { intValue: String(value) };
  if (typeof value === "number") {
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  }
  if (isUint8Array(value)) return { bytesValue: Buffer.from(value) };
  if (isDate(value)) return { timestampValue: toTimestamp(`the header ${name}`, value) };
  if (depth === NESTING) {
    const message = `the header ${name} is nested more than ${NESTING} deep`;
    throw new InvalidError(message, { reason: "HEADERS_TOO_DEEP" });
  }
  return Array.isArray(value)
    ? { listValue: { values: Array.from(value, (item) => toValue(name, item, depth + 1)) } }
    : { tableValue: { fields: toValues(value, depth + 1) } };
}

export function fromValues(values: Map<string, api.Value>): Headers {
  return Object.fromEntries(Array.from(values, ([name, value]) => [name, fromValue(value)]));
}

function fromValue(value: api.Value): HeaderValue {
  if (value.intValue !== undefined) {
    const number = Number(value.intValue);
    return Number.isSafeInteger(number) ? number : BigInt(value.intValue);
  }
  return (
    value.stringValue ??
    value.doubleValue ??
    value.boolValue ??
    value.bytesValue ??
    toDate(value.timestampValue) ??
    value.listValue?.values.map(fromValue) ??
    (value.tableValue ? fromValues(value.tableValue.fields) : null)
  );
}

export function toProperties(properties: Properties): api.Properties {
  return api.Properties.fromPartial({
    ...properties,
    timestamp: toTimestamp("timestamp", properties.timestamp),
    expiration: toDuration("expiration", properties.expiration),
  });
}

/** Leaves out what is not set. */
export function fromProperties(properties: api.Properties | undefined): Properties {
  const all: Properties = {
    ...properties,
    timestamp: toDate(properties?.timestamp),
    expiration: properties?.expiration && toMilliseconds(properties.expiration),
  };
  return Object.fromEntries(Object.entries(all).filter(([, it]) => it !== undefined && it !== ""));
}
