// The program's side of the streams' thread.

import { join } from "node:path";
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker as Thread,
} from "node:worker_threads";
import { status } from "@grpc/grpc-js";
import { RESPONSE_BYTES } from "../connection.js";
import { ConsumeResponse, type Delivery, Subscribe } from "../gen/leveret/v1/broker.js";
import type { Target } from "../target.js";
import type { Command, Notice, Opening } from "./protocol.js";

/** One subscription. While it is open, it keeps the program running. */
export class Link {
  readonly #port: MessagePort;
  readonly #hear: (notice: Notice) => void;

  constructor(port: MessagePort, hear: (notice: Notice) => void) {
    this.#port = port;
    this.#hear = hear;
    port.on("message", hear);
  }

  send(command: Command): void {
    this.#port.postMessage(command);
  }

  /** Hears what has come, without a turn of the event loop. */
  poll(): void {
    for (let next = receiveMessageOnPort(this.#port); next; ) {
      this.#hear(next.message);
      next = receiveMessageOnPort(this.#port);
    }
  }

  /** Lets the program end while this is open. */
  unref(): void {
    this.#port.unref();
  }

  /** Ends it, since the thread is gone. */
  abandon(message: string): void {
    this.#hear({ kind: "ended", fault: { code: status.INTERNAL, reason: "", message } });
  }

  close(): void {
    this.#port.close();
  }
}

/** Starts the thread when a first subscription needs it. */
export class Links {
  readonly #target: Target;
  readonly #open = new Set<Link>();
  #thread?: Thread;

  constructor(target: Target) {
    this.#target = target;
  }

  /** `hear` gets `ended` last, and once. */
  open(wanted: Partial<Subscribe>, hear: (notice: Notice) => void): Link {
    const { port1, port2 } = new MessageChannel();
    const subscribe = Subscribe.fromPartial({ ...wanted, maxResponseBytes: RESPONSE_BYTES });
    const link = new Link(port1, (notice) => {
      if (!this.#open.has(link)) return;
      if (notice.kind === "ended") {
        this.#open.delete(link);
        link.close();
      }
      hear(notice);
    });
    this.#open.add(link);
    this.#thread ??= this.#start();
    this.#thread.postMessage({ subscribe, port: port2 } satisfies Opening, [port2]);
    return link;
  }

  #start(): Thread {
    // The program's own flags, such as its loaders, are not meant for this thread.
    const options = { workerData: this.#target, execArgv: [] };
    const thread = new Thread(join(__dirname, "thread.js"), options);
    thread.on("error", (error) => {
      this.#thread = undefined;
      for (const link of this.#open) link.abandon(`the streams' thread failed: ${error.stack}`);
    });
    thread.unref();
    return thread;
  }

  async close(): Promise<void> {
    await this.#thread?.terminate();
  }
}

export function deliveriesOf({ buffer, byteOffset, length }: Uint8Array): Delivery[] {
  return ConsumeResponse.decode(Buffer.from(buffer, byteOffset, length)).deliveries;
}
