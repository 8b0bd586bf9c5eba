"""The blocking interface."""

import inspect
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Self, TypeAlias, TypeVar, Unpack

import grpc

from ._connection import resolve
from ._consumer import Consumer
from ._convert import to_seconds
from ._core import Core
from ._outgoing import freeze
from ._runners import Threads
from ._signals import WAKE_SECONDS, stopping_on_signals
from ._target import Credentials
from .errors import TimedOutError
from .job import Job, JobInfo, JobRef, JobState
from .options import (
    Body,
    ExchangeOptions,
    ExchangeType,
    Headers,
    MessageOptions,
    QueueOptions,
    Seconds,
    WorkOptions,
)

Handler: TypeAlias = Callable[[Job], object]
T = TypeVar("T")


class Worker:
    """A worker or a subscription that runs in the background. Leaving a `with` block stops it."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def stop(self) -> None:
        """Shuts it down gracefully, and returns once it has ended."""
        self._consumer.stop()
        self.join()

    def join(self) -> None:
        """Waits until it has ended, and raises the refusal that ended it, if one did."""
        self._consumer.ended.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Client:
    """One connection, opened at its first use. Any number of threads may share it."""

    def __init__(
        self,
        url: str | None = None,
        *,
        timeout: Seconds = 30,
        publish_timeout: Seconds = 120,
        **credentials: Unpack[Credentials],
    ) -> None:
        """`url` defaults to `LEVERET_URL`. The timeouts say how long to wait out an outage."""
        self._core = Core(url, timeout, publish_timeout, credentials)

    def __repr__(self) -> str:
        return f"<leveret.Client of {self._core.target.address}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: object, _trace: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._core.interrupted.set()
        self.close()

    def close(self) -> None:
        """Stops the workers gracefully, and waits for the outcome of every message."""
        self._core.close()

    @property
    def channel(self) -> grpc.Channel:
        """For the stubs in `leveret.v1`. It carries the credentials and the virtual host."""
        return self._core.channel

    def enqueue(self, queue: str, body: Body, **options: Unpack[MessageOptions]) -> JobRef:
        """Returns once the job is on disk."""
        return self.begin_publish("", queue, body, **options).result()

    def publish(
        self, exchange: str, routing_key: str, body: Body, **options: Unpack[MessageOptions]
    ) -> JobRef:
        """Returns once the message is on disk, in every queue that it is routed to."""
        return self.begin_publish(exchange, routing_key, body, **options).result()

    def begin_enqueue(
        self, queue: str, body: Body, **options: Unpack[MessageOptions]
    ) -> Future[JobRef]:
        """Like `enqueue`, but it waits only while too much is in flight. Order is kept."""
        return self.begin_publish("", queue, body, **options)

    def begin_publish(
        self, exchange: str, routing_key: str, body: Body, **options: Unpack[MessageOptions]
    ) -> Future[JobRef]:
        """Like `publish`, but it waits only while too much is in flight. Order is kept."""
        message, publisher = freeze(exchange, routing_key, body, options), self._core.publisher
        if publisher.is_full:
            publisher.wait_for_room()
        future: Future[JobRef] = Future()
        future.set_running_or_notify_cancel()  # A message cannot be called back.
        publisher.add(message, partial(resolve, future))
        return future

    def work(self, queue: str, handler: Handler, **options: Unpack[WorkOptions]) -> None:
        """Runs jobs on threads until SIGINT, SIGTERM or `close`, and then shuts down gracefully.

        Returning from `handler` acks the job, with the value as its result. Raising fails it.
        """
        with (
            stopping_on_signals() as attach,
            self.start_worker(queue, handler, **options) as worker,
        ):
            attach(worker._consumer)
            while not wait([worker._consumer.ended], WAKE_SECONDS).done:
                pass

    def start_worker(self, queue: str, handler: Handler, **options: Unpack[WorkOptions]) -> Worker:
        """Like `work`, but it returns at once, and leaves signals alone."""
        return Worker(self._core.work(queue, Threads(_blocking(handler), self._core.send), options))

    def subscribe(
        self,
        exchange: str,
        pattern: str,
        handler: Handler,
        *,
        arguments: Headers | None = None,
        **options: Unpack[WorkOptions],
    ) -> Worker:
        """Handles what is published from now on. It misses what is published during an outage."""
        runner = Threads(_blocking(handler), None)
        consumer = self._core.subscribe(exchange, pattern, arguments, runner, options)
        try:
            if not wait([consumer.live], self._core.timeout).done:
                raise self._core.unreachable(consumer.trouble)
            consumer.live.result()
        except BaseException:
            consumer.stop(0)
            raise
        return Worker(consumer)

    def request(
        self, queue: str, body: Body, *, timeout: Seconds = 30, **options: Unpack[MessageOptions]
    ) -> Job:
        """Enqueues a job, and returns the reply, whose body is what its handler returned."""
        reply = self._core.request(freeze("", queue, body, options))
        try:
            return reply.result(to_seconds(timeout))
        except TimeoutError:
            raise TimedOutError(f"no reply from {queue!r} in {to_seconds(timeout)} s") from None
        finally:
            reply.cancel()

    def wait(self, job: JobRef, timeout: Seconds | None = None) -> bytes:
        """Returns the result of a job that has `keep_outcome`, or raises `JobFailedError`."""
        return _result(self._core.wait(job, timeout))

    def get(self, job: JobRef) -> JobInfo:
        return _result(self._core.get(job))

    def cancel(self, job: JobRef) -> JobState:
        """Removes a waiting job, or tells a running one's handler. Returns its state."""
        return _result(self._core.cancel(job))

    def declare_queue(self, name: str, **options: Unpack[QueueOptions]) -> str:
        """Creates the queue unless it exists, and returns its name."""
        return _result(self._core.declare_queue(name, options))

    def declare_exchange(
        self, name: str, type: ExchangeType = "topic", **options: Unpack[ExchangeOptions]
    ) -> None:
        _result(self._core.declare_exchange(name, type, options))

    def bind(
        self, exchange: str, queue: str, pattern: str = "", *, arguments: Headers | None = None
    ) -> None:
        _result(self._core.bind(exchange, queue, pattern, arguments))


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, this ends the call.


def _blocking(handler: Handler) -> Handler:
    if not callable(handler) or inspect.iscoroutinefunction(handler):
        raise TypeError("the handler must be a plain function; for `async def`, use leveret.aio")
    return handler
