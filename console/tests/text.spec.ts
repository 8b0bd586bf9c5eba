import { expect, test } from "./support";
import { segments } from "./support/server";

const html = (what: string) => `<img src=x onerror=alert(1)><u>${what}</u>`;

test("HTML in anything that a user wrote stays text", async ({
  page,
  me,
  server,
  worker,
  amqp,
}) => {
  const [queue, exchange] = [html("queue"), html("exchange")];
  await server.queue(queue);
  await server.exchange(exchange, "topic");
  await server.bind(exchange, "q", queue, html("key"), { [html("argument")]: html("value") });
  await server.api("PUT", `vhosts/${segments(html("vhost"))}`);
  await server.user(html("user"), html("tag"), html("vhost"), html("right"));
  await server.api("PUT", `policies/%2F/${segments(html("policy"))}`, {
    pattern: "queue",
    definition: { "max-length": 9 },
  });
  await server.cli("schedule", "put", html("schedule"), queue, "go", "--every", "1h");
  const [job] = await worker.publishDead(queue, [html("body")], html("reason"), {
    headers: { [html("header")]: { stringValue: html("value") } },
    properties: { contentType: "text/html", appId: html("app") },
    job: { group: html("group") },
  });
  await worker.publish(queue, ["run"]);
  await worker.take(queue, 1, { progress: { done: 1, text: html("progress") } });
  const connection = await amqp({
    connection_name: html("client"),
    [html("property")]: html("value"),
  });
  await (
    await connection.createChannel()
  ).consume(queue, () => undefined, { consumerTag: html("consumer") });
  async function shows(...things: string[]) {
    for (const thing of things) await expect(page.locator("body")).toContainText(html(thing));
    await expect(page.locator("u, img[src=x]")).toHaveCount(0);
  }

  await me.enter("");
  const named = { vhost: "/", name: queue };
  const pages: [string, Record<string, string>, string[]][] = [
    ["", {}, ["queue", "vhost"]],
    ["queue", named, ["queue", "policy"]],
    ["queue", { ...named, tab: "jobs", state: "running" }, ["progress"]],
    [
      "queue",
      { ...named, tab: "jobs", state: "dead", job: job! },
      ["body", "reason", "header", "value", "app", "group"],
    ],
    ["queue", { ...named, tab: "consumers" }, ["consumer"]],
    ["queue", { ...named, tab: "bindings" }, ["exchange", "key", "argument"]],
    ["queue", { vhost: "/", name: html("missing") }, ["missing"]],
    ["routing", { exchange, key: html("key") }, ["queue", "key"]],
    ["schedules", {}, ["schedule"]],
    ["users", {}, ["user", "tag"]],
    ["permissions", {}, ["right"]],
    ["policies", {}, ["policy"]],
    ["connections", {}, ["client"]],
  ];
  for (const [name, params, things] of pages) {
    await me.visit(name, params);
    await shows(...things);
  }
  await me.link(html("client")).click();
  await shows("property", "consumer");
  await me.button("Close").click();
  await expect(me.dialog).toContainText(html("client"));
  await shows();
});

test("awkward names work in links, bindings and actions", async ({ page, me, server }) => {
  const names = ["a/b %2F 100%", "#x?y=1&z+~_", " 注文 заказ 🐇\\"];
  const vhost = "/v %2F?#é";
  await server.api("PUT", `vhosts/${segments(vhost)}`);
  await me.enter("queues");
  for (const name of names) {
    await server.queue(name, {}, vhost);
    await server.exchange(name, "direct", {}, vhost);
    await server.bind(name, "q", name, name, {}, vhost);
    await me.visit("exchanges", { in: vhost, search: name });
    await me.link(name).click();
    await me.main.getByRole("region", { name: "Routes to" }).getByRole("link").click();
    await me.link("Bindings").click();
    await page.reload();
    await me.button("Unbind").click();
    await me.submit("Unbind", "Binding removed");
    await expect(me.button("Unbind")).toHaveCount(0);
    expect(await me.main.getByRole("heading", { level: 1 }).textContent()).toBe(name);
    await me.button("Delete").click();
    await me.submit("Delete queue", "Queue deleted");
    expect(await server.names("queues")).toEqual([]);
  }
});

test("a name of dots, or a broken link, never leads to something else", async ({ me, server }) => {
  await server.queue("mail");
  await server.cli("queue", "declare", "..");
  await me.enter("queues");
  await me.link("..").click();
  await expect(me.main.getByRole("alert")).toContainText("use the command line");
  await me.visit("queue", { vhost: "/" });
  await expect(me.main.getByRole("alert")).toContainText("A name is missing");
  await me.visit("queues", { page: "x", sort: "nonsense" });
  await expect(me.rows).toHaveCount(2);
  await me.visit("routing", { exchange: "amq.topic", key: "a", headers: '[{"na' });
  await expect(me.main).toContainText("Reaches no queue");
  await me.visit("nowhere");
  await expect(me.main).toContainText("There is no such page");
});

test("bookmarks from RabbitMQ's console lead to the same things", async ({ page, me, server }) => {
  await server.queue("orders/eu 1");
  await page.goto(`${server.url}#/queues/%2F/orders%2Feu%201`);
  await me.logIn();
  await me.seesTitle("orders/eu 1");
  await expect(me.button("Purge")).toBeVisible();
  await me.visit("exchanges/%2F/amq.default");
  await me.seesTitle("(default exchange)");
  await me.visit("users/guest");
  await expect(me.rows).toHaveText([/guest/]);
  await me.visit("queues/100%");
  await expect(me.main).toContainText("There is no such page");
});
