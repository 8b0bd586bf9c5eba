export {
  type BindOptions,
  Client,
  type ClientOptions,
  type RequestOptions,
  type SubscribeOptions,
} from "./client.js";
export { Job } from "./consume/job.js";
export { type Handler, Worker, type WorkOptions } from "./consume/worker.js";
export {
  ClosedError,
  ConflictError,
  DeniedError,
  InvalidError,
  JobFailedError,
  JobStoppedError,
  LeveretError,
  NoRetryError,
  NotFoundError,
  OutcomeUnknownError,
  QueueFullError,
  RetryAfterError,
  type StopReason,
  TimeoutError,
  UnauthenticatedError,
  UnavailableError,
} from "./errors.js";
export type { Headers, HeaderValue, Properties } from "./headers.js";
export { type Body, Message, Payload } from "./message.js";
export type { Enqueued } from "./publish/batch.js";
export type { PublishOptions } from "./publish/frame.js";
export type { JobEnding, JobRef, JobState, JobStatus } from "./status.js";
export type { CallOptions } from "./time.js";
export type { Declared, ExchangeSettings, ExchangeType, QueueSettings } from "./topology.js";
export type { TraceContext } from "./trace.js";
