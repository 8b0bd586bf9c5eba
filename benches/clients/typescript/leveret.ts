import { promisify } from "node:util";
import { Client } from "leveret";
import { type GetQueueRequest, type GetQueueResponse, TopologyClient } from "leveret/api";
import { BODY, QUEUE, type System } from "./system.js";

export async function leveret(url: string, concurrency: number): Promise<System> {
  const client = new Client(url);
  await client.declareQueue(QUEUE);
  // Start-up includes the workers' thread, with its connection.
  await (await client.subscribe("amq.fanout", "", () => {})).stop();
  const topology = client.stub(TopologyClient);
  const getQueue = promisify<GetQueueRequest, GetQueueResponse>(topology.getQueue.bind(topology));
  return {
    enqueue: (count) =>
      Promise.all(Array.from({ length: count }, () => client.enqueue(QUEUE, BODY))),
    async work(handle, finished) {
      const worker = client.work(QUEUE, async () => handle(), { concurrency });
      await finished;
      await worker.stop();
    },
    async count() {
      const { queue } = await getQueue({ name: QUEUE });
      const counts = [queue?.waiting, queue?.held, queue?.delayed, queue?.dead];
      return counts.reduce((sum, count) => sum + Number(count), 0);
    },
    close: () => client.close(),
  };
}
