import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client, InvalidError } from "leveret";
import { resolveTarget, type Target } from "../src/target.js";

const loginOf = ({ metadata }: Target) => atob(metadata.authorization?.slice(6) ?? "");

test("the path is the virtual host", () => {
  const paths = {
    "": "/",
    "/": "/",
    "/%2F": "/",
    "//shop": "/shop",
    "/caf%C3%A9": "café",
    "/5%": "5%",
  };
  for (const [path, vhost] of Object.entries(paths)) {
    const { address, metadata } = resolveTarget(`http://[::1]:7${path}`, {}, {});
    assert.deepEqual([address, metadata["leveret-vhost"]], ["[::1]:7", encodeURIComponent(vhost)]);
  }
});

test("a URL's credentials are decoded, and its port may be the scheme's", () => {
  const target = resolveTarget("HTTPS://me%40work:a%2Fb:c@d@localhost:443/shop\r\n", {}, {});
  assert.deepEqual([target.address, loginOf(target)], ["localhost:443", "me@work:a/b:c@d"]);
});

test("a bad URL is refused with its cause and without its password", () => {
  for (const [url, cause] of [
    ["amqp://me:secret@localhost", "does not start with http://"],
    ["http://me:1/secret@localhost", "%2F"],
    ["http://me:secret#@localhost", "%23"],
    ["http://me:secret", "port"],
    ["http://me:secret%FF@localhost", "UTF-8"],
    ["http://me@localhost", "no password"],
  ] as const) {
    assert.throws(
      () => resolveTarget(url, {}, {}),
      (error) =>
        error instanceof InvalidError &&
        error.message.includes(cause) &&
        !inspect(error).includes("secret"),
    );
  }
});

test("a password file is read as editors save it, or refused if that is ambiguous", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "leveret-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const read = (content: string | Buffer) => {
    const env = { LEVERET_USER: "me", LEVERET_PASSWORD_FILE: join(folder, "password") };
    writeFileSync(env.LEVERET_PASSWORD_FILE, content);
    return loginOf(resolveTarget(undefined, {}, env));
  };
  for (const text of ["a b", "a b\n", "\uFEFFa b\r\n"]) assert.equal(read(text), "me:a b");
  for (const bad of ["", "a\nb", Buffer.from("ab", "utf16le")])
    assert.throws(() => read(bad), /one line/);
});

test("certificates that cannot be used are refused at once", () => {
  assert.throws(() => resolveTarget("http://localhost", { caCert: "x" }, {}), /not encrypted/);
  assert.throws(() => resolveTarget("https://localhost", { caCert: "x" }, {}), /no certificate/);
  assert.throws(() => resolveTarget("https://localhost", { clientKey: "x" }, {}), /together/);
});

test("a client that is logged does not show its password", async () => {
  const client = new Client("http://me:secret@127.0.0.1:1");
  const shown = inspect(client, { depth: null, showHidden: true });
  assert(!shown.includes("secret") && !shown.includes(btoa("me:secret")));
  await client.close();
});

test("the port of another protocol gets a warning", (context) => {
  const { mock } = context.mock.method(process, "emitWarning", () => {});
  for (const port of [5672, 50051, 15672]) resolveTarget(`http://localhost:${port}`, {}, {});
  const named = mock.calls.map((call) => /for (\w+);/.exec(String(call.arguments[0]))?.[1]);
  assert.deepEqual(named, ["AMQP", "HTTP"]);
});
