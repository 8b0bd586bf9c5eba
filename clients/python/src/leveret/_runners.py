"""Running handlers, on threads or as tasks, and turning what they do into settlements."""

import asyncio
import contextvars
import inspect
import threading
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from queue import SimpleQueue
from typing import Any

from ._connection import log, spawn
from ._consumer import Consumer
from ._convert import to_bytes
from ._outgoing import Done, Outgoing, freeze
from .errors import InvalidError, LeveretError, NoRetry, RetryAfter
from .job import Job, JobRef, clip, current_job
from .options import MessageOptions
from .v1 import broker_pb2 as pb

_RESULT_BYTES = 64 * 1024
_LONGEST_DELAY = timedelta(days=100 * 365)
_TRACE_FRAMES = 5
_ACK = pb.Ack()

Send = Callable[[Outgoing, Done], None]
"""Publishes a reply. A subscriber has none: its messages are acked whatever it does."""


def _failure(job: Job, error: BaseException) -> pb.Settlement:
    reason = "".join(traceback.format_exception_only(error))
    fail = pb.Fail()
    if isinstance(error, RetryAfter):
        # The server would ignore a settlement with a wait that is out of its range.
        fail.retry_after.FromTimedelta(min(max(error.delay, timedelta()), _LONGEST_DELAY))
    elif not job.cancel_reason:
        log.warning("%r failed", job, exc_info=error)
        reason += "".join(traceback.format_tb(error.__traceback__, -_TRACE_FRAMES))
    if isinstance(error, NoRetry):
        fail.no_retry = True
    fail.reason = clip(reason.rstrip())
    return pb.Settlement(fail=fail)


def _fail(consumer: Consumer, job: Job, error: BaseException, send: Send | None) -> None:
    if send:
        return consumer.finish(job, _failure(job, error))
    if not job.cancel_reason:
        log.warning("a subscriber failed on %r", job, exc_info=error)
    # A retry would come out of order.
    consumer.finish(job, pb.Settlement(ack=_ACK))


def _succeed(consumer: Consumer, job: Job, value: object, send: Send | None) -> None:
    """Acks, after the reply if the job asks for one. If this raises, it has settled nothing."""
    # After any other stop, the job is no longer this worker's to complete.
    reply_to = job.properties.reply_to if job.cancel_reason in (None, "cancelled") else ""
    if not send or (value is None and not reply_to):
        return consumer.finish(job, pb.Settlement(ack=_ACK))
    try:
        result, content_type = to_bytes(b"" if value is None else value)
    except (TypeError, ValueError) as error:
        raise NoRetry(f"the handler's result cannot be sent: {error}") from None
    is_kept = value is not None and len(result) <= _RESULT_BYTES
    ack = pb.Settlement(ack=pb.Ack(result=result) if is_kept else _ACK)
    if not reply_to:
        if not is_kept:
            raise NoRetry(f"the handler's result has {len(result):,} bytes; the limit is 64 KiB")
        return consumer.finish(job, ack)

    def replied(outcome: JobRef | LeveretError) -> None:
        if isinstance(outcome, InvalidError):
            # Running the job again would not make its reply fit.
            consumer.finish(job, _failure(job, NoRetry(f"cannot send the reply: {outcome}")))
        else:
            consumer.finish(job, ack if isinstance(outcome, JobRef) else _failure(job, outcome))

    options = MessageOptions(
        correlation_id=job.properties.correlation_id,
        content_type=content_type,
        allow_unroutable=True,
    )
    send(freeze("", reply_to, result, options), replied)


class Threads:
    """As many as have been needed at once. They are daemons, so a stuck one cannot bar the exit."""

    def __init__(self, handler: Callable[[Job], object], send: Send | None) -> None:
        self._handler, self._send = handler, send
        self._jobs: SimpleQueue[tuple[Consumer, Job] | None] = SimpleQueue()
        self._threads = 0

    def start(self, consumer: Consumer, job: Job) -> None:
        self._jobs.put((consumer, job))
        if self._threads < consumer.running:
            self._threads += 1
            spawn("handler", self._serve)

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)

    def _serve(self) -> None:
        while work := self._jobs.get():
            contextvars.Context().run(self._run, *work)
            del work  # An idle thread would keep the body alive.

    def _run(self, consumer: Consumer, job: Job) -> None:
        current_job.set(job)
        try:
            job.raise_if_cancelled()
            _succeed(consumer, job, self._handler(job), self._send)
        except BaseException as error:
            _fail(consumer, job, error, self._send)


class Bridge:
    """Calls into an event loop from other threads, with one wake-up for many calls."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._calls: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._is_awake = False

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        self._calls.append((function, arguments))
        if not self._is_awake:
            self._is_awake = True
            with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
                self.loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        self._is_awake = False
        for _ in range(len(self._calls)):
            function, arguments = self._calls.popleft()
            function(*arguments)


class Tasks:
    """One for each job, in the context where the worker was started."""

    def __init__(self, handler: Callable[[Job], Awaitable[object]], send: Send | None) -> None:
        self._handler, self._send = handler, send
        self._bridge, self._loop_thread = Bridge(), threading.get_ident()
        self._context = contextvars.copy_context()
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def start(self, consumer: Consumer, job: Job) -> None:
        if threading.get_ident() == self._loop_thread:  # As one job ends, the next starts.
            self._create(consumer, job)
        else:
            self._bridge.call(self._create, consumer, job)

    def close(self) -> None:
        pass

    def _create(self, consumer: Consumer, job: Job) -> None:
        # Not by the loop's factory: an eager one would run the handler under the consumer's lock.
        run = self._run(consumer, job)
        self._tasks[job] = asyncio.Task(run, loop=self._bridge.loop, context=self._context.copy())

    def _cancel(self, job: Job) -> None:
        if task := self._tasks.get(job):
            task.cancel(job.cancel_reason)

    def _is_loop_ending(self, job: Job, error: BaseException) -> bool:
        """`asyncio.run` ends by cancelling every task. That is no fault of the job's."""
        if isinstance(error, asyncio.CancelledError):
            return not job.cancel_reason and self._tasks[job].cancelling() > 0
        return isinstance(error, (KeyboardInterrupt, GeneratorExit))

    async def _run(self, consumer: Consumer, job: Job) -> None:
        current_job.set(job)
        job._on_cancel = lambda: self._bridge.call(self._cancel, job)
        try:
            job.raise_if_cancelled()
            value: object = self._handler(job)
            # One that has done its work without a coroutine must not be run again for that.
            if inspect.isawaitable(value):
                value = await value
            _succeed(consumer, job, value, self._send)
        except BaseException as error:
            if self._is_loop_ending(job, error):
                log.warning("the event loop is ending, so its worker gives %r back", job)
                consumer.stop(0)
                raise
            _fail(consumer, job, error, self._send)
        finally:
            job._on_cancel = None
            self._tasks.pop(job, None)
