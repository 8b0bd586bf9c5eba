// The client: everything that a program calls starts here.

import { CALL_OPTIONS, checkOptions } from "./checks.js";
import { Connection, type StubClass } from "./connection.js";
import { ackWith, failWith, type Job } from "./consume/job.js";
import { Links } from "./consume/link.js";
import type { Action } from "./consume/protocol.js";
import {
  type Handler,
  type Role,
  WORK_OPTIONS,
  Worker,
  type WorkOptions,
} from "./consume/worker.js";
import { ClosedError, InvalidError, JobFailedError, NoRetryError } from "./errors.js";
import { JobsService } from "./gen/leveret/v1/jobs.js";
import { BindRequest, TopologyService } from "./gen/leveret/v1/topology.js";
import { type Headers, toValues } from "./headers.js";
import type { Body, Message, Payload } from "./message.js";
import type { Enqueued } from "./publish/batch.js";
import type { PublishOptions } from "./publish/frame.js";
import { Publisher } from "./publish/publisher.js";
import { Replies } from "./replies.js";
import {
  checkRef,
  type JobRef,
  type JobState,
  type JobStatus,
  stateOf,
  statusOf,
} from "./status.js";
import { type LoginOptions, resolveTarget } from "./target.js";
import { type CallOptions, within } from "./time.js";
import * as topology from "./topology.js";
import { currentTrace } from "./trace.js";

export interface ClientOptions extends LoginOptions {
  /** How many milliseconds a message is sent again for. Default: 120,000. At most 270,000. */
  publishTimeout?: number;
}

export interface BindOptions extends CallOptions {
  /** For a headers exchange: the headers to match, and `x-match`. */
  arguments?: Headers;
}

export interface SubscribeOptions extends WorkOptions, BindOptions {}

export interface RequestOptions extends PublishOptions, CallOptions {}

/** Nobody shares a subscription's queue, so holding more than can start costs nothing. */
const SUBSCRIPTION_PREFETCH = 100;

/** A subscriber's message is acked whatever happens: a retry would come out of order. */
const plainAck = () => undefined;

const CLIENT_OPTIONS = ["user", "password", "caCert", "clientCert", "clientKey", "publishTimeout"];

/** It connects when it is first used, and again whenever it must. One is enough for a program. */
export class Client {
  readonly #connection: Connection;
  readonly #publisher: Publisher;
  readonly #links: Links;
  readonly #replies: Replies;
  readonly #workers = new Set<Worker>();
  #closed?: Promise<void>;
  /** A client that is closing still serves its handlers, until its workers have stopped. */
  #takesRequests = true;

  /** `url` is `http[s]://user:password@host:port/vhost`. Default: `LEVERET_URL`, or this machine. */
  constructor(url?: string, options: ClientOptions = {}) {
    checkOptions(options, CLIENT_OPTIONS);
    const target = resolveTarget(url, options);
    this.#connection = new Connection(target);
    this.#publisher = new Publisher(this.#connection, options.publishTimeout);
    this.#links = new Links(target);
    this.#replies = new Replies(this.#links);
  }

  /** Resolves once the job is on disk. Calls that overlap share requests, and keep their order. */
  enqueue(queue: string, body: Body, options?: PublishOptions): Promise<Enqueued> {
    return this.#publisher.publish("", queue, body, options);
  }

  /** Like `enqueue`, through an exchange. The answer's `queue` is empty: there may be many. */
  publish(
    exchange: string,
    routingKey: string,
    body: Body,
    options?: PublishOptions,
  ): Promise<Enqueued> {
    return this.#publisher.publish(exchange, routingKey, body, options);
  }

  /** Resolves when at most 16 MiB are unconfirmed: back-pressure for a loop that awaits nothing else. */
  ready(): Promise<void> {
    return this.#publisher.ready();
  }

  /** Starts a worker. What the handler returns is the job's result, and the reply to a request. */
  work(queue: string, handler: Handler, options: WorkOptions = {}): Worker {
    checkOptions(options, WORK_OPTIONS);
    const role = { source: { queue }, conclude: this.#conclude.bind(this), fail: failWith };
    return this.#startWorker(role, handler, options);
  }

  /** Handles what the exchange routes by `pattern` from now on. It misses what comes in an outage. */
  async subscribe(
    exchange: string,
    pattern: string,
    handler: Handler,
    options: SubscribeOptions = {},
  ): Promise<Worker> {
    checkOptions(options, [...WORK_OPTIONS, "timeout", "arguments"]);
    const binding = { exchange, routingKey: pattern, arguments: toValues(options.arguments ?? {}) };
    const source = { ephemeral: { bindings: [binding] } };
    const worker = this.#startWorker({ source, conclude: plainAck, fail: plainAck }, handler, {
      ...options,
      prefetch: options.prefetch ?? Math.max(options.concurrency ?? 1, SUBSCRIPTION_PREFETCH),
    });
    try {
      await within("the subscription was not live", options, () => worker.ready());
      return worker;
    } catch (error) {
      worker.stop().catch(() => {});
      throw error;
    }
  }

  #startWorker(part: Omit<Role, "ended">, handler: Handler, options: WorkOptions): Worker {
    if (this.#closed) throw new ClosedError("the client is closed");
    const role = { ...part, ended: () => this.#workers.delete(worker) };
    const worker: Worker = new Worker(this.#links, role, handler, options);
    this.#workers.add(worker);
    return worker;
  }

  #conclude(job: Job, value: unknown): Action | undefined | Promise<Action | undefined> {
    const hasValue = value !== undefined && value !== null;
    const ack = hasValue ? ackWith(value, Boolean(job.replyTo)) : undefined;
    if (!job.replyTo) return ack;
    const properties = { correlationId: job.properties.correlationId };
    const options = { properties, allowUnroutable: true };
    return this.enqueue(job.replyTo, value ?? "", options).then(
      () => ack,
      (error) => {
        // Running the job again would not make its reply fit.
        if (!(error instanceof InvalidError)) throw error;
        throw new NoRetryError(`cannot send the reply: ${error.message}`);
      },
    );
  }

  /** Enqueues a job, and resolves with its worker's reply. The default timeout is 30 s. */
  async request(queue: string, body: Body, options: RequestOptions = {}): Promise<Message> {
    if (!this.#takesRequests) throw new ClosedError("the client is closed");
    // It may be published later, from outside the caller's context.
    const trace = currentTrace.getStore();
    if (typeof options !== "object") checkOptions(options, CALL_OPTIONS);
    const { timeout, signal, ...message } = options;
    return this.#replies.request({ timeout, signal }, (address) => {
      const properties = { ...options.properties, ...address };
      return currentTrace.run(trace, () => this.enqueue(queue, body, { ...message, properties }));
    });
  }

  /** Resolves with the result of a job that was enqueued with `keepOutcome`. By default, no timeout. */
  async wait(job: JobRef, options: CallOptions = {}): Promise<Payload> {
    checkOptions(options, CALL_OPTIONS);
    const { timeout = Infinity, signal } = options;
    const request = { ...checkRef(job), wait: undefined };
    const response = await this.#connection.call(JobsService.waitJob, request, { timeout, signal });
    const status = statusOf(job.queue, response.job);
    if (status.state !== "completed") throw new JobFailedError(status);
    return status.result;
  }

  /** Looks at a job. One that has left its queue is found only while its outcome is kept. */
  async get(job: JobRef, options?: CallOptions): Promise<JobStatus> {
    checkOptions(options, CALL_OPTIONS);
    const response = await this.#connection.call(JobsService.getJob, checkRef(job), options);
    return statusOf(job.queue, response.job);
  }

  /** Removes a job, or aborts its handler. One that runs stays `"running"` until that has ended. */
  async cancel(job: JobRef, options?: CallOptions): Promise<JobState> {
    checkOptions(options, CALL_OPTIONS);
    const response = await this.#connection.call(JobsService.cancelJob, checkRef(job), options);
    return stateOf(response.state);
  }

  /** Creates a durable queue, unless it exists. */
  async declareQueue(
    name: string,
    settings: topology.QueueSettings & CallOptions = {},
  ): Promise<topology.Declared> {
    const request = topology.queueDeclaration(name, settings);
    const response = await this.#connection.call(TopologyService.declareQueue, request, settings);
    const { created, differingSettings } = response;
    return { name: response.name, created, differingSettings };
  }

  /** Creates a durable exchange, unless it exists. */
  async declareExchange(
    name: string,
    type: topology.ExchangeType = "topic",
    settings: topology.ExchangeSettings & CallOptions = {},
  ): Promise<topology.Declared> {
    const request = topology.exchangeDeclaration(name, type, settings);
    const response = await this.#connection.call(
      TopologyService.declareExchange,
      request,
      settings,
    );
    return { name, created: response.created, differingSettings: response.differingSettings };
  }

  /** Has the exchange route the messages that match `pattern` to the queue. */
  async bind(
    exchange: string,
    queue: string,
    pattern = "",
    options: BindOptions = {},
  ): Promise<void> {
    checkOptions(options, [...CALL_OPTIONS, "arguments"]);
    const request = BindRequest.fromPartial({ exchange, queue, routingKey: pattern });
    request.arguments = toValues(options.arguments ?? {});
    await this.#connection.call(TopologyService.bind, request, options);
  }

  /** A generated client from `leveret/api`, on this connection and with this login. Do not close it. */
  stub<T>(Stub: StubClass<T>): T {
    return this.#connection.stub(Stub);
  }

  /** Stops the workers, waits for the answers to what was published, and disconnects. */
  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    const stopping = Array.from(this.#workers, (worker) => worker.stop());
    if (stopping.length > 0) await Promise.allSettled(stopping);
    this.#takesRequests = false;
    this.#replies.close();
    await this.#publisher.close();
    this.#connection.close();
    await this.#links.close();
  }
}
