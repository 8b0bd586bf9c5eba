"""Celery on a RabbitMQ quorum queue, with confirms and late acks, and no results or events."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Celery
from workload import BODY, QUEUE

# Celery waits for each confirm, so only threads can have several in flight.
PUBLISHERS = 16
# For tasks that do nothing, this is faster than the default, a pool of processes.
POOL = "solo"

app = Celery("bench")
app.conf.update(
    task_default_queue=QUEUE,
    task_default_queue_type="quorum",
    broker_transport_options={"confirm_publish": True},
    broker_pool_limit=PUBLISHERS,
    task_acks_late=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_redirect_stdouts=False,
)
# Shared with the pool's processes: the tasks left, and when the first and the last ran.
left = multiprocessing.Value("q", 0)
times = multiprocessing.Array("d", 2, lock=False)
main_process = os.getpid()


@app.task
def handle(text: str) -> None:
    assert len(text) == len(BODY)
    with left.get_lock():
        times[0] = times[0] or time.monotonic()
        left.value -= 1
        if not left.value:
            times[1] = time.monotonic()
            os.kill(main_process, signal.SIGTERM)


def waiting() -> int:
    with app.connection_for_read() as connection:
        found: Any = app.amqp.queues[QUEUE](connection.default_channel).queue_declare()
    return int(found.message_count)


def purge() -> int:
    with app.connection_for_write() as connection:
        return app.amqp.queues[QUEUE](connection.default_channel).purge() or 0


def enqueue(url: str, count: int) -> float:
    def publish(share: int) -> None:
        with app.producer_or_acquire() as producer:
            for _ in range(share):
                handle.apply_async((BODY,), producer=producer)

    app.conf.update(broker_url=url)
    assert waiting() == 0
    with ThreadPoolExecutor(PUBLISHERS) as threads:
        # The first of each thread opens its connection, and is not timed.
        list(threads.map(publish, [1] * PUBLISHERS))
        timed = count - PUBLISHERS
        start = time.perf_counter()
        list(threads.map(publish, [len(range(n, timed, PUBLISHERS)) for n in range(PUBLISHERS)]))
        seconds = (time.perf_counter() - start) * count / timed
    assert waiting() == count
    return seconds


def work(url: str, count: int, concurrency: int, prefetch: int) -> float:
    """From the first task to the last."""
    app.conf.update(broker_url=url, worker_prefetch_multiplier=prefetch // concurrency)
    assert waiting() == count
    left.value = count
    app.Worker(
        pool_cls=POOL,
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
    assert left.value == 0, left.value
    # A worker that stops drops the few acks that it has not yet sent. That is in its favour.
    assert purge() <= prefetch
    return float(times[1] - times[0])
