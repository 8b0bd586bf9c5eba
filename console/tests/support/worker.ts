import { resolve } from "node:path";
import { promisify } from "node:util";
import { credentials, loadPackageDefinition, type ServiceClientConstructor } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const includeDirs = [resolve(import.meta.dirname, "../../../proto")];
const { leveret } = loadPackageDefinition(
  loadSync("leveret/v1/broker.proto", { includeDirs, longs: String, defaults: true }),
) as unknown as { leveret: { v1: { Broker: ServiceClientConstructor } } };

type Done<T> = (error: Error | null, reply: T) => void;
type Body = string | Buffer;

/** A gRPC client, which puts jobs into each of their states. */
export class Worker {
  private readonly broker;

  constructor(address: string) {
    this.broker = new leveret.v1.Broker(address, credentials.createInsecure(), {
      "grpc.enable_http_proxy": 0,
    });
  }

  close() {
    this.broker.close();
  }

  private call<T>(method: string, request: object) {
    const call = this.broker[method]!.bind(this.broker) as (request: object, done: Done<T>) => void;
    return promisify(call)(request);
  }

  async publish(routingKey: string, bodies: Body[], more: object = {}) {
    const messages = bodies.map((body) => ({ routingKey, body: Buffer.from(body), ...more }));
    return (await this.call<{ ids: string[] }>("publish", { messages, allowUnroutable: true })).ids;
  }

  /** Takes the next jobs, holds them for an hour, and does `action` to each. */
  async take(queue: string, maxMessages: number, action?: object) {
    const pull = { queue, maxMessages, lease: { seconds: 3600 } };
    const { deliveries } = await this.call<{ deliveries: { receipt: Buffer }[] }>("pull", pull);
    const settlements = deliveries.map(({ receipt }) => ({ receipt, ...action }));
    if (action && settlements.length > 0) await this.call("settle", { settlements });
  }

  /** The queue must have nothing waiting. */
  async publishDead(queue: string, bodies: Body[], reason: string, more: object = {}) {
    const ids = await this.publish(queue, bodies, more);
    await this.take(queue, ids.length, { fail: { reason, noRetry: true } });
    return ids;
  }
}
