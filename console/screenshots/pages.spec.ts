// Saves each page in light, dark and narrow to target/screenshots, after TRAFFIC_SECONDS of traffic.

import { setTimeout as sleep } from "node:timers/promises";
import { test } from "../tests/support";
import { letters, stockShop } from "../tests/support/shop";
import type { Worker } from "../tests/support/worker";

const LOOKS = [
  { look: "light", colorScheme: "light", width: 1360 },
  { look: "dark", colorScheme: "dark", width: 1360 },
  { look: "narrow", colorScheme: "light", width: 390 },
] as const;

/** Orders come in waves, and the workers fall behind and catch up. */
async function trade(worker: Worker, second: number) {
  const wave = 1 + 0.45 * Math.sin(second / 41) + 0.2 * Math.sin(second / 13);
  const orders = letters(Math.round(40 * wave));
  await worker.publish("order.eu.paid", orders, { exchange: "orders" });
  await worker.publish("order.us.placed", orders.slice(10), { exchange: "orders" });
  const paces = { billing: 60, emails: 42, audit: 80, "fulfilment.eu": 45, "fulfilment.us": 44 };
  for (const [queue, pace] of Object.entries(paces)) await worker.take(queue, pace, { ack: {} });
}

test("screenshots", async ({ page, me, server, worker, amqp }) => {
  const pages = await stockShop(server, worker, await amqp({ connection_name: "mailer" }, "guest"));
  let [second, isTrading] = [0, true];
  const trading = (async () => {
    while (isTrading) await Promise.all([trade(worker, second++), sleep(1000)]);
  })();
  await sleep(Number(process.env.TRAFFIC_SECONDS ?? 600) * 1000);

  await me.enter("");
  for (const { look, colorScheme, width } of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 860 });
    for (const [name, address] of Object.entries(pages)) {
      await me.open(...address);
      await sleep(300);
      await page.screenshot({
        path: `../target/screenshots/${look}-${name}.png`,
        fullPage: name !== "job",
      });
    }
  }
  isTrading = false;
  await trading;
});
