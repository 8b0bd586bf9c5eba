// Filling a real disk takes root, so here the server is a script.

import assert from "node:assert/strict";
import { test } from "node:test";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { Client } from "leveret";
import { type BrokerServer, BrokerService, ConsumeResponse, SettleOutcome } from "leveret/api";
import { until } from "./support.js";

test("a settlement that finds the disk full is sent again", async (t) => {
  const results: string[] = [];
  const consume: BrokerServer["consume"] = (stream) => {
    stream.on("data", ({ subscribe, settle, close }) => {
      if (subscribe) {
        const deliveries = [{ receipt: Buffer.from("receipt") }];
        stream.write(ConsumeResponse.fromPartial({ subscribed: { queue: "jobs" }, deliveries }));
      } else if (settle) {
        const [{ receipt, ack }] = settle.settlements;
        const isFirst = results.push(`${receipt}: ${ack.result}`) === 1;
        const outcomes = [isFirst ? SettleOutcome.DISK_FULL : SettleOutcome.APPLIED];
        stream.write(ConsumeResponse.fromPartial({ settled: { outcomes } }));
      } else if (close) {
        stream.end();
      }
    });
  };
  const server = new Server();
  t.after(() => server.forceShutdown());
  server.addService({ consume: BrokerService.consume }, { consume });
  const bind = promisify(server.bindAsync.bind(server));
  const client = new Client(
    `http://127.0.0.1:${await bind("127.0.0.1:0", ServerCredentials.createInsecure())}`,
  );

  client.work("jobs", () => "done");
  await until(() => results.length === 2);
  await client.close();
  assert.deepEqual(results, ["receipt: done", "receipt: done"]);
});
