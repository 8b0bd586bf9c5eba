"""A job as its publisher, its handler and an onlooker see it."""

import json
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from ._convert import from_table
from .errors import JobCancelledError
from .v1 import jobs_pb2
from .v1.broker_pb2 import Delivery, Progress
from .v1.message_pb2 import Properties

CancelReason: TypeAlias = Literal["cancelled", "timed_out", "lease_lost", "shutdown"]
JobState: TypeAlias = Literal[
    "waiting", "delayed", "running", "dead", "completed", "cancelled", "dead_lettered", "discarded"
]


_events_lock = threading.Lock()


class JobRef(NamedTuple):
    """Names a job. After `publish` to an exchange, the queue is not known, and is empty."""

    queue: str
    id: int
    duplicate: bool = False
    """An earlier job had its idempotency key or its unique key, and this is that job's id."""


@dataclass(frozen=True)
class JobInfo:
    """A job as it was when it was looked up. `raw` is all that the server said."""

    state: JobState
    attempts: int
    errors: tuple[str, ...]
    progress: Progress
    result: bytes
    raw: jobs_pb2.Job = field(repr=False)


def state_name(state: jobs_pb2.JobState.ValueType) -> JobState:
    return cast(JobState, jobs_pb2.JobState.Name(state).removeprefix("JOB_STATE_").lower())


def describe(job: jobs_pb2.Job) -> JobInfo:
    errors = tuple(error.reason for error in job.errors)
    return JobInfo(state_name(job.state), job.attempts, errors, job.progress, job.result, job)


class Job:
    """One delivery, as a handler gets it. `delivery` is all that the server sent."""

    def __init__(
        self,
        delivery: Delivery,
        queue: str = "",
        report: Callable[["Job", Progress], None] = lambda job, progress: None,
    ) -> None:
        self.delivery = delivery
        self.queue = queue
        self._receipt = delivery.receipt
        self.cancel_reason: CancelReason | None = None
        self._cancelled: threading.Event | None = None
        self._report = report
        self._on_cancel: Callable[[], object] | None = None

    def __repr__(self) -> str:
        return f"<Job {self.id} of {self.queue!r}, attempt {self.attempt}>"

    @property
    def id(self) -> int:
        return self.delivery.id

    @property
    def body(self) -> bytes:
        return self.delivery.message.body

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    @cached_property
    def headers(self) -> dict[str, Any]:
        return from_table(self.delivery.message.headers)

    @property
    def properties(self) -> Properties:
        return self.delivery.message.properties

    @property
    def routing_key(self) -> str:
        return self.delivery.message.routing_key

    @property
    def group(self) -> str:
        return self.delivery.message.job.group

    @property
    def attempt(self) -> int:
        """1 the first time. It rises after a failure, but not after a shutdown."""
        return self.delivery.attempt

    @property
    def redelivered(self) -> bool:
        """False only if no handler has had this job before."""
        return self.delivery.redelivered

    @property
    def traceparent(self) -> str:
        return self._text_header("traceparent")

    @property
    def tracestate(self) -> str:
        return self._text_header("tracestate")

    @property
    def cancelled(self) -> threading.Event:
        """Set once the handler should stop, which it does by raising."""
        # Made on demand, since most handlers never look, and an event is slow to make.
        with _events_lock:
            if self._cancelled is None:
                self._cancelled = threading.Event()
            return self._cancelled

    def progress(self, done: int, total: int = 0, text: str = "") -> None:
        """Reports how far the job has got. It does not wait, and may be called often."""
        if isinstance(done, float) or isinstance(total, float):
            raise TypeError("progress counts whole units, as in progress(50, 100)")
        self._report(self, Progress(done=done, total=total, text=clip(text)))

    def raise_if_cancelled(self) -> None:
        if self.cancel_reason:
            raise JobCancelledError(f"the job was stopped: {self.cancel_reason}")

    def _text_header(self, name: str) -> str:
        headers = self.delivery.message.headers
        return headers[name].string_value if name in headers else ""

    def _cancel(self, reason: CancelReason) -> None:
        if not self.cancel_reason:
            self.cancel_reason = reason
            self.cancelled.set()
            if self._on_cancel:
                self._on_cancel()


def clip(text: str) -> str:
    """No more than the server keeps, and without lone surrogates, which protobuf refuses."""
    return text[:2048].encode(errors="backslashreplace").decode()


current_job: ContextVar[Job | None] = ContextVar("leveret.current_job", default=None)
"""The job that this thread or task is handling."""
