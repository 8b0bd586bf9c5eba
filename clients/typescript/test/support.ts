// These tests cover what only this library has. The rest is in clients/scenarios.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, type Job, type QueueSettings } from "leveret";

assert(process.env.LEVERET_URL, "set LEVERET_URL to a throwaway server");

export async function setUp(t: TestContext, settings?: QueueSettings) {
  const client = new Client();
  t.after(() => client.close());
  const { name: queue } = await client.declareQueue(randomUUID(), settings);
  return { client, queue };
}

/** Acks the queue's next job, and returns it. */
export function take(client: Client, queue: string): Promise<Job> {
  return new Promise((resolve) => {
    const worker = client.work(queue, (job) => void worker.stop().then(() => resolve(job)));
  });
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await condition())) await sleep(5);
}
