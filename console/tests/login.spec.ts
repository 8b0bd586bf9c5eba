import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { ASSETS, expect, test } from "./support";
import { Visitor } from "./support/visitor";

test("the server has the committed console inside it", async ({ server }) => {
  for (const file of readdirSync(ASSETS)) {
    const served = await (await fetch(server.url + file.replace("index.html", ""))).text();
    expect(served === readFileSync(join(ASSETS, file), "utf8"), `rebuild for ${file}`).toBe(true);
  }
});

test("a link leads through the login to its page, and a logout ends the visit", async ({
  page,
  me,
  server,
}) => {
  await server.queue("mail");
  await server.user("program", "");
  await me.visit("queue", { vhost: "/", name: "mail" });
  await me.logIn("guest", "wrong");
  await expect(page.getByRole("alert")).toContainText("password");
  await me.logIn("program");
  await expect(page.getByRole("alert")).toContainText("management");
  await me.logIn();
  await me.seesTitle("mail");
  await page.reload();
  await me.seesTitle("mail");
  expect(await page.evaluate(() => document.cookie + JSON.stringify(localStorage))).toBe("{}");

  await page.getByRole("button", { name: "Log out" }).click();
  await me.seesTitle("Log in to Leveret");
  await page.reload();
  await me.seesTitle("Log in to Leveret");
});

test("a user sees only its own, and nothing of the user before", async ({
  page,
  me,
  server,
  amqp,
}) => {
  await server.api("PUT", "vhosts/shop");
  await server.user("ann", "management", "shop", "^ann-");
  await server.queue("payroll");
  await server.queue("ann-mail", {}, "shop");
  await server.queue("bob-mail", {}, "shop");
  await amqp({ connection_name: "of guest" });
  await amqp({ connection_name: "of ann" }, "ann", "shop");
  await me.enter("queues");
  await expect(me.rows).toHaveCount(3);
  await page.getByRole("button", { name: "Log out" }).click();

  await me.logIn("ann");
  await me.seesTitle("Queues");
  expect(await me.main.textContent()).not.toContain("payroll");
  await expect(me.rows).toHaveText([/ann-mail/]);
  await expect(page.getByRole("navigation", { name: "Sections" }).getByRole("link")).toHaveText([
    "Overview",
    "Queues",
    "Exchanges",
    "Routing",
    "Schedules",
    "Connections",
  ]);
  await me.section("Connections");
  await expect(me.rows).toHaveText([/of ann/]);
  await me.section("Overview");
  await expect(me.link("1 queue")).toBeVisible();
  await expect(me.fact("Memory")).toHaveCount(0);
  await me.visit("users");
  await expect(me.main).toContainText("This page is not open to you");
  await me.visit("queue", { vhost: "shop", name: "bob-mail", tab: "jobs" });
  await expect(me.main.getByRole("alert")).toBeVisible();
  await expect(me.button("Delete")).toHaveCount(0);

  await server.api("DELETE", "users/ann");
  await me.seesTitle("Log in to Leveret");
});

test("another site cannot act through a logged-in browser, frame it, or rebind a name", async ({
  context,
  me,
  server,
}) => {
  await server.queue("mail");
  await me.enter("queues");
  await expect(me.rows).toHaveCount(1);
  // On the same host, so that the browser counts it as the same site and sends the cookie.
  const site = createServer((_request, response) => {
    response.setHeader("Content-Type", "text/html");
    response.end(`<iframe src="${server.url}"></iframe>`);
  }).listen(0, "127.0.0.1");
  try {
    await once(site, "listening");
    const other = await context.newPage();
    await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
    expect(await other.frames()[1]!.content()).not.toContain("console.js");

    const publish = `${server.url}api/exchanges/%2F/amq.default/publish`;
    const message = {
      routing_key: "mail",
      payload: "forged",
      payload_encoding: "string",
      properties: {},
    };
    const outcomes = await other.evaluate(
      async ([api, publish, body]) => {
        const asConsole = {
          credentials: "include",
          headers: { "X-Leveret-Console": "1" },
        } as const;
        const tries = await Promise.allSettled([
          fetch(`${api}queues`, asConsole),
          fetch(`${api}queues/%2F/mail`, { ...asConsole, method: "DELETE" }),
          fetch(publish, { method: "POST", mode: "no-cors", credentials: "include", body }),
        ]);
        return tries.map(({ status }) => status);
      },
      [`${server.url}api/`, publish, JSON.stringify(message)] as const,
    );
    expect(outcomes.slice(0, 2)).toEqual(["rejected", "rejected"]);
    expect(await server.ids("mail", "waiting")).toEqual([]);
    await server.api("POST", "exchanges/%2F/amq.default/publish", message);
    expect(await server.ids("mail", "waiting")).toHaveLength(1);

    const rebound = await other.goto(server.url.replace("127.0.0.1", "rebound.test"));
    expect(rebound?.status()).toBe(403);
  } finally {
    site.close().closeAllConnections();
  }
});

test("it works under a proxy's prefix", async ({ page, server }) => {
  await server.user("ann", "management");
  await server.queue("mail");
  const proxy = createServer((asked, answer) => {
    const [, path] = asked.url!.split("/tools/leveret/");
    if (path === undefined) return void answer.writeHead(404).end();
    const { method, headers } = asked;
    const passed = request(server.url + path, { method, headers }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode!, reply.headers)),
    );
    asked.pipe(passed).on("error", () => answer.destroy());
  }).listen(0, "127.0.0.1");
  try {
    await once(proxy, "listening");
    const me = new Visitor(
      page,
      `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/tools/leveret/`,
    );
    await me.visit("queues");
    await me.logIn("ann");
    await me.link("mail").click();
    await me.button("Pause").click();
    await me.isTold("Queue paused");
  } finally {
    proxy.close().closeAllConnections();
  }
});

test.describe(() => {
  // Nothing else can take the port at this address while the server is down.
  test.use({ address: "127.0.0.72" });

  test("the page says when the server is away, and carries on when it is back", async ({
    page,
    me,
    server,
  }) => {
    await server.queue("mail");
    await me.enter("queues", { search: "mail" });
    await me.button("New queue").click();
    await me.fill({ Name: "late" });
    await expect(me.rows).toHaveCount(1);
    await server.kill();
    await me.isRefused("Create queue", "The server did not answer");
    await me.backOut();
    await expect(me.main).toContainText("The server is not answering");
    await expect(me.rows).toHaveCount(1);

    await server.start();
    await server.queue("more mail");
    await me.seesTitle("Log in to Leveret");
    await me.logIn();
    await expect(me.rows).toHaveCount(2);
    await expect(page.getByRole("searchbox")).toHaveValue("mail");
    await expect(me.main).not.toContainText("not answering");
  });
});
