import { AxeBuilder } from "@axe-core/playwright";
import { expect, test } from "./support";
import { stockShop } from "./support/shop";

test("the keyboard is enough, and a stray Enter destroys nothing", async ({
  page,
  me,
  server,
  worker,
}) => {
  const { keyboard } = page;
  await me.visit("queues");
  await expect(page.getByLabel("User")).toBeFocused();
  await keyboard.type("guest");
  await keyboard.press("Tab");
  await keyboard.type("guest\n");
  await expect(me.main.and(page.locator(":focus"))).toContainText("Queues");
  await keyboard.press("Tab");
  await keyboard.press("Enter");
  await expect(me.field("Name")).toBeFocused();
  await keyboard.type("mail/eu\n");
  await me.seesTitle("mail/eu");
  await server.queue("mail/us");
  await worker.publish("mail/us", ["keep me"]);

  await keyboard.press("Control+k");
  await expect(me.dialog.getByRole("combobox")).toBeFocused();
  await keyboard.type("mail/");
  await expect(me.dialog.getByRole("option")).toHaveCount(2);
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await me.seesTitle("mail/us");
  await expect(me.main).toBeFocused();
  for (const key of ["Enter", "Escape"]) {
    await me.button("Purge").press("Enter");
    await expect(me.dialog.getByRole("button", { name: "Cancel" })).toBeFocused();
    await keyboard.press(key);
    await expect(me.button("Purge")).toBeFocused();
  }
  expect(await server.ids("mail/us", "waiting")).toHaveLength(1);

  await page.goBack();
  await page.goBack();
  await expect(me.rows).toHaveCount(2);
  await keyboard.type("//eu");
  await expect(page.getByRole("searchbox")).toHaveValue("/eu");
  await expect(me.rows).toHaveCount(1);
});

test("every page fits a phone, and its menu folds", async ({ page, me, server, worker, amqp }) => {
  const pages = await stockShop(server, worker, await amqp());
  await server.queue("long".repeat(60));
  await page.setViewportSize({ width: 360, height: 740 });
  await me.enter("");
  await expect(page.getByRole("link", { name: "Schedules" })).toBeHidden();
  await page.getByRole("button", { name: "Menu" }).click();
  await me.section("Schedules");
  await expect(page.getByRole("link", { name: "Schedules" })).toBeHidden();
  for (const [name, address] of Object.entries(pages)) {
    await me.open(...address);
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll("html, .table, dialog")]
        .filter((part) => part.scrollWidth > part.clientWidth)
        .map((part) => part.tagName),
    );
    expect.soft(overflowing, name).toEqual([]);
  }
});

test("the theme follows the system until it is switched, and both are accessible", async ({
  page,
  me,
  server,
  worker,
  amqp,
}) => {
  const pages = await stockShop(server, worker, await amqp());
  async function isAccessible(...names: string[]) {
    for (const name of names) {
      await me.open(...pages[name]!);
      const { violations } = await new AxeBuilder({ page })
        .setLegacyMode()
        .withTags(["wcag2a", "wcag2aa"])
        .analyze();
      expect
        .soft(
          violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
          name,
        )
        .toEqual([]);
    }
  }
  await page.emulateMedia({ colorScheme: "dark" });
  await me.enter("");
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await isAccessible("overview", "job");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "light");
  await isAccessible("queues", "dead", "routing");
});
