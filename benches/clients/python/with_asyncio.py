"""Leveret's asyncio interface."""

import asyncio
import itertools
import time
from collections import deque

from with_threads import WINDOW, check_left
from workload import BODY, QUEUE

import leveret


def enqueue(url: str, count: int) -> float:
    async def run() -> float:
        async with leveret.aio.Client(url) as client:
            await client.declare_queue(QUEUE)
            start = time.perf_counter()
            unconfirmed: deque[asyncio.Future[leveret.JobRef]] = deque()
            for _ in range(count):
                unconfirmed.append(await client.begin_enqueue(QUEUE, BODY))
                if len(unconfirmed) == WINDOW:
                    await unconfirmed.popleft()
            await asyncio.gather(*unconfirmed)
            seconds = time.perf_counter() - start
            check_left(client, count)
            return seconds

    return asyncio.run(run())


def work(url: str, count: int, concurrency: int, prefetch: int) -> float:
    numbers, done = itertools.count(1), asyncio.Event()

    async def handle(job: leveret.Job) -> None:
        assert len(job.text) == len(BODY)
        if next(numbers) == count:
            done.set()

    async def run() -> float:
        async with leveret.aio.Client(url) as client:
            check_left(client, count)
            start = time.perf_counter()
            async with client.start_worker(
                QUEUE, handle, concurrency=concurrency, prefetch=prefetch
            ):
                await done.wait()
            seconds = time.perf_counter() - start
            check_left(client, 0)
            return seconds

    return asyncio.run(run())
