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

const HEIGHT = 800;
const DIALOGS: Record<string, string[]> = {
  queues: ["New queue"],
  queue: ["Publish", "Delete"],
  settings: ["Change Rate"],
  exchanges: ["New exchange"],
  exchange: ["Add binding"],
  users: ["New user"],
  permissions: ["New permission"],
  policies: ["Edit"],
};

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
    async function save(name: string) {
      const height = await page.evaluate(() => document.documentElement.scrollHeight);
      await page.setViewportSize({ width, height });
      await sleep(400);
      await page.screenshot({ path: `../target/screenshots/${look}-${name}.png` });
      await page.setViewportSize({ width, height: HEIGHT });
    }
    await page.setViewportSize({ width, height: HEIGHT });
    for (const [name, address] of Object.entries(pages)) {
      await me.open(...address);
      await save(name);
      for (const button of DIALOGS[name] ?? []) {
        await me.button(button).first().click();
        await save(`${name}-${button.replaceAll(" ", "-")}`);
        await me.backOut();
      }
    }
  }
  isTrading = false;
  await trading;
});
