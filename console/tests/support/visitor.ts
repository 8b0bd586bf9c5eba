import { expect, type Page } from "@playwright/test";

/** What a person does in the console. */
export class Visitor {
  constructor(
    private readonly page: Page,
    private readonly url: string,
  ) {}

  get main() {
    return this.page.getByRole("main");
  }

  get dialog() {
    return this.page.getByRole("dialog").last();
  }

  get rows() {
    return this.main.locator("tbody tr");
  }

  row(text: string | RegExp) {
    return this.rows.filter({ hasText: text });
  }

  button(name: string | RegExp) {
    return this.main.getByRole("button", { name, exact: true });
  }

  link(name: string | RegExp) {
    return this.main.getByRole("link", { name, exact: true });
  }

  field(label: string) {
    return this.dialog.getByLabel(label, { exact: true });
  }

  /** The value beside a name in a list of facts. */
  fact(name: string) {
    return this.main
      .locator("dl > div")
      .filter({ has: this.page.getByText(name, { exact: true }) })
      .locator("dd");
  }

  async logIn(user = "guest", password = user) {
    await this.page.getByLabel("User").fill(user);
    await this.page.getByLabel("Password").fill(password);
    await this.page.getByLabel("Password").press("Enter");
  }

  /** Opens a page as a user who is logged in already. */
  async enter(name: string, params: Record<string, string> = {}, user = "guest") {
    const data = { username: user, password: user };
    await expect(await this.page.request.post(`${this.url}api/session`, { data })).toBeOK();
    await this.visit(name, params);
  }

  async visit(name: string, params: Record<string, string> = {}) {
    await this.page.goto(`${this.url}#/${name}?${new URLSearchParams(params)}`);
  }

  /** Visits a page, and waits until nothing in it is loading. */
  async open(name: string, params: Record<string, string> = {}) {
    await this.visit(name, params);
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    await expect(this.main.locator("h1")).toBeAttached();
    await expect(this.main.locator("[aria-busy=true]")).toHaveCount(0);
    await expect(this.main.getByRole("alert")).toHaveCount(0);
  }

  async section(name: string) {
    await this.page
      .getByRole("navigation", { name: "Sections" })
      .getByRole("link", { name })
      .click();
    await this.seesTitle(name);
  }

  async seesTitle(text: string) {
    await expect(this.main.getByRole("heading", { level: 1 })).toHaveText(text);
  }

  async fill(fields: Record<string, string>) {
    for (const [label, text] of Object.entries(fields)) await this.field(label).fill(text);
  }

  async addPair(noun: string, name: string, value: string, type?: string, index = 1) {
    await this.page.getByRole("button", { name: `Add ${noun}` }).click();
    await this.page.getByLabel(`Name of ${noun} ${index}`).fill(name);
    await this.page.getByLabel(`Value of ${noun} ${index}`).fill(value);
    if (type) await this.page.getByLabel(`Type of ${noun} ${index}`).selectOption(type);
  }

  /** Presses a dialog's button, and waits to be told that it worked. */
  async submit(verb: string, outcome: string) {
    await this.dialog.getByRole("button", { name: verb, exact: true }).click();
    await this.isTold(outcome);
  }

  async isRefused(verb: string, reason: string | RegExp) {
    await this.dialog.getByRole("button", { name: verb, exact: true }).click();
    await expect(this.dialog.getByRole("alert")).toContainText(reason);
  }

  async isTold(outcome: string) {
    await expect(this.page.locator(".toast")).toContainText(outcome);
    await expect(this.page.locator("dialog.form")).toHaveCount(0);
  }

  async backOut() {
    await this.dialog.getByRole("button", { name: "Cancel", exact: true }).click();
  }
}
