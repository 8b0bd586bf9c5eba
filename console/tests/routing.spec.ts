import { expect, test } from "./support";

test("an exchange is made, bound, published to, unbound and deleted", async ({ me, server }) => {
  await server.queue("mail");
  await me.enter("exchanges");
  await me.button("New exchange").click();
  await me.fill({ Name: "events", "Alternate exchange": "amq.fanout" });
  await me.submit("Create exchange", "Exchange created");
  await expect(me.fact("Type")).toContainText("topic");
  await expect(me.fact("Alternate exchange")).toHaveText("amq.fanout");

  const routes = me.main.getByRole("region", { name: "Routes to" });
  await routes.getByRole("button", { name: "Add binding" }).click();
  await me.fill({ "To queue": "missing", Key: "user.#" });
  await me.isRefused("Bind", "missing");
  await me.fill({ "To queue": "mail" });
  await me.submit("Bind", "Binding added");
  await routes.getByRole("button", { name: "Add binding" }).click();
  await me.field("Bind").selectOption("exchange");
  await me.fill({ "To exchange": "amq.headers", Key: "audit" });
  await me.addPair("argument", "size", "2", "number");
  await me.submit("Bind", "Binding added");
  await expect(me.row("amq.headers")).toContainText("size: 2");

  await me.button("Publish").click();
  await me.fill({ "Routing key": "order.paid", Body: "/wA=" });
  await me.isRefused("Publish", "No queue takes this message");
  await me.fill({ "Routing key": "user.joined" });
  await me.field("Decode it from base64").check();
  await me.submit("Publish", "Message published");
  expect(await server.jobs("mail", "waiting")).toMatchObject([
    { message: { routing_key: "user.joined", payload_bytes: 2 } },
  ]);

  await me.row("amq.headers").getByRole("button", { name: "Unbind" }).click();
  await me.submit("Unbind", "Binding removed");
  await expect(me.rows).toHaveText([/mail.*user\.#/]);
  await me.button("Delete").click();
  await me.backOut();
  expect(await server.names("exchanges")).toContain("events");
  await me.button("Delete").click();
  await me.submit("Delete exchange", "Exchange deleted");
  expect(await server.names("exchanges")).not.toContain("events");
});

test("the map shows which queues a key or headers would reach, and publishes nothing", async ({
  page,
  me,
  server,
}) => {
  await me.enter("routing");
  await expect(me.main).toContainText("Nothing is bound yet");
  for (const name of ["eu", "all", "big", "lost"]) await server.queue(name);
  await server.exchange("orders", "topic", { arguments: { "alternate-exchange": "amq.fanout" } });
  await server.bind("amq.fanout", "q", "lost", "");
  await server.bind("orders", "q", "eu", "order.eu.*");
  await server.bind("orders", "q", "all", "order.#");
  await server.bind("orders", "e", "amq.headers", "order.#");
  await server.bind("amq.headers", "q", "big", "", { size: 2 });
  await server.bind("amq.headers", "e", "orders", "", { loop: true });
  await server.bind("orders", "e", "orders", "again");
  await page.reload();
  const reached = async () =>
    (await me.main.locator(".queue.reached .name").allTextContents()).sort();
  await expect(me.main.locator(".node")).toHaveCount(7);

  await page.getByLabel("Routing key").fill("order.eu.paid");
  await expect.poll(reached).toEqual(["all", "eu"]);
  await expect(me.main.getByRole("status")).toContainText("Reaches 2 queues");
  await page.getByLabel("Routing key").fill("refund");
  await expect.poll(reached).toEqual(["lost"]);
  await expect(me.main.locator(".label.reached text")).toHaveText(["if no match"]);
  await page.getByLabel("Routing key").fill("order.us");
  await me.addPair("header", "size", "2", "number");
  await page.reload();
  await expect.poll(reached).toEqual(["all", "big"]);
  await page.getByLabel("Type of header 1").selectOption("text");
  await expect.poll(reached).toEqual(["all"]);
  await page.getByLabel("Exchange", { exact: true }).selectOption("amq.headers");
  await expect(me.main.getByRole("status")).toHaveText("Reaches no queue");

  expect(await server.api("GET", "overview")).toMatchObject({
    queue_totals: { messages: 0 },
    leveret: { unroutable: 0 },
  });
  await me.link("big queue").click();
  await me.seesTitle("big");
});
