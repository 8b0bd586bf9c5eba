// The scenarios' agent: lines of JSON in, calls of the library out. See clients/scenarios/README.md.

import { createInterface } from "node:readline";
import * as leveret from "leveret";
import { handler, say } from "./handler.js";

interface Outgoing {
  queue?: string;
  exchange: string;
  routing_key: string;
  body: string;
  pad?: number;
  headers?: leveret.Headers;
  content_type?: string;
  traceparent?: string;
  tracestate?: string;
  delay_ms?: number;
  time_limit_ms?: number;
  max_attempts?: number;
  group?: string;
  unique_key?: string;
  idempotency_key?: string;
  keep_outcome?: boolean;
  allow_unroutable?: boolean;
}

/** The fields of all commands. Each reads only its own. */
interface Command extends leveret.JobRef {
  n: number;
  op: keyof typeof OPERATIONS;
  exchange: string;
  pattern: string;
  body: string;
  messages: Outgoing[];
  close?: boolean;
  max_length?: number;
  max_attempts?: number;
  concurrency?: number;
  prefetch?: number;
  grace_ms?: number;
  shutdown_ms?: number;
  timeout_ms?: number;
}

const KINDS = {
  not_found: leveret.NotFoundError,
  invalid: leveret.InvalidError,
  unauthenticated: leveret.UnauthenticatedError,
  denied: leveret.DeniedError,
  queue_full: leveret.QueueFullError,
  unavailable: leveret.UnavailableError,
  outcome_unknown: leveret.OutcomeUnknownError,
  timeout: leveret.TimeoutError,
  job_failed: leveret.JobFailedError,
};

const [, , timeout] = process.argv;
const client = new leveret.Client(undefined, { publishTimeout: timeout ? +timeout : undefined });
let worker: leveret.Worker | undefined;

function publish(it: Outgoing): Promise<leveret.Enqueued> {
  const body = it.body + "x".repeat(it.pad ?? 0);
  const options: leveret.PublishOptions = {
    headers: it.headers,
    properties: { contentType: it.content_type },
    trace: { traceparent: it.traceparent, tracestate: it.tracestate },
    delay: it.delay_ms,
    timeLimit: it.time_limit_ms,
    maxAttempts: it.max_attempts,
    group: it.group,
    uniqueKey: it.unique_key,
    idempotencyKey: it.idempotency_key,
    keepOutcome: it.keep_outcome,
    allowUnroutable: it.allow_unroutable,
  };
  return it.queue === undefined
    ? client.publish(it.exchange, it.routing_key, body, options)
    : client.enqueue(it.queue, body, options);
}

const OPERATIONS = {
  declare_queue: (it: Command) =>
    client.declareQueue(it.queue, { maxLength: it.max_length, maxAttempts: it.max_attempts }),
  declare_exchange: (it: Command) => client.declareExchange(it.exchange, "topic"),
  bind: (it: Command) => client.bind(it.exchange, it.queue, it.pattern),
  async publish(it: Command) {
    const outcomes = it.messages.map((message) => outcomeOf(() => publish(message)));
    if (it.close) await client.close();
    return Promise.all(outcomes);
  },
  work(it: Command) {
    worker = client.work(it.queue, handler(client), {
      concurrency: it.concurrency,
      prefetch: it.prefetch,
      grace: it.grace_ms,
      shutdownTimeout: it.shutdown_ms,
    });
    return worker.run();
  },
  stop: () => worker?.stop(),
  subscribe: (it: Command) => client.subscribe(it.exchange, it.pattern, handler(client)),
  request: async (it: Command) =>
    (await client.request(it.queue, it.body, { timeout: it.timeout_ms })).text(),
  wait: async (it: Command) => (await client.wait(it, { timeout: it.timeout_ms })).text(),
  get: async (it: Command) => ({ state: (await client.get(it)).state }),
  cancel: (it: Command) => client.cancel(it),
};

async function outcomeOf(call: () => unknown): Promise<object> {
  try {
    return { ok: (await call()) ?? null };
  } catch (error) {
    const [kind] = Object.entries(KINDS).find(([, Class]) => error instanceof Class) ?? ["other"];
    const { reason, message } = error as leveret.LeveretError;
    return { error: { kind, reason, message } };
  }
}

createInterface(process.stdin)
  .on("line", async (line) => {
    const command: Command = JSON.parse(line);
    say({ n: command.n, ...(await outcomeOf(() => OPERATIONS[command.op](command))) });
  })
  .on("close", () => process.stdout.write("", () => process.exit()));
