import { readFileSync } from "node:fs";
import { expect, test } from "./support";

test("a schedule is run, paused, resumed and deleted", async ({ me, server }) => {
  await server.queue("reports");
  await server.cli(
    "schedule",
    "put",
    "yearly",
    "reports",
    "go",
    "--cron",
    "0 0 29 2 *",
    "--time-zone",
    "Europe/Berlin",
  );
  await me.enter("schedules");
  await expect(me.rows).toHaveText([/yearly.*0 0 29 2 \*.*Europe\/Berlin.*reports.*in \d/]);
  await me.button("Run now").click();
  await me.submit("Run now", "The job is published");
  expect(await server.ids("reports", "waiting")).toHaveLength(1);
  await me.button("Pause").click();
  await expect(me.rows).toContainText("paused");
  await me.button("Resume").click();
  await expect(me.rows).not.toContainText("paused");
  await me.button("Delete").click();
  await me.submit("Delete schedule", "Schedule deleted");
  await expect(me.main).toContainText("No schedules yet");
});

test("a consumer leads to its connection, which is closed with a reason", async ({
  me,
  server,
  worker,
  amqp,
}) => {
  await server.queue("mail");
  await worker.publish("mail", ["1", "2", "3"]);
  const connection = await amqp({ connection_name: "mailer", team: "growth" });
  const channel = await connection.createChannel();
  await channel.prefetch(2);
  await channel.consume("mail", () => undefined, { consumerTag: "first" });
  await me.enter("connections");
  await expect(me.rows).toHaveCount(2);
  await me.main.getByRole("searchbox").fill("MAILER");
  await expect(me.rows).toHaveText([/mailer.*guest.*AMQP/]);
  await me.visit("queue", { vhost: "/", name: "mail", tab: "consumers" });
  await expect(me.rows.getByRole("cell")).toHaveText(["first", /guest/, "2", "2"]);
  await me.rows.getByRole("link").click();
  await me.seesTitle("mailer");
  await expect(me.fact("team")).toHaveText("growth");
  await expect(me.row("first")).toContainText("mail");
  await expect(me.main.getByRole("region", { name: "Channels" }).getByRole("cell")).toHaveText([
    "1",
    "–",
    "1",
    "2",
    "2",
  ]);

  const closed = new Promise<Error>((resolve) => connection.once("close", resolve));
  await me.button("Close").click();
  await me.fill({ Reason: "Wartung – 保守" });
  await me.submit("Close connection", "Connection closed");
  expect((await closed).message).toContain("Wartung – 保守");
  await expect(me.rows).toHaveText([/gRPC/]);
});

test("a virtual host, a user and its permission are made, changed and deleted", async ({
  page,
  me,
  server,
  amqp,
}) => {
  await me.enter("vhosts");
  await me.button("New virtual host").click();
  await me.fill({ Name: "shop" });
  await me.submit("Create virtual host", "Virtual host created");

  await me.section("Users");
  await me.button("New user").click();
  await me.fill({ Name: "guest", Password: "ann", "Password again": "anne" });
  await me.isRefused("Create user", "passwords differ");
  await me.fill({ "Password again": "ann" });
  await me.isRefused("Create user", "already a user");
  await me.fill({ Name: "ann" });
  await me.submit("Create user", "User created");
  await me.row("ann").getByRole("button", { name: "Edit" }).click();
  await me.dialog.getByLabel("monitoring").check();
  await me.submit("Save", "User saved");
  await expect(me.row("ann")).toContainText(/monitoring.*no permission yet/);

  await me.section("Permissions");
  await me.button("New permission").click();
  await me.field("User").selectOption("ann");
  await me.field("Virtual host").selectOption("shop");
  await me.fill({ Read: "(" });
  await me.isRefused("Save", /read/i);
  await me.fill({ Read: "^jobs$" });
  await me.submit("Save", "Permission saved");
  await me.row("ann").getByRole("button", { name: "Edit" }).click();
  await me.fill({ Write: ".*" });
  await me.submit("Save", "Permission saved");
  expect(await server.api("GET", "permissions/shop/ann")).toMatchObject({
    configure: "",
    write: ".*",
    read: "^jobs$",
  });
  // Its password has outlived the change of its tags.
  await amqp({}, "ann", "shop");

  await page.getByLabel("Show virtual host").selectOption("shop");
  await expect(me.rows).toHaveText([/shop/, /shop/]);
  await me.row("ann").getByRole("button", { name: "Delete" }).click();
  await me.submit("Delete permission", "Permission deleted");
  await expect(me.rows).toHaveText([/guest/]);
  await me.section("Users");
  await me.row("ann").getByRole("button", { name: "Delete" }).click();
  await me.submit("Delete user", "User deleted");
  await me.section("Virtual hosts");
  await me.row("shop").getByRole("button", { name: "Delete" }).click();
  await me.fill({ "Type its name to confirm": "shop" });
  await me.submit("Delete virtual host", "Virtual host deleted");
  expect([await server.names("users"), await server.names("vhosts")]).toEqual([["guest"], ["/"]]);
  await expect(page.getByLabel("Show virtual host")).toHaveCount(0);
});

test("a policymaker makes, follows, changes and deletes a policy", async ({ me, server }) => {
  await server.queue("mail");
  await server.queue("other");
  await server.user("pat", "policymaker");
  await me.enter("policies", {}, "pat");
  await me.button("New policy").click();
  await me.fill({
    Name: "short",
    Pattern: "^mail$",
    "Name of key 1": "max-length",
    "Value of key 1": "10",
  });
  await me.submit("Save", "Policy saved");
  await me.button("Edit").click();
  await me.fill({ "Value of key 1": "2500" });
  await me.submit("Save", "Policy saved");
  await me.link("^mail$").click();
  await me.seesTitle("Queues");
  await expect(me.rows).toHaveText([/mail/]);
  await me.link("mail").click();
  await me.link("Settings").click();
  await expect(me.main.getByRole("note")).toContainText("short");
  await expect(me.main.getByRole("listitem").filter({ hasText: "Max length" })).toContainText(
    "2,500",
  );
  await me.button("Change Max length").click();
  await me.fill({ "Max length": "9000" });
  await me.isRefused("Save", "policy overrides it");
  await me.backOut();

  await me.section("Policies");
  await me.button("Delete").click();
  await me.submit("Delete policy", "Policy deleted");
  await expect(me.main).toContainText("No policies yet");
  await server.api("PUT", "operator-policies/%2F/cap", {
    pattern: ".*",
    "apply-to": "queues",
    definition: { "max-length": 9 },
  });
  await me.link("Operator").click();
  await expect(me.rows).toHaveText([/cap.*max-length: 9/]);
  await expect(me.button("Delete")).toHaveCount(0);
  await me.visit("queue", { vhost: "/", name: "other" });
  await expect(me.fact("Policy")).toHaveText("cap");
});

test("definitions are exported, and imported from a file saved on Windows", async ({
  page,
  me,
  server,
}) => {
  await server.queue("mail");
  await me.enter("definitions");
  const download = page.waitForEvent("download");
  await me.button("Export").click();
  const exported = readFileSync(await (await download).path(), "utf8");
  await server.api("DELETE", "queues/%2F/mail");
  async function choose(buffer: Buffer) {
    await page
      .getByLabel("File")
      .setInputFiles({ name: "saved.json", mimeType: "application/json", buffer });
    await me.button("Import").click();
  }

  await choose(Buffer.from(exported.slice(0, -9)));
  await me.isRefused("Import", /line \d/);
  await me.backOut();
  await choose(Buffer.from(`\uFEFF${exported}\r\n`, "utf16le"));
  await me.submit("Import", "Definitions imported");
  await expect(me.fact("Created")).toHaveText("queues: 1");
  expect(await server.names("queues")).toEqual(["mail"]);
});

test.describe(() => {
  test.use({ flags: "--max-held 2" });

  test("an alarm shows on every page", async ({ me, server, worker }) => {
    await server.queue("mail");
    await worker.publish("mail", ["1", "2", "3"]);
    await worker.take("mail", 3);
    await me.enter("");
    await expect(me.fact("Alarms")).toHaveText("1");
    await me.section("Exchanges");
    await expect(me.main.getByRole("alert")).toContainText("Alarm: held");
  });
});
