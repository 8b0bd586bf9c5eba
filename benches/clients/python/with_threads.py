"""Leveret's blocking interface."""

import itertools
import threading
import time
from collections import deque
from concurrent.futures import Future

from workload import BODY, QUEUE

import leveret
from leveret.v1.jobs_pb2 import CountJobsRequest
from leveret.v1.jobs_pb2_grpc import JobsStub

WINDOW = 5000


def check_left(client: leveret.Client | leveret.aio.Client, count: int) -> None:
    left = JobsStub(client.channel).CountJobs(CountJobsRequest(queue=QUEUE))
    assert (left.waiting, left.running, left.delayed, left.dead) == (count, 0, 0, 0), left


def enqueue(url: str, count: int) -> float:
    with leveret.Client(url) as client:
        client.declare_queue(QUEUE)
        start = time.perf_counter()
        unconfirmed: deque[Future[leveret.JobRef]] = deque()
        for _ in range(count):
            unconfirmed.append(client.begin_enqueue(QUEUE, BODY))
            if len(unconfirmed) == WINDOW:
                unconfirmed.popleft().result()
        for future in unconfirmed:
            future.result()
        seconds = time.perf_counter() - start
        check_left(client, count)
        return seconds


def work(url: str, count: int, concurrency: int, prefetch: int) -> float:
    numbers, done = itertools.count(1), threading.Event()

    def handle(job: leveret.Job) -> None:
        assert len(job.text) == len(BODY)
        if next(numbers) == count:
            done.set()

    with leveret.Client(url) as client:
        check_left(client, count)
        start = time.perf_counter()
        with client.start_worker(QUEUE, handle, concurrency=concurrency, prefetch=prefetch):
            done.wait()
        seconds = time.perf_counter() - start
        check_left(client, 0)
        return seconds
