// One gRPC channel, with the login on every call, and calls that outlast a restart.

import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import { ClosedError, TimeoutError, UnavailableError } from "./errors.js";
import { errorOf, type Fault, faultOf, willPass } from "./fault.js";
import type { Target } from "./target.js";
import { backoff, CALL_TIMEOUT, type CallOptions, checkSpan } from "./time.js";
import { asIs } from "./wire.js";

/** The largest body that a server can be set to take, with room for the rest of its message. */
export const RESPONSE_BYTES = 513 << 20;

const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 10_000,
  "grpc.max_receive_message_length": RESPONSE_BYTES,
  // The stock 64 KiB would cost a round trip for every few dozen jobs.
  "grpc-node.flow_control_window": 4 << 20,
  "grpc.enable_retries": 0,
  "grpc.enable_channelz": 0,
  "grpc.use_local_subchannel_pool": 1,
};

/** The second is what the server says, if it sees the deadline pass first. */
const DEADLINE_CODES = [grpc.status.DEADLINE_EXCEEDED, grpc.status.CANCELLED];

export type StubClass<T> = new (
  address: string,
  credentials: grpc.ChannelCredentials,
  options?: grpc.ClientOptions,
) => T;

interface Method<Request, Response> {
  path: string;
  requestSerialize(request: Request): Buffer;
  responseDeserialize(bytes: Buffer): Response;
}

export type ByteStream = grpc.ClientDuplexStream<Buffer, Buffer>;

export class Connection {
  readonly #target: Target;
  readonly #credentials: grpc.ChannelCredentials;
  readonly #channel: grpc.Channel;
  readonly #client: grpc.Client;
  /** Ends each call in progress. */
  readonly #calls = new Set<AbortController>();
  #isClosed = false;

  constructor(target: Target) {
    const { address, tls } = target;
    const bytes = (pem?: string) => (pem ? Buffer.from(pem) : null);
    this.#target = target;
    this.#credentials = tls
      ? grpc.credentials.createSsl(bytes(tls.ca), bytes(tls.key), bytes(tls.cert))
      : grpc.credentials.createInsecure();
    this.#channel = new grpc.Channel(`dns:${address}`, this.#credentials, CHANNEL_OPTIONS);
    this.#client = this.stub(grpc.Client);
  }

  stub<T>(Stub: StubClass<T>): T {
    return new Stub(this.#target.address, this.#credentials, {
      channelOverride: this.#channel,
      callInvocationTransformer: (call) => {
        const metadata = call.metadata.clone();
        for (const [key, value] of Object.entries(this.#target.metadata)) {
          if (metadata.get(key).length === 0) metadata.set(key, value);
        }
        return { ...call, metadata };
      },
    });
  }

  /** Whether what is written now will reach a socket. If not, `changed` is called at a change. */
  isReady(changed: () => void): boolean {
    const state = this.#channel.getConnectivityState(true);
    if (state === grpc.connectivityState.READY) return true;
    this.#channel.watchConnectivityState(state, Infinity, changed);
    return false;
  }

  /** Opens a stream. `ended` is called once, after the last `received`. */
  stream(path: string, received: (bytes: Buffer) => void, ended: (fault: Fault) => void) {
    const stream: ByteStream = this.#client.makeBidiStreamRequest(path, asIs, asIs);
    stream.on("data", received);
    // The status says the same, but responses may still be buffered behind either.
    stream.on("error", () => {});
    stream.on("status", (status) => {
      const end = () => ended(faultOf(status));
      if (stream.readableEnded) end();
      else stream.once("end", end);
    });
    return stream;
  }

  /** Makes a call that is safe to repeat, and repeats it until it is answered or out of time. */
  async call<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    { timeout = CALL_TIMEOUT, signal }: CallOptions = {},
  ): Promise<Response> {
    if (this.#isClosed) throw new ClosedError("the client is closed");
    signal?.throwIfAborted();
    const deadline = Date.now() + checkSpan("timeout", timeout);
    const bytes = method.requestSerialize(request);
    const ending = new AbortController();
    const abort = () => ending.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.#calls.add(ending);
    try {
      for (let failures = 0; ; failures++) {
        const answer = await this.#attempt(method.path, bytes, deadline, ending.signal);
        if (Buffer.isBuffer(answer)) return method.responseDeserialize(answer);
        ending.signal.throwIfAborted();
        if (!willPass(answer)) throw errorOf(answer);
        const [pause, left] = [backoff(failures), deadline - Date.now()];
        await sleep(Math.max(0, Math.min(pause, left)));
        ending.signal.throwIfAborted();
        if (pause < left) continue;
        if (!DEADLINE_CODES.includes(answer.code)) throw this.unreachable(timeout, answer);
        throw new TimeoutError(`no answer came within ${timeout} ms`);
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#calls.delete(ending);
    }
  }

  #attempt(path: string, request: Buffer, deadline: number, signal: AbortSignal) {
    return new Promise<Buffer | Fault>((resolve) => {
      const call = this.#client.makeUnaryRequest(
        path,
        asIs,
        asIs,
        request,
        { deadline },
        (error, response) => {
          signal.removeEventListener("abort", cancel);
          resolve(error ? faultOf(error) : (response as Buffer));
        },
      );
      const cancel = () => call.cancel();
      signal.addEventListener("abort", cancel);
    });
  }

  unreachable(timeout: number, last: Fault | undefined): UnavailableError {
    const cause = last ? `: ${last.message}` : "";
    return new UnavailableError(`could not reach ${this.#target.address} in ${timeout} ms${cause}`);
  }

  close(): void {
    this.#isClosed = true;
    for (const call of this.#calls) call.abort(new ClosedError("the client was closed"));
    this.#channel.close();
  }
}
