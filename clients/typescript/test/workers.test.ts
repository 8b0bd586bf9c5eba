import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { promisify } from "node:util";
import { ClosedError, JobFailedError, NotFoundError } from "leveret";
import { setUp, take, until } from "./support.js";

/** Runs a program with a `client` that it never closes, and returns what it printed. */
async function run(program: string, queue: string): Promise<string> {
  const start = 'import { Client } from "leveret"; const client = new Client();';
  const flags = ["--input-type=module", "-e", `${start} const queue = "${queue}"; ${program}`];
  return (await promisify(execFile)(process.execPath, flags, { timeout: 50_000 })).stdout;
}

test("a program ends by itself once it has nothing to wait for", async (t) => {
  const { queue } = await setUp(t);
  const program = `
    const worker = client.work(queue, (job) => job.text() + "!");
    console.log((await client.request(queue, "hi")).text());
    await worker.stop();`;
  assert.equal(await run(program, queue), "hi!\n");
});

test("a worker that is refused ends the program, unless someone is told", async (t) => {
  const { client } = await setUp(t);
  await assert.rejects(run("client.work(queue, () => {});", "nowhere"), /NotFoundError/);
  await assert.rejects(client.work("nowhere", () => {}).ready(), NotFoundError);
  await assert.rejects(
    client.subscribe("nowhere", "#", () => {}),
    NotFoundError,
  );
});

test("a handler that never yields reports progress and sees a cancel", async (t) => {
  const { client, queue } = await setUp(t);
  const job = await client.enqueue(queue, "", { keepOutcome: true });
  const program = `
    const worker = client.work(queue, (job) => {
      job.progress(1, 2, "half");
      while (!job.signal.aborted);
      console.log(job.signal.reason.why);
      worker.stop();
      job.signal.throwIfAborted();
    });`;
  const output = run(program, queue);
  await until(async () => (await client.get(job)).progress?.text === "half");
  assert.equal(await client.cancel(job), "running");
  assert.equal(await output, "cancelled\n");
  assert.equal((await client.get(job)).state, "cancelled");
});

test("a handler that returns when a shutdown aborts it does not ack its job", async (t) => {
  const { client, queue } = await setUp(t);
  await client.enqueue(queue, "half done");
  const stopping = new AbortController();
  const options = { shutdownTimeout: 0, signal: stopping.signal };
  const worker = client.work(
    queue,
    async ({ signal }) => {
      stopping.abort();
      await once(signal, "abort");
    },
    options,
  );
  await worker.done;
  assert.equal((await take(client, queue)).attempt, 1);
});

test("a worker takes jobs again once a handler that ran past its time limit has ended", async (t) => {
  const { client, queue } = await setUp(t);
  await client.enqueue(queue, "slow", { timeLimit: 300, maxAttempts: 1 });
  const reasons: string[] = [];
  client.work(queue, async (job) => {
    if (job.text() !== "slow") return "done";
    const { signal } = job;
    if (!signal.aborted) await once(signal, "abort");
    return reasons.push(signal.reason.why);
  });
  await until(() => reasons.length > 0);
  assert.deepEqual(reasons, ["timed_out"]);
  assert.equal((await client.request(queue, "quick")).text(), "done");
});

test("whatever a handler throws is the job's reason, and onFailure is told", async (t) => {
  const { client, queue } = await setUp(t, { maxAttempts: 1 });
  const thrown = [new Error("outer", { cause: "inner" }), undefined, "x".repeat(2 << 20)];
  const told: unknown[] = [];
  client.work(queue, (job) => Promise.reject(thrown[job.json()]), {
    onFailure: (it) => told.push(it),
  });
  for (const [index, reason] of [/outer.*inner/s, /^undefined$/, /^xxx/].entries()) {
    await assert.rejects(
      client.wait(await client.enqueue(queue, index)),
      (error) => error instanceof JobFailedError && reason.test(error.job.errors[0]?.reason ?? ""),
    );
  }
  assert.deepEqual(told, thrown);
});

test("many large results at once do not break the stream", async (t) => {
  const { client, queue } = await setUp(t);
  const jobs = await Promise.all(
    Array.from({ length: 40 }, () => client.enqueue(queue, "", { keepOutcome: true })),
  );
  client.work(queue, () => Buffer.alloc(64 << 10), { concurrency: 40 });
  for (const job of jobs) assert.equal((await client.wait(job)).body.length, 64 << 10);
});

test("a job's trace context reaches what it publishes, and not the next job", async (t) => {
  const [{ client, queue }, children] = [await setUp(t), await setUp(t)];
  const trace = { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01`, tracestate: "a=b" };
  await Promise.all([client.enqueue(queue, "", { trace }), client.enqueue(queue, "")]);
  client.work(queue, () => client.enqueue(children.queue, ""), { prefetch: 2 });
  assert.deepEqual((await take(client, children.queue)).trace, trace);
  assert.equal((await take(client, children.queue)).trace, undefined);
});

test("a signal or a close ends the calls that wait", async (t) => {
  const { client, queue } = await setUp(t);
  const job = await client.enqueue(queue, "");
  const calls = (signal?: AbortSignal) => [
    client.wait(job, { signal }),
    client.request(queue, "", { signal }),
  ];
  const signal = AbortSignal.timeout(20);
  await Promise.all(
    calls(signal).map((call) => assert.rejects(call, (it) => it === signal.reason)),
  );
  await Promise.all([...calls().map((call) => assert.rejects(call, ClosedError)), client.close()]);
  await assert.rejects(client.enqueue(queue, ""), ClosedError);
});
