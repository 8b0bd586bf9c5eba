import { readFileSync } from "node:fs";
import { expect, test } from "./support";

const JOBS = { vhost: "/", name: "mail", tab: "jobs" };
const LATER = { job: { delay: { seconds: 7200 }, keepOutcome: true } };

test.beforeEach(({ server }) => server.queue("mail"));

test("jobs are shown in each state, and looking changes nothing", async ({
  page,
  me,
  server,
  worker,
}) => {
  const more = {
    headers: { tenant: { stringValue: "acme" }, big: { intValue: "9007199254740993" } },
  };
  const [dead] = await worker.publishDead(
    "mail",
    ['{"n":12345678901234567890,"2":1.0}'],
    "no such mailbox\nat line 7",
    more,
  );
  await worker.publish("mail", ["encode"]);
  await worker.take("mail", 1, { progress: { done: 3, total: 8, text: "third frame" } });
  await worker.publish("mail", ["remind"], LATER);
  const waiting = await worker.publish(
    "mail",
    Array.from({ length: 30 }, (_, index) => `letter ${index}`),
  );
  const everything = () =>
    Promise.all(
      ["waiting", "running", "delayed", "dead"].map((state) => server.jobs("mail", state)),
    );
  const before = await everything();
  await me.enter("queue", JOBS);
  const methods = new Set<string>();
  page.on("request", (request) => methods.add(request.method()));

  await expect(me.rows).toHaveCount(25);
  await me.button("Next page").click();
  await me.link(waiting[29]!).click();
  await page.reload();
  await expect(me.dialog).toContainText("letter 29");
  await page.keyboard.press("Escape");
  await expect(me.rows).toHaveCount(5);
  await me.link("Running 1").click();
  await expect(me.rows).toHaveText([/encode.*3 of 8 third frame/]);
  await me.link("Delayed 1").click();
  await expect(me.rows).toHaveText([/remind.*in (2h|1h 5\dm)/]);
  await me.link("Dead 1").click();
  await expect(me.rows).toHaveText([/no such mailbox/]);
  await me.link(dead!).click();
  await expect(me.dialog.getByRole("region", { name: "Errors" })).toContainText("at line 7");
  expect(await me.dialog.locator(".body").textContent()).toBe(
    '{\n  "n": 12345678901234567890,\n  "2": 1.0\n}',
  );
  await expect(me.fact("tenant")).toHaveText("acme");
  await expect(me.fact("big")).toHaveText("9007199254740993");
  await expect(me.fact("Attempts")).toHaveText("1");

  expect([...methods]).toEqual(["GET"]);
  expect(await everything()).toEqual(before);
  expect(JSON.parse(await server.cli("consume", "mail", "--count", "1", "--json"))).toMatchObject({
    id: waiting[0],
    attempt: 1,
    redelivered: false,
  });
});

test("a job is found by its id, with its result, a binary body or a long one", async ({
  page,
  me,
  worker,
}) => {
  const [done] = await worker.publish("mail", ["report"], { job: { keepOutcome: true } });
  await worker.take("mail", 1, { ack: { result: Buffer.from("42 pages") } });
  const binary = Buffer.from([0xff, 0x00, 0x41]);
  const ids = await worker.publish("mail", [
    binary,
    "x".repeat(2 << 20),
    "[".repeat(9000) + "]".repeat(9000),
  ]);
  await me.enter("queue", JOBS);
  async function find(id = "") {
    await page.keyboard.press("Escape");
    await page.getByRole("searchbox").fill(` ${id}`);
    await page.keyboard.press("Enter");
  }

  await find(done);
  await expect(me.dialog).toContainText(/completed.*42 pages/);
  await find(ids[0]);
  await expect(me.dialog).toContainText("ff 00 41");
  const download = page.waitForEvent("download");
  await me.button("Save the body").click();
  expect(readFileSync(await (await download).path())).toEqual(binary);
  await find(ids[1]);
  await expect(me.dialog.getByText("the first 1 MiB of 2 MiB")).toBeVisible();
  await expect(me.button("Save the body")).toHaveCount(0);
  await find(ids[2]);
  await expect(me.dialog).toContainText("[[[]]]");
  await find("7");
  await expect(me.dialog.getByRole("alert")).toContainText("job");
});

test("dead jobs are retried and deleted: one, some or all", async ({ me, server, worker }) => {
  const ids = await worker.publishDead("mail", [..."abcdefg"], "no");
  await me.enter("queue", { ...JOBS, state: "dead" });
  await me.link(ids[0]!).click();
  await me.submit("Retry", "Retried 1 job.");
  await expect(me.dialog.locator(".badge")).toHaveText("waiting");
  await me.button("Close").click();
  await me.link(ids[1]!).click();
  await me.dialog.getByRole("button", { name: "Delete" }).click();
  await me.submit("Delete for good", "Deleted 1 job.");
  await expect(me.rows).toHaveCount(5);

  for (const id of ids.slice(2, 4)) await me.main.getByLabel(`Select job ${id}`).check();
  await me.button("Retry 2 selected").click();
  await me.isTold("Retried 2 jobs.");
  await me.main.getByLabel(`Select job ${ids[4]}`).check();
  await me.button("Delete 1 selected").click();
  await me.submit("Delete for good", "Deleted 1 job.");
  await me.button("Delete all").click();
  await me.backOut();
  expect(await server.ids("mail", "dead")).toEqual(ids.slice(5));
  await me.button("Retry all").click();
  await me.submit("Retry all", "Retried 2 jobs.");
  expect(await server.ids("mail", "waiting")).toEqual([0, 2, 3, 5, 6].map((index) => ids[index]));

  await worker.take("mail", 5, { fail: { noRetry: true } });
  await server.api("PATCH", "queues/%2F/mail/settings", { max_length: 1 });
  await me.link(/^Waiting/).click();
  await me.link(/^Dead/).click();
  await me.button("Retry all").click();
  await me.isRefused("Retry all", "Retried 1 job. The queue is full");
  await me.backOut();
  await me.button("Delete all").click();
  await me.submit("Delete for good", "Deleted 4 jobs.");
  await expect(me.main).toContainText("No dead jobs");
});

test("a delayed job is run now, and waiting and running ones are cancelled", async ({
  me,
  server,
  worker,
}) => {
  const [running] = await worker.publish("mail", ["encode"]);
  await worker.take("mail", 1);
  const [job] = await worker.publish("mail", ["remind"], LATER);
  await me.enter("queue", { ...JOBS, job: job! });
  await me.submit("Run now", "1 job");
  await expect(me.dialog.locator(".badge")).toHaveText("waiting");
  await me.button("Cancel job").click();
  await me.backOut();
  expect(await server.ids("mail", "waiting")).toEqual([job]);
  await me.button("Cancel job").click();
  await me.submit("Cancel the job", "Job cancelled");
  await expect(me.dialog.locator(".badge")).toHaveText("cancelled");

  await me.visit("queue", { ...JOBS, job: running! });
  await me.button("Cancel job").click();
  await me.submit("Cancel the job", "told to stop");
  await expect(me.dialog.locator(".badge")).toHaveText(["running", "told to stop"]);
});
