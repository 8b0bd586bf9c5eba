"""One Consume stream, kept alive on threads of its own, whatever the handlers do."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import grpc

from ._connection import MAX_RESPONSE_BYTES, after, log, pauses, resolve, spawn
from ._convert import fill, to_seconds
from ._holdings import BATCH, Holdings
from .errors import ClosedError, InvalidError, LeveretError, UnavailableError, from_grpc
from .job import Job
from .options import WorkOptions
from .v1 import broker_pb2 as pb
from .v1.broker_pb2_grpc import BrokerStub

# In a shutdown: for cancelled handlers to clean up, and for the server to take the last word.
_CLEAN_UP_SECONDS = 1
_CLOSE_SECONDS = 5
_GLANCE_SECONDS = 0.01
_FULL_DISK_SECONDS = 1


class Runner(Protocol):
    """Runs a consumer's jobs. Its methods are called under the consumer's lock, and never wait."""

    def start(self, consumer: "Consumer", job: Job) -> None:
        """Sees to it that `consumer.finish` is called later."""

    def close(self) -> None: ...


@dataclass(slots=True)
class _Stream:
    resumed: list[bytes]
    flow: int
    has_ended: bool = False


class Consumer:
    def __init__(
        self,
        channel: grpc.Channel,
        source: pb.Subscribe,
        runner: Runner,
        options: WorkOptions,
        on_queue: Callable[[str], None] = lambda queue: None,
    ) -> None:
        """`on_queue` hears the queue's name as each stream goes live, and "" as it ends."""
        if unknown := options.keys() - WorkOptions.__optional_keys__:
            raise TypeError(f"unknown option {min(unknown)!r}")
        concurrency = options.get("concurrency", 1)
        prefetch = options.get("prefetch", concurrency)
        if not (1 <= concurrency <= BATCH and 1 <= prefetch <= BATCH):
            raise InvalidError(f"concurrency and prefetch must be from 1 to {BATCH:,}")
        fill({"grace": options.get("grace", 30), "prefetch": prefetch}, source)
        source.max_response_bytes = MAX_RESPONSE_BYTES
        self._shutdown_timeout = to_seconds(options.get("shutdown_timeout", 25))
        self._open: Any = BrokerStub(channel).Consume
        self._source, self._runner, self._on_queue = source, runner, on_queue
        self._holdings = Holdings(concurrency, prefetch, lambda job: runner.start(self, job))
        self._lock = threading.Lock()
        self._sendable = threading.Condition(self._lock)
        self._stops: SimpleQueue[float] = SimpleQueue()
        self._call: Any = None
        self._queue = ""
        self._is_sender_waiting = self._is_closing = False
        self._given_up = threading.Event()
        self._error: LeveretError | None = None
        self.trouble = "the server has not answered"
        self.live: Future[None] = Future()
        self.ended: Future[None] = Future()
        for future in (self.live, self.ended):
            future.set_running_or_notify_cancel()  # So that no waiter can cancel it for all.
        self._reader = spawn("consumer", self._stay_subscribed)
        spawn("shutdown", self._shut_down)

    @property
    def running(self) -> int:
        return len(self._holdings.running)

    def stop(self, timeout: float | None = None) -> None:
        """Begins the shutdown, or shortens it. It is safe in a signal handler."""
        self._stops.put(self._shutdown_timeout if timeout is None else timeout)

    def finish(self, job: Job, settlement: pb.Settlement) -> None:
        with self._lock:
            self._holdings.finish(job, settlement)
            if self._is_sender_waiting:
                self._is_sender_waiting = False
                self._sendable.notify_all()

    def _report(self, job: Job, progress: pb.Progress) -> None:
        with self._lock:
            self._holdings.report(job._receipt, progress)
            if self._holdings.unsent:
                self._sendable.notify_all()

    def _stay_subscribed(self) -> None:
        waits = pauses()
        while stream := self._subscribe():
            error = self._read(stream)
            with self._lock:
                was_live, self._queue, stream.has_ended = bool(self._queue), "", True
                self._sendable.notify_all()
                if self._source.HasField("ephemeral"):
                    self._holdings.forget()
            self._on_queue("")
            if self._given_up.is_set() or (self._is_closing and error is None):
                return
            if error and not isinstance(error, UnavailableError):
                log.error("a worker has ended: %s", error)
                self._error = error
                with self._lock:
                    self._holdings.stop_all("lease_lost")
                return self.stop(0)
            if str(error) != self.trouble:
                log.warning("cannot consume, and will try again: %s", error)
            self.trouble = str(error)
            if was_live:
                waits = pauses()
            self._given_up.wait(next(waits))

    def _subscribe(self) -> _Stream | None:
        with self._lock:
            if self._given_up.is_set() or (self._is_closing and self._holdings.is_empty):
                return None
            # A prefetch of 0 would mean 1. A Flow request follows, to say so.
            stream = _Stream(self._holdings.resume(), max(self._holdings.flow, 1))
            self._call = self._open(self._requests(stream))
            return stream

    def _requests(self, stream: _Stream) -> Iterator[pb.ConsumeRequest]:
        first = pb.ConsumeRequest(subscribe=self._source)
        first.subscribe.prefetch = stream.flow
        first.subscribe.resume.extend(stream.resumed)
        yield first
        while request := self._next_request(stream):
            yield request
            if request.HasField("close"):
                return

    def _next_request(self, stream: _Stream) -> pb.ConsumeRequest | None:
        with self._lock:
            while not stream.has_ended:
                # The flow goes first, or what is released would come straight back.
                if stream.flow != self._holdings.flow:
                    stream.flow = self._holdings.flow
                    return pb.ConsumeRequest(flow=pb.Flow(prefetch=stream.flow))
                if self._holdings.unsent:
                    return pb.ConsumeRequest(settle=self._holdings.next_request())
                if self._is_closing:
                    return pb.ConsumeRequest(close=pb.Close())
                self._is_sender_waiting = True
                self._sendable.wait()
            return None

    def _read(self, stream: _Stream) -> LeveretError | None:
        try:
            for response in self._call:
                with self._lock:
                    self._receive(stream, response)
                    if self._holdings.unsent or stream.flow != self._holdings.flow:
                        self._sendable.notify_all()
                if response.HasField("subscribed"):
                    self.trouble = "the server has not answered"
                    self._on_queue(self._queue)
                    resolve(self.live, None)
        except grpc.RpcError as error:
            return from_grpc(error)
        return None

    def _receive(self, stream: _Stream, response: pb.ConsumeResponse) -> None:
        holdings = self._holdings
        if response.HasField("subscribed"):
            self._queue = response.subscribed.queue
            for receipt, outcome in zip(stream.resumed, response.subscribed.resumed, strict=True):
                holdings.heed(receipt, outcome)
        if response.HasField("settled"):
            is_retry_due = bool(holdings.put_off)
            holdings.answered(response.settled)
            if holdings.put_off and not is_retry_due:
                after(_FULL_DISK_SECONDS, self._try_again)
        for delivery in response.deliveries:
            holdings.take(Job(delivery, self._queue, self._report))
        for stop in response.stops:
            is_cancelled = stop.reason == pb.STOP_REASON_CANCELLED
            holdings.stop(stop.receipt, "cancelled" if is_cancelled else "timed_out")

    def _try_again(self) -> None:
        with self._lock:
            self._holdings.try_again()
            self._sendable.notify_all()

    def _shut_down(self) -> None:
        timeout = self._stops.get()
        with self._lock:
            self._holdings.take_no_more()
            self._sendable.notify_all()
        self._wait_while(self._is_busy, timeout)
        with self._lock:
            self._holdings.stop_all("shutdown")
        self._wait_while(lambda: self.running > 0, _CLEAN_UP_SECONDS, can_hurry=False)
        with self._lock:
            self._is_closing = True
            self._sendable.notify_all()
        self._reader.join(_CLOSE_SECONDS)
        with self._lock:
            self._given_up.set()
            if self._call:
                self._call.cancel()
            self._runner.close()
        self._reader.join()
        if not self._holdings.is_settled:
            log.warning("a worker has stopped with jobs unsettled, which may run again")
        resolve(self.live, self._error or ClosedError("it was stopped before it was live"))
        resolve(self.ended, self._error)

    def _is_busy(self) -> bool:
        """A full disk can put off the outcome of a job that has run."""
        with self._lock:
            return bool(self.running or (self._queue and not self._holdings.is_settled))

    def _wait_while(
        self, holds: Callable[[], bool], timeout: float, can_hurry: bool = True
    ) -> None:
        deadline = time.monotonic() + timeout
        while holds() and time.monotonic() < deadline:
            try:
                sooner = self._stops.get(timeout=_GLANCE_SECONDS)
            except Empty:
                continue
            if can_hurry:
                deadline = min(deadline, time.monotonic() + sooner)
