// Request and reply: one ephemeral queue takes the replies to all of a client's requests.

import { randomUUID } from "node:crypto";
import { deliveriesOf, type Link, type Links } from "./consume/link.js";
import { type Notice, RECEIPT_ENCODING } from "./consume/protocol.js";
import { ClosedError, OutcomeUnknownError } from "./errors.js";
import { errorOf } from "./fault.js";
import type { Properties } from "./headers.js";
import { Message } from "./message.js";
import { type CallOptions, Deferred, within } from "./time.js";

const PREFETCH = 1000;

interface Request {
  /** Publishes it. Unset once that is done. */
  send?: (replyTo: string) => void;
  reply: Deferred<Message>;
}

export class Replies {
  readonly #links: Links;
  /** By correlation id. */
  readonly #requests = new Map<string, Request>();
  #link?: Link;
  #queue?: string;

  constructor(links: Links) {
    this.#links = links;
  }

  /** `publish` sends the request, with the properties that bring its reply here. */
  async request(options: CallOptions, publish: (address: Properties) => Promise<unknown>) {
    const correlationId = randomUUID();
    const reply = new Deferred<Message>();
    const send = (replyTo: string) => publish({ replyTo, correlationId }).catch(reply.reject);
    try {
      return await within("no reply came", options, () => {
        this.#link ??= this.#open();
        this.#requests.set(correlationId, { send: this.#queue ? undefined : send, reply });
        if (this.#queue) send(this.#queue);
        return reply.promise;
      });
    } finally {
      this.#requests.delete(correlationId);
    }
  }

  #open(): Link {
    const wanted = { ephemeral: { bindings: [] }, prefetch: PREFETCH };
    const link = this.#links.open(wanted, (notice) => this.#hear(notice));
    // A request's own timer keeps the program running.
    link.unref();
    return link;
  }

  #hear(notice: Notice): void {
    if (notice.kind === "deliveries") {
      const deliveries = deliveriesOf(notice.response);
      for (const { message } of deliveries) {
        const request = this.#requests.get(message?.properties?.correlationId ?? "");
        if (message) request?.reply.resolve(new Message(message));
      }
      const acks = deliveries.map(({ receipt }) => receipt.toString(RECEIPT_ENCODING));
      this.#link?.send({ kind: "settle", acks, others: [] });
    } else if (notice.kind === "subscribed") {
      this.#queue = notice.queue;
      for (const request of this.#requests.values()) {
        request.send?.(notice.queue);
        request.send = undefined;
      }
    } else if (notice.kind === "broken") {
      this.#queue = undefined;
      const message = "the connection broke, so no reply can come; the request may still be served";
      for (const { send, reply } of this.#requests.values()) {
        if (!send) reply.reject(new OutcomeUnknownError(message, { cause: errorOf(notice.fault) }));
      }
    } else if (notice.kind === "ended") {
      this.#end(notice.fault ? errorOf(notice.fault) : new ClosedError("the client was closed"));
    }
  }

  #end(error: Error): void {
    this.#link = this.#queue = undefined;
    for (const { reply } of this.#requests.values()) reply.reject(error);
  }

  /** The queue goes when its connection does. */
  close(): void {
    this.#link?.close();
    this.#end(new ClosedError("the client was closed"));
  }
}
