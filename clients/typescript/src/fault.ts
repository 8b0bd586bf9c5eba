// How a call ended badly: read from its gRPC status, and judged by what to do next.

import { type StatusObject, status } from "@grpc/grpc-js";
import * as errors from "./errors.js";
import { field, fields } from "./wire.js";

/** Plain data, which can pass between threads. */
export interface Fault {
  code: number;
  reason: string;
  message: string;
}

export function faultOf({ code, details, metadata }: StatusObject): Fault {
  const [packed] = metadata.get("grpc-status-details-bin");
  // google.rpc.Status has its details in field 3, each an Any: a type's name and its bytes.
  const info = (Buffer.isBuffer(packed) ? fields(packed, 3) : [])
    .filter((any) => field(any, 1).toString().endsWith("/google.rpc.ErrorInfo"))
    .map((any) => field(any, 2))
    .find((info) => field(info, 2).toString() === "leveret");
  const message = details || "the server ended the call";
  return { code, reason: info ? field(info, 1).toString() : "", message };
}

const PASSING_REASONS = ["OUTCOME_UNKNOWN", "TOO_MANY_LOGINS"];
/** With no reason, these come from a proxy or another kind of server, which will say so again. */
const LASTING_CODES = [
  status.INVALID_ARGUMENT,
  status.UNAUTHENTICATED,
  status.PERMISSION_DENIED,
  status.UNIMPLEMENTED,
];

/** Whether the same call may succeed later. */
export function willPass({ code, reason }: Fault): boolean {
  if (code === status.UNAVAILABLE) return true;
  return reason ? PASSING_REASONS.includes(reason) : !LASTING_CODES.includes(code);
}

const CLASSES: Record<number, typeof errors.LeveretError> = {
  [status.NOT_FOUND]: errors.NotFoundError,
  [status.INVALID_ARGUMENT]: errors.InvalidError,
  [status.FAILED_PRECONDITION]: errors.ConflictError,
  [status.UNAUTHENTICATED]: errors.UnauthenticatedError,
  [status.PERMISSION_DENIED]: errors.DeniedError,
  [status.DEADLINE_EXCEEDED]: errors.TimeoutError,
};

export function errorOf(fault: Fault): errors.LeveretError {
  const { code, reason, message } = fault;
  if (reason === "QUEUE_FULL") return new errors.QueueFullError(message, { reason });
  const Class = CLASSES[code] ?? (willPass(fault) ? errors.UnavailableError : errors.LeveretError);
  return new Class(message, { reason });
}
