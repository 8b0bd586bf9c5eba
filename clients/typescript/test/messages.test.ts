import assert from "node:assert/strict";
import { test } from "node:test";
import { promisify } from "node:util";
import { Client, type Headers, InvalidError, type PublishOptions } from "leveret";
import { type GetQueueRequest, type GetQueueResponse, TopologyClient } from "leveret/api";
import { setUp, take } from "./support.js";

test("headers and properties of every type come back as they were sent", async (t) => {
  const { client, queue } = await setUp(t);
  const headers = {
    ...JSON.parse('{"__proto__": "kept"}'),
    falsy: [0, "", false, null],
    numbers: { half: 0.5, negative: -3, largest: 2n ** 63n - 1n },
    bytes: Buffer.from([0, 255]),
    date: new Date(1_234_567_890_123),
  };
  const properties = { type: "é", priority: 0, expiration: 60_500, timestamp: new Date(1e12) };
  await client.enqueue(queue, "", { headers: { ...headers, absent: undefined }, properties });
  const job = await take(client, queue);
  assert.deepEqual([job.headers, job.properties], [headers, properties]);
});

test("a body is bytes, text or JSON, and is copied at the call", async (t) => {
  const { client, queue } = await setUp(t);
  const words = new Uint16Array([0x6161, 0x6262, 0x6363]);
  const sent = [words.subarray(1), words.buffer, "é€😀", { a: [1] }].map((it) =>
    client.enqueue(queue, it),
  );
  words.fill(0);
  await Promise.all(sent);
  for (const text of ["bbcc", "aabbcc", "é€😀"])
    assert.equal((await take(client, queue)).text(), text);
  const job = await take(client, queue);
  assert.deepEqual([job.json(), job.properties.contentType], [{ a: [1] }, "application/json"]);
});

test("bodies of the sizes at which a length grows by a byte arrive whole", async (t) => {
  const { client, queue } = await setUp(t);
  const sizes = [0, 7, 14, 21].flatMap((bits) => [2 ** bits - 1, 2 ** bits]);
  for (let size = 80; size < 100; size++) sizes.push(size);
  const bodies = sizes.map((size) => Buffer.alloc(size, size));
  await Promise.all(bodies.map((body) => client.enqueue(queue, body)));
  const received: Buffer[] = [];
  await new Promise<void>((done) => {
    client.work(queue, (job) => void (received.push(job.body) === bodies.length && done()));
  });
  assert.deepEqual(received, bodies);
});

test("a message that cannot be encoded fails only its own caller", async (t) => {
  const { client, queue } = await setUp(t);
  const cycle: Headers = {};
  cycle.self = cycle;
  const bad: PublishOptions[] = [
    { headers: cycle },
    { headers: { big: 2n ** 63n } },
    { headers: { map: new Map() as never } },
    { headers: { long: "x".repeat(200_000) } },
    { maxAttempts: -1 },
    { delay: Number.NaN },
    { runAt: new Date("never") },
    { delay: 1, runAt: new Date() },
  ];
  const first = client.enqueue(queue, "first");
  const refused = bad.map((options) => client.enqueue(queue, "bad", options));
  refused.push(client.enqueue(queue, cycle), client.enqueue(queue, undefined as never));
  const last = client.enqueue(queue, "last");
  await Promise.all([first, last, ...refused.map((it) => assert.rejects(it, InvalidError))]);
  for (const text of ["first", "last"]) assert.equal((await take(client, queue)).text(), text);
});

test("ready waits while too much is unconfirmed", async (t) => {
  const { client, queue } = await setUp(t, { durable: false });
  const body = Buffer.alloc(1 << 20);
  let confirmed = 0;
  for (let count = 0; count < 20; count++) void client.enqueue(queue, body).then(() => confirmed++);
  await client.ready();
  assert(confirmed >= 4, `${confirmed} were confirmed`);
});

test("a queue's settings reach the server, and a stub can read them", async (t) => {
  const wanted = {
    backoff: 1500,
    maxLength: 3,
    overflow: "drop_head",
    rate: { count: 2 },
  } as const;
  const { client, queue } = await setUp(t, wanted);
  const stub = client.stub(TopologyClient);
  const getQueue = promisify<GetQueueRequest, GetQueueResponse>(stub.getQueue.bind(stub));
  const settings = (await getQueue({ name: queue })).queue?.settings;
  assert.deepEqual(
    [settings?.backoff, settings?.maxLength, settings?.overflow, settings?.rate?.count],
    [{ seconds: "1", nanos: 5e8 }, "3", 3, 2],
  );
  const again = await client.declareQueue(queue, { maxLength: 4 });
  assert.deepEqual(again, { name: queue, created: false, differingSettings: ["max_length"] });
});

test("a mistake that the types would catch is refused in plain JavaScript too", async (t) => {
  const { client, queue } = await setUp(t);
  const job = await client.enqueue(queue, "");
  const mistakes: [() => unknown, RegExp][] = [
    [() => client.enqueue(queue, "", { dealy: 5 } as never), /no option 'dealy'/],
    [() => client.enqueue(queue, "name", { to: "ann" } as never), /no option 'to'/],
    [() => client.enqueue(queue, Promise.resolve(1)), /cannot be a Promise/],
    [() => client.enqueue(queue, new Map()), /cannot be a Map/],
    [() => client.work(queue, () => {}, { concurency: 2 } as never), /no option 'concurency'/],
    [() => client.declareQueue(undefined as never), /name must be a string/],
    [() => client.declareQueue(queue, { maxRetries: 3 } as never), /no option 'maxRetries'/],
    [() => client.declareQueue(queue, { rate: "10/s" } as never), /rate must be/],
    [() => client.wait(job, 500 as never), /must be an object/],
    [() => new Client({ url: "http://127.0.0.1:1" } as never), /URL must be a string/],
  ];
  for (const [mistake, said] of mistakes) await assert.rejects(async () => mistake(), said);
});

test("a result that cannot be encoded fails its job for good", async (t) => {
  const { client, queue } = await setUp(t, { backoff: 1 });
  const job = await client.enqueue(queue, "", { keepOutcome: true });
  client.work(queue, () => ({ id: 1n }), { onFailure: () => {} });
  await assert.rejects(client.wait(job), /cannot be sent/);
  assert.equal((await client.get(job)).attempts, 1);
});
