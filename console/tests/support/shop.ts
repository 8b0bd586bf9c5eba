// A small shop's queues, with something on every page.

import type { ChannelModel } from "amqplib";
import type { Server } from "./server";
import type { Worker } from "./worker";

const TIMEOUT = `SMTPServerDisconnected: connection to mail.example.com:587 timed out after 30 s
  File "app/mail.py", line 48, in send
    smtp.send_message(letter)`;

export function letters(total: number, first = 48_210) {
  const names = ["ada", "grace", "linus", "margaret", "edsger", "barbara", "ken"];
  return Array.from({ length: total }, (_, index) =>
    JSON.stringify({
      to: `${names[index % names.length]}@example.com`,
      template: "receipt",
      order: first + index,
    }),
  );
}

async function declare(server: Server) {
  const queues = [
    "billing",
    "fulfilment.eu",
    "fulfilment.us",
    "audit",
    "unrouted",
    "webhooks",
    "reports",
  ];
  await Promise.all([
    ...queues.map((name) => server.queue(name)),
    server.queue("emails", { max_attempts: 5, time_limit: 120_000 }),
    server.queue("video.encode", { max_running: 8 }),
    server.queue("search.index", { paused: true, max_length: 5000 }),
    server.exchange("orders", "topic", { arguments: { "alternate-exchange": "lost" } }),
    server.exchange("lost", "fanout"),
    server.exchange("paid", "fanout"),
    server.api("PUT", "vhosts/staging"),
    server.user("shop", ""),
    server.user("ada", "monitoring", "/", "^(emails|reports)$"),
  ]);
  await Promise.all([
    server.queue("emails", {}, "staging"),
    server.bind("orders", "q", "fulfilment.eu", "order.eu.*"),
    server.bind("orders", "q", "fulfilment.us", "order.us.*"),
    server.bind("orders", "q", "audit", "order.#"),
    server.bind("orders", "e", "paid", "order.*.paid"),
    server.bind("paid", "q", "billing", ""),
    server.bind("paid", "q", "emails", ""),
    server.bind("lost", "q", "unrouted", ""),
    server.api("PUT", "policies/%2F/fulfilment-limits", {
      pattern: "^fulfilment\\.",
      "apply-to": "queues",
      definition: { "max-length": 100_000, overflow: "reject-publish" },
    }),
    server.cli(
      "schedule",
      "put",
      "nightly-report",
      "reports",
      "{}",
      "--cron",
      "30 2 * * MON-FRI",
      "--time-zone",
      "Europe/Berlin",
    ),
    server.cli("schedule", "put", "poll-carriers", "webhooks", "{}", "--every", "90s"),
  ]);
}

/** Gives the address of each page, by a name for it. */
export async function stockShop(server: Server, worker: Worker, connection: ChannelModel) {
  await declare(server);
  const more = {
    headers: { tenant: { stringValue: "acme" }, locale: { stringValue: "en-GB" } },
    properties: { contentType: "application/json" },
  };
  const [dead] = await worker.publishDead("emails", letters(4), TIMEOUT, more);
  await worker.publish("emails", letters(12, 48_300), more);
  await worker.take("emails", 12, { fail: { reason: TIMEOUT, retryAfter: { seconds: 2400 } } });
  await worker.publish("emails", letters(240, 48_400), more);
  await worker.publish("search.index", letters(1830));
  await worker.publish(
    "video.encode",
    letters(37).map((_, index) => `{"upload":"clip-${index}.mov"}`),
  );
  for (const done of [1210, 640, 95]) {
    await worker.take("video.encode", 1, {
      progress: { done, total: 1440, text: "encoding 1080p" },
    });
  }
  await worker.publish("refund", letters(3), { exchange: "amq.topic" });
  const channel = (await connection.createChannel()).on("error", () => undefined);
  await channel.prefetch(10);
  await channel.consume("emails", () => undefined, { consumerTag: "mailer-1" });

  const queue = (name: string, params = {}) => ["queue", { vhost: "/", name, ...params }] as const;
  const { name } = (
    await server.api<{ name: string; protocol: string }[]>("GET", "connections")
  ).find(({ protocol }) => protocol !== "gRPC")!;
  const lists =
    "queues exchanges schedules connections policies users vhosts permissions definitions";
  const pages: Record<string, readonly [string, Record<string, string>?]> = {
    overview: [""],
    ...Object.fromEntries(lists.split(" ").map((page) => [page, [page]])),
    queue: queue("emails"),
    running: queue("video.encode", { tab: "jobs", state: "running" }),
    dead: queue("emails", { tab: "jobs", state: "dead" }),
    job: queue("emails", { tab: "jobs", state: "dead", job: dead }),
    consumers: queue("emails", { tab: "consumers" }),
    bindings: queue("fulfilment.eu", { tab: "bindings" }),
    settings: queue("fulfilment.eu", { tab: "settings" }),
    exchange: ["exchange", { vhost: "/", name: "orders" }],
    routing: ["routing", { exchange: "orders", key: "order.eu.paid" }],
    connection: ["connection", { name }],
  };
  return pages;
}
