import { resolve } from "node:path";
import { test as base, expect } from "@playwright/test";
import { type ChannelModel, connect } from "amqplib";
import { Server } from "./server";
import { Visitor } from "./visitor";
import { Worker } from "./worker";

export { expect };
export const ASSETS = resolve(import.meta.dirname, "../../../src/http/assets");

interface Fixtures {
  address: string;
  flags: string;
  server: Server;
  me: Visitor;
  worker: Worker;
  amqp: (
    clientProperties?: Record<string, string>,
    user?: string,
    vhost?: string,
  ) => Promise<ChannelModel>;
}

export const test = base.extend<Fixtures>({
  address: ["127.0.0.1", { option: true }],
  flags: ["", { option: true }],

  async server({ address, flags }, provide, info) {
    const server = new Server(address, flags.split(" ").filter(Boolean));
    try {
      await server.start();
      await provide(server);
    } finally {
      await server.remove();
      await info.attach("server log", { body: server.log });
    }
  },

  /** Any test fails if the page logs an error, breaks its policy or asks another origin. */
  async me({ page, server }, provide) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => faults.push(`a script has run: ${dialog.message()}`));
    page.on("console", (message) => {
      // Chromium logs each refusal and each outage, which the page shows in its own way.
      const isRefusal = /^Failed to load.*(net::ERR_(CONN|EMPTY)|status of 4.*\/api\/)/.test(
        `${message.text()} ${message.location().url}`,
      );
      if (["error", "warning"].includes(message.type()) && !isRefusal) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (
        !request
          .url()
          .replace(/^blob:/, "")
          .startsWith(server.url)
      )
        faults.push(request.url());
    });
    if (process.env.FRESH_ASSETS) {
      await page.route(/\/(console\.js|console\.css)?$/, async (route) => {
        const file = new URL(route.request().url()).pathname.slice(1) || "index.html";
        const policy = (await route.fetch()).headers()["content-security-policy"]!;
        await route.fulfill({
          path: resolve(ASSETS, file),
          headers: { "content-security-policy": policy },
        });
      });
    }
    await provide(new Visitor(page, server.url));
    await page.close();
    expect(faults).toEqual([]);
  },

  async worker({ server }, provide) {
    const worker = new Worker(server.grpc);
    await provide(worker);
    worker.close();
  },

  async amqp({ server }, provide) {
    await provide(async (clientProperties = {}, user = "guest", vhost = "%2F") => {
      const url = `amqp://${user}:${user}@${server.amqp}/${vhost}`;
      const connection = await connect(url, { clientProperties });
      // It ends with its server.
      return connection.on("error", () => undefined);
    });
  },
});
