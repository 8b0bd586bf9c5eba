// Prints the seconds that COUNT jobs of 1 KiB took.

import assert from "node:assert/strict";
import { CHUNK, CHUNKS, type System } from "./system.js";

const USAGE = "usage: bench leveret|peer enqueue|work URL COUNT CONCURRENCY PREFETCH";

async function enqueue(system: System, count: number): Promise<void> {
  let left = count;
  const produce = async () => {
    while (left > 0) {
      const chunk = Math.min(left, CHUNK);
      left -= chunk;
      await system.enqueue(chunk);
    }
  };
  await Promise.all(Array.from({ length: CHUNKS }, produce));
}

async function work(system: System, count: number): Promise<void> {
  let handled = 0;
  let finish = () => {};
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  await system.work(() => {
    if (++handled === count) finish();
  }, finished);
  assert.equal(handled, count);
}

async function main([name, phase, url, ...numbers]: string[]): Promise<void> {
  const [count = 0, concurrency = 0, prefetch] = numbers.map(Number);
  const isKnown =
    (name === "leveret" || name === "peer") && (phase === "enqueue" || phase === "work");
  assert(isKnown && url && count > 0, USAGE);
  assert.equal(prefetch, concurrency, "BullMQ holds as many jobs as it runs");
  const open =
    name === "peer" ? (await import("./bullmq.js")).bullmq : (await import("./leveret.js")).leveret;
  const system = await open(url, concurrency);
  const [run, before, after] = phase === "work" ? [work, count, 0] : [enqueue, 0, count];

  assert.equal(await system.count(), before);
  const start = performance.now();
  await run(system, count);
  const seconds = (performance.now() - start) / 1000;
  assert.equal(await system.count(), after);
  await system.close();
  console.log(seconds.toFixed(4));
}

void main(process.argv.slice(2));
