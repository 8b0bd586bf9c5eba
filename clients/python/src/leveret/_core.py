"""All that the blocking and the asyncio client share. Only `close` waits."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import grpc

from ._connection import call, log, open_channel
from ._consumer import Consumer, Runner
from ._convert import fill, fill_table, to_seconds
from ._outgoing import Done, Outgoing
from ._publisher import Publisher
from ._replies import Replies
from ._target import Credentials, Target
from .errors import (
    ClosedError,
    InvalidError,
    JobFailedError,
    LeveretError,
    TimedOutError,
    UnavailableError,
)
from .job import Job, JobInfo, JobRef, JobState, describe, state_name
from .options import ExchangeOptions, ExchangeType, Headers, QueueOptions, Seconds, WorkOptions
from .v1 import broker_pb2, jobs_pb2, topology_pb2
from .v1.jobs_pb2_grpc import JobsStub
from .v1.topology_pb2_grpc import TopologyStub

# The server remembers an idempotency key for 5 minutes. A resend after that could double a message.
_LONGEST_PUBLISH_SECONDS = 270
_SUBSCRIPTION_PREFETCH = 100

T = TypeVar("T")


class Core:
    def __init__(
        self, url: str | None, timeout: Seconds, publish_timeout: Seconds, given: Credentials
    ) -> None:
        self.target = Target(url, given)
        if other := self.target.other_protocol:
            advice = "this client needs the gRPC port, usually 50051"
            log.warning("the URL has the usual port for %s; %s", other, advice)
        self.timeout = to_seconds(timeout)
        self._publish_timeout = to_seconds(publish_timeout)
        if not 0 < self._publish_timeout <= _LONGEST_PUBLISH_SECONDS:
            raise InvalidError(
                f"publish_timeout must be over 0 and at most {_LONGEST_PUBLISH_SECONDS} seconds, "
                "since the server remembers a request for only 5 minutes"
            )
        self._lock = threading.RLock()
        self._process = 0
        self._channel: grpc.Channel | None = None
        self._publisher: Publisher | None = None
        self._replies: Replies | None = None
        self._consumers: set[Consumer] = set()
        self._is_closing = self._is_closed = False
        self.interrupted = threading.Event()
        """Set after Ctrl-C, so that `close` does not wait out an outage."""

    @property
    def channel(self) -> grpc.Channel:
        """Opened at its first use, so that a client can be made before a fork."""
        if self._process not in (0, os.getpid()):
            raise ClosedError("the client was in use before a fork; make one in each process")
        with self._lock:
            if self._is_closed:
                raise ClosedError("the client is closed")
            if self._channel is None:
                self._channel, self._process = open_channel(self.target), os.getpid()
                atexit.register(self._close_at_exit)
            return self._channel

    @property
    def publisher(self) -> Publisher:
        if self._publisher is None or self._process != os.getpid():
            channel = self.channel
            with self._lock:
                self._publisher = self._publisher or Publisher(channel, self._publish_timeout)
        return self._publisher

    def send(self, message: Outgoing, done: Done) -> None:
        self.publisher.add(message, done)

    def request(self, message: Outgoing) -> Future[Job]:
        channel = self.channel
        with self._lock:
            if self._replies is None or self._replies.consumer.ended.done():
                self._replies = Replies(channel, self.publisher)
            return self._replies.request(message)

    def work(self, queue: str, runner: Runner, options: WorkOptions) -> Consumer:
        return self._consume(broker_pb2.Subscribe(queue=queue), runner, options)

    def subscribe(
        self,
        exchange: str,
        pattern: str,
        arguments: Headers | None,
        runner: Runner,
        options: WorkOptions,
    ) -> Consumer:
        source = broker_pb2.Subscribe()
        binding = source.ephemeral.bindings.add(exchange=exchange, routing_key=pattern)
        fill_table(binding.arguments, arguments or {})
        # Nobody shares the queue, so holding more than can start costs nothing.
        prefetch = max(options.get("concurrency", 1), _SUBSCRIPTION_PREFETCH)
        return self._consume(source, runner, {"prefetch": prefetch, **options})

    def _consume(self, source: broker_pb2.Subscribe, runner: Runner, it: WorkOptions) -> Consumer:
        channel = self.channel
        with self._lock:
            if self._is_closing:
                raise ClosedError("the client is closed")
            consumer = Consumer(channel, source, runner, it)
            self._consumers.add(consumer)
        consumer.ended.add_done_callback(lambda _: self._consumers.discard(consumer))
        return consumer

    def declare_queue(self, name: str, options: QueueOptions) -> Future[str]:
        request = topology_pb2.DeclareQueueRequest(name=name)
        fill(options, request.settings, request)

        def declared(response: topology_pb2.DeclareQueueResponse) -> str:
            _warn_if_differing(f"queue {name!r}", response)
            return response.name

        return self._call(TopologyStub(self.channel).DeclareQueue, request, declared)

    def declare_exchange(self, name: str, type: ExchangeType, it: ExchangeOptions) -> Future[None]:
        request = topology_pb2.DeclareExchangeRequest(name=name)
        fill({"type": type, **it}, request)
        method = TopologyStub(self.channel).DeclareExchange
        return self._call(method, request, lambda it: _warn_if_differing(f"exchange {name!r}", it))

    def bind(self, exchange: str, queue: str, key: str, arguments: Headers | None) -> Future[None]:
        request = topology_pb2.BindRequest(exchange=exchange, queue=queue, routing_key=key)
        fill_table(request.arguments, arguments or {})
        return self._call(TopologyStub(self.channel).Bind, request, lambda _: None)

    def get(self, job: JobRef) -> Future[JobInfo]:
        request = jobs_pb2.GetJobRequest(**_named(job))
        return self._call(JobsStub(self.channel).GetJob, request, lambda it: describe(it.job))

    def cancel(self, job: JobRef) -> Future[JobState]:
        request = jobs_pb2.CancelJobRequest(**_named(job))
        method = JobsStub(self.channel).CancelJob
        return self._call(method, request, lambda it: state_name(it.state))

    def wait(self, job: JobRef, timeout: Seconds | None) -> Future[bytes]:
        def ended(response: jobs_pb2.WaitJobResponse) -> bytes | LeveretError:
            info = describe(response.job)
            if info.state == "completed":
                return info.result
            message = ": ".join([f"job {job.id} is {info.state}", *info.errors[-1:]])
            return JobFailedError(message, info.state, info.errors)

        seconds = None if timeout is None else to_seconds(timeout)
        request = jobs_pb2.WaitJobRequest(**_named(job))
        late = TimedOutError(f"job {job.id} was not seen to end within {seconds} s")
        return call(JobsStub(self.channel).WaitJob, request, ended, seconds, lambda _: late)

    def _call(self, method: Any, request: object, convert: Callable[[Any], T]) -> Future[T]:
        return call(method, request, convert, self.timeout, self.unreachable)

    def unreachable(self, cause: object) -> UnavailableError:
        return UnavailableError(
            f"no answer from {self.target.address} in {self.timeout} s: {cause}"
        )

    def close(self, shutdown_timeout: float | None = None) -> None:
        """Workers go first, since their handlers may still publish and make requests."""
        if self._process not in (0, os.getpid()):
            return
        with self._lock:
            self._is_closing = True
            consumers = self._consumers.copy()
        for consumer in consumers:
            consumer.stop(shutdown_timeout)
        wait([consumer.ended for consumer in consumers])
        with self._lock:
            self._is_closed = True
        atexit.unregister(self._close_at_exit)
        if self._replies:
            self._replies.consumer.stop(0)
            wait([self._replies.consumer.ended])
        if self._publisher:
            self._publisher.close(self.interrupted)
        if self._channel:
            self._channel.close()

    def _close_at_exit(self) -> None:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.interrupted.set()
        self.close(0)


def _named(job: JobRef) -> dict[str, Any]:
    if not (hasattr(job, "queue") and hasattr(job, "id")):
        raise TypeError(f"a job is named by JobRef(queue, id), not by {job!r:.100}")
    if not job.queue:
        raise InvalidError("a publish to an exchange names no queue; give JobRef(queue, job.id)")
    return {"queue": job.queue, "id": job.id}


def _warn_if_differing(what: str, response: Any) -> None:
    if names := ", ".join(response.differing_settings):
        log.warning("%s exists with another %s; declaring it changes nothing", what, names)
