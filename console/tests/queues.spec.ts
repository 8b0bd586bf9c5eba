import { expect, test } from "./support";

const MAIL = { vhost: "/", name: "mail" };

test("a queue is made with settings, which can be changed and unset", async ({ me, server }) => {
  const settings = async () =>
    (await server.api<{ leveret: { settings: object } }>("GET", "queues/%2F/mail")).leveret
      .settings;
  await me.enter("queues");
  await expect(me.main).toContainText("No queues yet");
  await me.button("New queue").click();
  await me.dialog.getByText("Retries").click();
  await me.fill({ Name: "mail", "Max attempts": "5", "Time limit": "0" });
  await me.isRefused("Create queue", "must be more than zero");
  await me.fill({ "Time limit": "1.5" });
  await me.field("Unit of Time limit").selectOption("minutes");
  await me.submit("Create queue", "Queue created");
  await me.seesTitle("mail");
  expect(await settings()).toMatchObject({
    max_attempts: 5,
    time_limit: 90_000,
    max_length: null,
    overflow: "reject-publish",
  });

  await me.link("Settings").click();
  await me.button("Change Rate").click();
  await me.fill({ Rate: "100", Period: "30" });
  await me.submit("Save", "Setting saved");
  await expect(me.main).toContainText("100 every 30s");
  await me.button("Change Time limit").click();
  await expect(me.field("Time limit")).toHaveValue("90");
  await me.fill({ "Time limit": "" });
  await me.submit("Save", "Setting saved");
  await me.button("Change Dead-letter exchange").click();
  await me.fill({ "Dead-letter exchange": "amq.default" });
  await me.submit("Save", "Setting saved");
  expect(await settings()).toMatchObject({
    max_attempts: 5,
    time_limit: null,
    rate: { count: 100, period: 30_000 },
    dead_letter_exchange: "",
  });

  await me.section("Queues");
  await me.button("New queue").click();
  await me.fill({ Name: "mail" });
  await me.isRefused("Create queue", "already");
});

test("a queue is published to and paused, and is purged and deleted only after asking", async ({
  me,
  server,
  worker,
}) => {
  await server.queue("mail");
  await me.enter("queue", MAIL);
  await me.button("Delete").click();
  await worker.publishDead("mail", ["came meanwhile"], "no");
  await me.isRefused("Delete queue", "has messages");
  await me.backOut();
  await me.button("Pause").click();
  await me.isTold("Queue paused");
  await me.button("Publish").click();
  await me.fill({ Body: "hello" });
  await me.addPair("header", "id", "twelve", "number");
  await me.isRefused("Publish", "must be a number");
  await me.fill({ "Value of header 1": "9007199254740993" });
  await me.addPair("property", "priority", "3");
  await me.submit("Publish", "Message published");
  await expect(me.link("Waiting 1")).toBeVisible();
  await worker.take("mail", 1);
  expect(await server.ids("mail", "running")).toEqual([]);
  await me.button("Resume").click();
  await me.isTold("Queue resumed");
  const printed = await server.cli("consume", "mail", "--count", "1", "--json");
  for (const part of ['"id":9007199254740993', '"priority":3', '"body":"hello"'])
    expect(printed).toContain(part);

  await worker.publish("mail", ["one", "two"]);
  await worker.publish("mail", ["later"], { job: { delay: { seconds: 3600 } } });
  await me.button("Purge").click();
  await me.backOut();
  expect(await server.ids("mail", "waiting")).toHaveLength(2);
  await me.button("Purge").click();
  await me.submit("Purge queue", "Queue purged");
  await expect(me.main.locator(".tile")).toHaveText([
    "Waiting 0",
    "Running 0",
    "Delayed 0",
    "Dead 1",
  ]);

  await me.button("Delete").click();
  await expect(me.dialog.getByRole("button", { name: "Delete queue" })).toBeDisabled();
  await me.fill({ "Type its name to confirm": "mail" });
  await me.submit("Delete queue", "Queue deleted");
  await expect(me.main).toContainText("No queues yet");
});

test("10,000 queues are searched, sorted and paged, and the address keeps the place", async ({
  page,
  me,
  server,
  worker,
}) => {
  const names = Array.from(
    { length: 10_000 },
    (_, index) => `tenant-${String(index).padStart(4, "0")}`,
  );
  await server.api("POST", "definitions", {
    queues: names.map((name) => ({
      name,
      vhost: "/",
      durable: true,
      auto_delete: false,
      arguments: {},
    })),
    bindings: names.map((name) => ({
      vhost: "/",
      source: "amq.direct",
      destination: name,
      destination_type: "queue",
      routing_key: name,
      arguments: {},
    })),
  });
  await worker.publish("tenant-7777", ["job"]);
  await me.enter("queues");
  await expect(me.main).toContainText("1–50 of 10,000");
  await expect(me.rows).toHaveCount(50);
  await page.getByRole("searchbox").fill("tenant-7");
  await expect(me.main).toContainText("1–50 of 1,000");
  await me.button("Waiting").click();
  await expect(me.rows.first()).toContainText("tenant-7777");
  await me.button("Next page").click();
  await page.reload();
  await expect(me.main).toContainText("51–100 of 1,000");
  await expect(page.getByRole("searchbox")).toHaveValue("tenant-7");
  await page.goBack();
  await expect(me.rows.first()).toContainText("tenant-7777");

  await me.button("Use a regular expression").click();
  await page.getByRole("searchbox").fill("(12");
  await expect(me.main.getByRole("alert")).toContainText("pattern");
  await page.getByRole("searchbox").fill("(12){2}$");
  await expect(me.rows).toHaveText([/tenant-1212/]);
  await me.visit("queues", { search: "tenant-999", page: "40" });
  await expect(me.rows).toHaveCount(10);

  await me.visit("routing", { exchange: "amq.direct", key: "tenant-9876" });
  await expect(me.main.locator(".queue.reached")).toHaveText(["tenant-9876 queue"]);
  await expect(me.main).toContainText("of 10,000 routes");
  await expect(me.main.locator(".queue.reached")).toBeInViewport();
  await expect(me.main.locator(".exchange.reached")).toBeInViewport();
});

test("the overview counts what waits, what was lost and what the server uses", async ({
  me,
  server,
  worker,
}) => {
  await server.queue("mail", { max_length: 3, overflow: "drop-head" });
  await worker.publishDead("mail", ["dead"], "no");
  for (const body of "12345") await worker.publish("mail", [body]);
  await worker.take("mail", 1);
  await worker.publish("nowhere", ["1", "2", "3", "4"], { exchange: "amq.topic" });
  await me.enter("");
  await expect(me.main.locator(".tile")).toHaveText([
    "Waiting 2",
    "Running 1",
    "Delayed 0",
    "Dead 1",
  ]);
  await expect(me.fact("Routed to no queue")).toHaveText("4");
  await expect(me.fact("Over a length limit, and dropped")).toHaveText("2");
  await expect(me.fact("Memory")).toHaveText(/^[\d.]+ MiB$/);
  await expect(me.fact("Disk")).toHaveText(/B used, room for \d/);
  await expect(me.fact("Alarms")).toHaveText("None");

  await worker.publish("mail", ["6"]);
  const depth = me.main.getByRole("region", { name: "Depth" });
  await expect(depth).toContainText("Waiting 3");
  await expect(depth).not.toContainText("Collecting");
  await expect(me.fact("Sync time")).toHaveText(/ms median/);
  // Under the pointer, the chart names the time of a sample.
  await depth.locator(".u-over").hover({ position: { x: 5, y: 50 } });
  await expect(depth).toContainText(/\d\d:\d\d:\d\d/);
  await me.link("1 hour").click();
  await expect(me.link("1 hour")).toHaveAttribute("aria-current", "true");
  await me.link("Dead 1").click();
  await expect(me.main.getByRole("columnheader", { name: "Dead" })).toHaveAttribute(
    "aria-sort",
    "descending",
  );
});
