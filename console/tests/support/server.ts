import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const BINARY = process.env.LEVERET_BINARY ?? assert.fail("set LEVERET_BINARY to the server");
const GUEST = { Authorization: `Basic ${btoa("guest:guest")}`, "Content-Type": "application/json" };

/** A real server, with a data folder of its own. */
export class Server {
  http: string;
  grpc = "";
  amqp = "";
  log = "";
  private process?: ChildProcess;
  private readonly folder = mkdtempSync(join(tmpdir(), "leveret-console-"));

  constructor(
    address: string,
    private readonly flags: string[],
  ) {
    this.http = `${address}:0`;
  }

  get url() {
    return `http://${this.http}/`;
  }

  /** Each later start has the same HTTP port. */
  async start() {
    const ready = join(this.folder, "ready.json");
    rmSync(ready, { force: true });
    const files = ["--data-dir", join(this.folder, "data"), "--ready-file", ready];
    const ports = ["--grpc-addr", "127.0.0.1:0", "--amqp-addr", "127.0.0.1:0"];
    const child = spawn(
      BINARY,
      ["serve", ...files, ...ports, "--http-addr", this.http, ...this.flags],
      {
        env: {},
      },
    );
    child.stderr.on("data", (text) => (this.log += String(text)));
    this.process = child;
    while (!existsSync(ready)) {
      assert(child.exitCode === null, this.log);
      await sleep(10);
    }
    const { http, grpc, amqp } = JSON.parse(readFileSync(ready, "utf8")) as Server;
    Object.assign(this, { http, grpc, amqp });
  }

  async kill() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  async remove() {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }

  async cli(...words: string[]) {
    const env = { LEVERET_URL: `http://${this.grpc}` };
    return (await promisify(execFile)(BINARY, words, { env })).stdout;
  }

  async api<T = Record<string, unknown>>(method: string, path: string, body?: unknown) {
    const init = { method, headers: GUEST, body: JSON.stringify(body) };
    const response = await fetch(`${this.url}api/${path}`, init);
    const text = await response.text();
    assert(response.ok, `${method} ${path}: ${text}`);
    return JSON.parse(text || "null") as T;
  }

  async names(list: string) {
    return (await this.api<{ name: string }[]>("GET", list)).map(({ name }) => name);
  }

  async queue(name: string, settings = {}, vhost = "/") {
    await this.api("PUT", `queues/${segments(vhost, name)}`, {
      durable: true,
      leveret: { settings },
    });
  }

  async exchange(name: string, type: string, more = {}, vhost = "/") {
    await this.api("PUT", `exchanges/${segments(vhost, name)}`, { type, durable: true, ...more });
  }

  async bind(source: string, kind: "q" | "e", to: string, key: string, given = {}, vhost = "/") {
    const path = `bindings/${segments(vhost, "e", source, kind, to)}`;
    await this.api("POST", path, { routing_key: key, arguments: given });
  }

  /** A user whose password is its name, with the same pattern for each right. */
  async user(name: string, tags: string, vhost = "/", pattern = ".*") {
    await this.api("PUT", `users/${segments(name)}`, { password: name, tags });
    const rights = { configure: pattern, write: pattern, read: pattern };
    await this.api("PUT", `permissions/${segments(vhost, name)}`, rights);
  }

  async jobs(queue: string, state: string) {
    const path = `queues/${segments("/", queue)}/jobs?state=${state}&limit=100`;
    return (await this.api<{ jobs: { id: string }[] }>("GET", path)).jobs;
  }

  async ids(queue: string, state: string) {
    return (await this.jobs(queue, state)).map(({ id }) => id);
  }
}

export function segments(...names: string[]) {
  return names.map(encodeURIComponent).join("/");
}
