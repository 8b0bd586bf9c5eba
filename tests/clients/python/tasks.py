"""A Celery application with default settings. CELERY_BROKER_URL names the server."""

from __future__ import annotations

import signal
import time

from celery import Celery, Task

app = Celery("tasks")


@app.task
def add(left: int, right: int) -> int:
    return left + right


@app.task
def seconds_since(start: float) -> float:
    return time.time() - start


@app.task(bind=True)
def fail_twice(self: Task[[], str]) -> str:
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return f"done after {self.request.retries} retries"


@app.task(bind=True, acks_late=True)
def hang_the_first_time(self: Task[[], str]) -> str:
    if not (self.request.delivery_info or {})["redelivered"]:
        print("hanging")
        signal.pause()
    return "redelivered"
