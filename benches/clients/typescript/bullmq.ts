import { Queue, Worker } from "bullmq";
import { BODY, QUEUE, type System } from "./system.js";

export async function bullmq(url: string, concurrency: number): Promise<System> {
  const { hostname, port } = new URL(url);
  const connection = { host: hostname, port: Number(port) };
  // Like Leveret, it then keeps nothing of a job that is done.
  const queue = new Queue(QUEUE, { connection, defaultJobOptions: { removeOnComplete: true } });
  let handler = () => {};
  const options = { connection, concurrency, autorun: false };
  const worker = new Worker(QUEUE, async () => handler(), options);
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  return {
    enqueue: (count) =>
      queue.addBulk(Array.from({ length: count }, () => ({ name: "job", data: BODY }))),
    async work(handle, finished) {
      handler = handle;
      void worker.run();
      await finished;
      await worker.close();
    },
    count: () => queue.getJobCountByTypes("waiting", "active", "delayed", "failed"),
    async close() {
      await worker.close();
      await queue.close();
    },
  };
}
