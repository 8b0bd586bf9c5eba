// The agent's handler, which does as each job's body says.

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, type Handler, type Job, NoRetryError, RetryAfterError } from "leveret";

export function say(line: object): void {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

async function gate(job: Job, path: string): Promise<string> {
  const { signal } = job;
  try {
    while (!existsSync(path)) await sleep(10, undefined, { signal });
  } catch (error) {
    say({ event: "cancelled", id: job.id });
    throw error;
  }
  return "opened";
}

export function handler(client: Client): Handler {
  return async (job) => {
    const { id, queue, attempt, redelivered, group, headers } = job;
    say({
      event: "started",
      ...{ id, queue, attempt, redelivered, group, headers, ...job.trace },
      body: job.body.toString("utf8", 0, 200),
      size: job.body.length,
      content_type: job.properties.contentType,
    });
    const [, word, argument = ""] = /^([^ ]*) ?(.*)$/s.exec(job.text()) ?? [];
    switch (word) {
      case "echo":
        return argument;
      case "big":
        return Buffer.alloc(Number(argument), "x");
      case "fail":
        throw new Error(argument);
      case "panic":
        // The worst that JavaScript can throw is something that is no error at all.
        throw Object.assign(Object.create(null), { argument });
      case "fatal":
        throw new NoRetryError(argument);
      case "later":
        throw new RetryAfterError(Number(argument));
      case "progress":
        for (let step = 1; step <= 100; step++) job.progress(step, 100, `step ${step}`);
        return gate(job, argument);
      case "gate":
        return gate(job, argument);
      case "quit":
        await gate(job, argument).catch(() => {});
        return "quit";
      case "hog":
        while (!existsSync(argument));
        return "hogged";
      case "forward":
        await client.enqueue(argument, "child");
    }
    return undefined;
  };
}
