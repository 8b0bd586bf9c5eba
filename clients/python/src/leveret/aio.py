"""The asyncio interface. The connection has threads of its own, so a busy loop loses no job."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self, TypeAlias, Unpack

import grpc

from ._consumer import Consumer
from ._convert import to_seconds
from ._core import Core
from ._outgoing import freeze
from ._runners import Bridge, Tasks
from ._signals import WAKE_SECONDS, stopping_on_signals
from ._target import Credentials
from .errors import LeveretError, TimedOutError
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

Handler: TypeAlias = Callable[[Job], Awaitable[object]]


class Worker:
    """A worker or a subscription that runs in the background. Leaving `async with` stops it."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    async def stop(self) -> None:
        """Shuts it down gracefully, and returns once it has ended."""
        self._consumer.stop()
        await self.join()

    async def join(self) -> None:
        """Waits until it has ended, and raises the refusal that ended it, if one did."""
        await asyncio.wrap_future(self._consumer.ended)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


class _Entrance:
    """One event loop's way to the publisher. While that is full, callers wait here in order."""

    def __init__(self) -> None:
        self.bridge = Bridge()
        self.turn = asyncio.Lock()
        self.held_back = 0


class Client:
    """One connection, opened at its first use."""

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
        self._entrance: _Entrance | None = None

    def __repr__(self) -> str:
        return f"<leveret.aio.Client of {self._core.target.address}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: object, _trace: object) -> None:
        # Under asyncio.run, Ctrl-C is a cancellation.
        if isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)):
            self._core.interrupted.set()
        await self.close()

    async def close(self) -> None:
        """Stops the workers gracefully, and waits for the outcome of every message."""
        if self._entrance and self._entrance.held_back:
            async with self._entrance.turn:
                pass
        try:
            await asyncio.to_thread(self._core.close)
        except asyncio.CancelledError:
            self._core.interrupted.set()  # Its thread would keep the program from ending.
            raise

    @property
    def channel(self) -> grpc.Channel:
        """For the stubs in `leveret.v1`. Their calls block, so use `asyncio.to_thread`."""
        return self._core.channel

    async def enqueue(self, queue: str, body: Body, **options: Unpack[MessageOptions]) -> JobRef:
        """Returns once the job is on disk."""
        return await (await self.begin_publish("", queue, body, **options))

    async def publish(
        self, exchange: str, routing_key: str, body: Body, **options: Unpack[MessageOptions]
    ) -> JobRef:
        """Returns once the message is on disk, in every queue that it is routed to."""
        return await (await self.begin_publish(exchange, routing_key, body, **options))

    async def begin_enqueue(
        self, queue: str, body: Body, **options: Unpack[MessageOptions]
    ) -> asyncio.Future[JobRef]:
        """Like `enqueue`, but it waits only while too much is in flight. Order is kept."""
        return await self.begin_publish("", queue, body, **options)

    async def begin_publish(
        self, exchange: str, routing_key: str, body: Body, **options: Unpack[MessageOptions]
    ) -> asyncio.Future[JobRef]:
        """Like `publish`, but it waits only while too much is in flight. Order is kept."""
        message, publisher = freeze(exchange, routing_key, body, options), self._core.publisher
        loop, entrance = asyncio.get_running_loop(), self._entrance
        if entrance is None or entrance.bridge.loop is not loop:
            entrance = self._entrance = _Entrance()
        if entrance.held_back or publisher.is_full:
            entrance.held_back += 1
            try:
                async with entrance.turn:
                    if publisher.is_full:
                        await asyncio.to_thread(publisher.wait_for_room)
            finally:
                entrance.held_back -= 1
        future: asyncio.Future[JobRef] = loop.create_future()
        publisher.add(message, partial(entrance.bridge.call, _resolve, future))
        return future

    async def work(self, queue: str, handler: Handler, **options: Unpack[WorkOptions]) -> None:
        """Runs jobs as tasks until SIGINT, SIGTERM, `close` or its own cancellation.

        Returning from `handler` acks the job, with the value as its result. Raising fails it.
        """
        with stopping_on_signals() as attach:
            async with self.start_worker(queue, handler, **options) as worker:
                attach(worker._consumer)
                while not worker._consumer.ended.done():
                    await asyncio.sleep(WAKE_SECONDS)

    def start_worker(self, queue: str, handler: Handler, **options: Unpack[WorkOptions]) -> Worker:
        """Like `work`, but it returns at once, and leaves signals alone."""
        return Worker(self._core.work(queue, Tasks(_awaited(handler), self._core.send), options))

    async def subscribe(
        self,
        exchange: str,
        pattern: str,
        handler: Handler,
        *,
        arguments: Headers | None = None,
        **options: Unpack[WorkOptions],
    ) -> Worker:
        """Handles what is published from now on. It misses what is published during an outage."""
        runner = Tasks(_awaited(handler), None)
        consumer = self._core.subscribe(exchange, pattern, arguments, runner, options)
        try:
            await asyncio.wait_for(asyncio.wrap_future(consumer.live), self._core.timeout)
        except BaseException as error:
            consumer.stop(0)
            if isinstance(error, TimeoutError):
                raise self._core.unreachable(consumer.trouble) from None
            raise
        return Worker(consumer)

    async def request(
        self, queue: str, body: Body, *, timeout: Seconds = 30, **options: Unpack[MessageOptions]
    ) -> Job:
        """Enqueues a job, and returns the reply, whose body is what its handler returned."""
        reply = asyncio.wrap_future(self._core.request(freeze("", queue, body, options)))
        try:
            return await asyncio.wait_for(reply, to_seconds(timeout))
        except TimeoutError:
            raise TimedOutError(f"no reply from {queue!r} in {to_seconds(timeout)} s") from None

    async def wait(self, job: JobRef, timeout: Seconds | None = None) -> bytes:
        """Returns the result of a job that has `keep_outcome`, or raises `JobFailedError`."""
        return await asyncio.wrap_future(self._core.wait(job, timeout))

    async def get(self, job: JobRef) -> JobInfo:
        return await asyncio.wrap_future(self._core.get(job))

    async def cancel(self, job: JobRef) -> JobState:
        """Removes a waiting job, or cancels a running one's task. Returns its state."""
        return await asyncio.wrap_future(self._core.cancel(job))

    async def declare_queue(self, name: str, **options: Unpack[QueueOptions]) -> str:
        """Creates the queue unless it exists, and returns its name."""
        return await asyncio.wrap_future(self._core.declare_queue(name, options))

    async def declare_exchange(
        self, name: str, type: ExchangeType = "topic", **options: Unpack[ExchangeOptions]
    ) -> None:
        await asyncio.wrap_future(self._core.declare_exchange(name, type, options))

    async def bind(
        self, exchange: str, queue: str, pattern: str = "", *, arguments: Headers | None = None
    ) -> None:
        await asyncio.wrap_future(self._core.bind(exchange, queue, pattern, arguments))


def _awaited(handler: Handler) -> Handler:
    """A lambda, a wrapper or an object may well return a coroutine, so only `def` is refused."""
    inner = inspect.unwrap(handler)
    is_def = inspect.isroutine(inner) and inner.__name__ != "<lambda>"
    is_async = inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(inner)
    if not callable(handler) or (is_def and not is_async):
        raise TypeError("the handler must be an `async def`; for a plain one, use leveret.Client")
    return handler


def _resolve(future: asyncio.Future[JobRef], outcome: JobRef | LeveretError) -> None:
    if future.done():
        return
    if isinstance(outcome, LeveretError):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
