// W3C trace context, which passes from a job to whatever its handler publishes.

import { AsyncLocalStorage } from "node:async_hooks";

export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

/** That of the job being handled. It costs nothing until a job has one. */
export const currentTrace = new AsyncLocalStorage<TraceContext | undefined>();
