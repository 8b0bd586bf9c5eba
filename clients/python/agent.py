"""Lets the scenarios drive either interface. See ../scenarios/README.md."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import leveret
from leveret import Job, JobRef

KINDS = {
    leveret.NotFoundError: "not_found",
    leveret.InvalidError: "invalid",
    leveret.UnauthenticatedError: "unauthenticated",
    leveret.DeniedError: "denied",
    leveret.QueueFullError: "queue_full",
    leveret.UnavailableError: "unavailable",
    leveret.OutcomeUnknownError: "outcome_unknown",
    leveret.TimedOutError: "timeout",
    leveret.JobFailedError: "job_failed",
}
GATED = ("gate", "progress", "quit")
SHOWN = "queue attempt redelivered group headers traceparent tracestate"
output = threading.Lock()


def write(**fields: object) -> None:
    with output:
        print(json.dumps(fields), flush=True)


def describe(error: Exception) -> dict[str, str]:
    kind = next((name for kind, name in KINDS.items() if isinstance(error, kind)), "other")
    return {"kind": kind, "reason": getattr(error, "reason", ""), "message": str(error)}


def in_seconds(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name.removesuffix("_ms").replace("shutdown", "shutdown_timeout"): (
            value / 1000 if name.endswith("_ms") else value
        )
        for name, value in fields.items()
    }


def begin(job: Job) -> tuple[str, str, object]:
    """Does all that needs no waiting. Returns the verb, its argument and the result."""
    body, content_type = job.body[:200].decode(), job.properties.content_type
    shown = {name: getattr(job, name) for name in SHOWN.split()} | {"size": len(job.body)}
    write(event="started", id=str(job.id), body=body, content_type=content_type, **shown)
    verb, _, argument = job.text.partition(" ")
    errors = {"fail": RuntimeError, "panic": SystemExit, "fatal": leveret.NoRetry}
    if verb in errors:
        raise errors[verb](argument)
    if verb == "later":
        raise leveret.RetryAfter(int(argument) / 1000)
    if verb == "big":
        return verb, argument, b"x" * int(argument)
    for step in range(1, 101 if verb == "progress" else 0):
        job.progress(step, 100, f"step {step}")
    while verb == "hog" and not os.path.exists(argument):
        sum(range(1_000_000))
    results = {"echo": argument, "hog": "hogged", "gate": "opened", "progress": "opened"}
    return verb, argument, "quit" if verb == "quit" else results.get(verb)


class Agent:
    def __init__(self, interface: str, publish_timeout: str = "120000") -> None:
        self.is_async = interface == "asyncio"
        kind = leveret.aio.Client if self.is_async else leveret.Client
        self.client: Any = kind(publish_timeout=int(publish_timeout) / 1000)
        self.handler = self.handle_in_task if self.is_async else self.handle_on_thread

    def handle_on_thread(self, job: Job) -> object:
        verb, argument, result = begin(job)
        if verb == "forward":
            self.client.enqueue(argument, "child")
        while verb in GATED and not os.path.exists(argument):
            if job.cancelled.wait(0.01):
                write(event="cancelled", id=str(job.id))
                if verb == "quit":
                    break
                job.raise_if_cancelled()
        return result

    async def handle_in_task(self, job: Job) -> object:
        verb, argument, result = begin(job)
        if verb == "forward":
            await self.client.enqueue(argument, "child")
        try:
            while verb in GATED and not os.path.exists(argument):
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            write(event="cancelled", id=str(job.id))
            if verb != "quit":
                raise
        return result

    async def call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self.is_async:
            return await method(*arguments, **options)
        return await asyncio.to_thread(method, *arguments, **options)

    async def publish(self, messages: list[dict[str, Any]], close: bool = False) -> list[object]:
        def hand_over(message: dict[str, Any]) -> Any:
            message["body"] += "x" * message.pop("pad", 0)
            begin = self.client.begin_enqueue if "queue" in message else self.client.begin_publish
            return begin(**in_seconds(message))

        if self.is_async:
            futures = [await hand_over(message) for message in messages]
        else:
            futures = await asyncio.to_thread(list, map(hand_over, messages))
        if close:
            await self.call(self.client.close)
        outcomes: list[object] = []
        for future in futures:
            try:
                job = await asyncio.wrap_future(future)
                outcomes.append({"ok": job._asdict() | {"id": str(job.id)}})
            except leveret.LeveretError as error:
                outcomes.append({"error": describe(error)})
        return outcomes

    async def perform(self, op: str, fields: dict[str, Any]) -> object:
        client, call = self.client, self.call
        match op:
            case "declare_queue" | "declare_exchange":
                await call(getattr(client, op), fields.pop(op.removeprefix("declare_")), **fields)
            case "bind":
                await call(client.bind, **fields)
            case "publish":
                return await self.publish(**fields)
            case "work":
                self.worker = client.start_worker(handler=self.handler, **fields)
                await call(self.worker.join)
            case "stop":
                await call(self.worker.stop)
            case "subscribe":
                await call(client.subscribe, handler=self.handler, **fields)
            case "request":
                return (await call(client.request, **fields)).text
            case _:
                job = JobRef(fields.pop("queue"), int(fields.pop("id")))
                found = await call(getattr(client, op), job, **fields)
                return found.decode() if op == "wait" else op == "get" and {"state": found.state}
        return None

    async def answer(self, n: int, op: str, **fields: Any) -> None:
        try:
            write(n=n, ok=await self.perform(op, in_seconds(fields)))
        except Exception as error:
            write(n=n, error=describe(error))

    async def serve(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(256))
        async with asyncio.TaskGroup() as tasks:
            while line := await asyncio.to_thread(sys.stdin.readline):
                tasks.create_task(self.answer(**json.loads(line)))
            os._exit(0)


asyncio.run(Agent(*sys.argv[1:]).serve())
