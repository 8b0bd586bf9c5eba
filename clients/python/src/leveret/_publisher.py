"""One PublishStream for all callers: batched, pipelined, and resent after a break.

There is no timer. Whatever gathers while earlier requests are in flight is the next request.
"""

import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any

import grpc

from ._connection import MIB, log, pauses, spawn
from ._outgoing import Done, Outgoing
from .errors import (
    ClosedError,
    LeveretError,
    OutcomeUnknownError,
    UnavailableError,
    from_grpc,
    from_status,
)
from .job import JobRef
from .v1.broker_pb2 import PublishRequest, PublishResponse

_BATCH_MESSAGES = 1000
_BATCH_BYTES = MIB
_BATCHES_IN_FLIGHT = 4
_LAST_CHANCE_SECONDS = 1
_BACKLOG_MESSAGES = 10_000
_BACKLOG_BYTES = 32 * MIB


@dataclass(slots=True)
class _Batch:
    messages: list[Outgoing]
    fields: bytes
    """The rest of the request, with its idempotency key."""
    sends: int = 0


@dataclass(slots=True)
class _Stream:
    is_live: bool = False
    has_ended: bool = False
    sent: int = 0
    """How many of the unanswered batches have gone out on it."""


class Publisher:
    def __init__(self, channel: grpc.Channel, timeout: float) -> None:
        self._open: Any = channel.stream_stream(
            "/leveret.v1.Broker/PublishStream", response_deserializer=PublishResponse.FromString
        )
        self._timeout = timeout
        self._lock = threading.Lock()
        self._sendable = threading.Condition(self._lock)
        self._shrunk = threading.Condition(self._lock)
        self._waiting: deque[Outgoing] = deque()
        self._unanswered: deque[_Batch] = deque()
        self._count = self._bytes = 0
        self._to_tell: list[tuple[Done, JobRef | LeveretError]] = []
        self._call: Any = None
        self._trouble = "the server has not answered"
        self._is_closing = False
        self._closed = threading.Event()
        self._threads = [spawn("publisher", self._run), spawn("deadlines", self._watch_deadlines)]

    @property
    def is_full(self) -> bool:
        return self._count >= _BACKLOG_MESSAGES or self._bytes >= _BACKLOG_BYTES

    def wait_for_room(self) -> None:
        with self._lock:
            self._shrunk.wait_for(lambda: not self.is_full)

    def add(self, message: Outgoing, done: Done) -> None:
        """It never waits. `done` is called once, on one of the publisher's threads."""
        with self._lock:
            if self._is_closing:
                raise ClosedError("the client is closed")
            message.done, message.deadline = done, time.monotonic() + self._timeout
            self._count += 1
            self._bytes += len(message.request)
            self._waiting.append(message)
            if len(self._waiting) == 1:
                self._sendable.notify_all()

    def close(self, interrupted: threading.Event) -> None:
        """Returns once every message has its outcome, which after an interrupt may be an error."""
        with self._telling():
            self._is_closing = True
            while not self._shrunk.wait_for(lambda: not self._count, _LAST_CHANCE_SECONDS):
                if interrupted.is_set():
                    log.warning("interrupted, so %d messages stay unconfirmed", self._count)
                    self._expire(math.inf, "before the interrupt")
            self._closed.set()
            self._sendable.notify_all()
            if self._call:
                self._call.cancel()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        waits = pauses()
        while True:
            stream = _Stream()
            with self._lock:
                self._sendable.wait_for(lambda: self._count or self._closed.is_set())
                if self._closed.is_set():
                    return
                # A batch whose callers have all given up is not sent again.
                self._unanswered = deque(it for it in self._unanswered if it.messages[-1].done)
                self._call = self._open(self._requests(stream))
            error = self._read(stream)
            with self._telling():
                stream.has_ended = True
                self._sendable.notify_all()
                if not isinstance(error, UnavailableError):
                    self._refuse(stream, error)
                    continue
                if self._count and str(error) != self._trouble:
                    log.warning("cannot publish, and will try again: %s", error)
                self._trouble = str(error)
            if stream.is_live:
                waits = pauses()
            self._closed.wait(next(waits))

    def _requests(self, stream: _Stream) -> Iterator[bytes]:
        # gRPC takes a request before it has a connection. Sending an empty one first shows when
        # the server is there, so a message that has waited until then is certainly not stored.
        yield b""
        while batch := self._next_batch(stream):
            yield b"".join([*(message.request for message in batch.messages), batch.fields])

    def _next_batch(self, stream: _Stream) -> _Batch | None:
        with self._lock:
            while not stream.has_ended:
                if stream.is_live and stream.sent < _BATCHES_IN_FLIGHT:
                    if stream.sent == len(self._unanswered) and self._waiting:
                        self._unanswered.append(self._gather())
                    if stream.sent < len(self._unanswered):
                        batch = self._unanswered[stream.sent]
                        stream.sent += 1
                        batch.sends += 1
                        return batch
                self._sendable.wait()
            return None

    def _gather(self) -> _Batch:
        first = self._waiting.popleft()
        messages, size = [first], len(first.request)
        while self._waiting and len(messages) < _BATCH_MESSAGES and not first.goes_alone:
            message = self._waiting[0]
            size += len(message.request)
            fits = size <= _BATCH_BYTES and not message.goes_alone
            if not fits or message.allow_unroutable != first.allow_unroutable:
                break
            messages.append(self._waiting.popleft())
        fields = PublishRequest(
            idempotency_key=secrets.token_urlsafe(16),
            independent=True,
            allow_unroutable=first.allow_unroutable,
        )
        return _Batch(messages, fields.SerializeToString())

    def _read(self, stream: _Stream) -> LeveretError:
        try:
            for response in self._call:
                with self._telling():
                    if stream.is_live:
                        stream.sent -= 1
                        self._answer(self._unanswered.popleft(), response)
                    else:
                        stream.is_live = True
                        self._trouble = "the server has not answered"
                    self._sendable.notify_all()
        except grpc.RpcError as error:
            return from_grpc(error)
        return UnavailableError("the server ended the stream")

    def _answer(self, batch: _Batch, response: PublishResponse) -> None:
        for it in response.refusals:
            self._tell(batch.messages[it.position], from_status(it.code, it.reason, it.message))
        duplicates = set(response.duplicates)
        for position, (message, id) in enumerate(zip(batch.messages, response.ids, strict=True)):
            # After a resend, one without a key of its own is only a duplicate of itself.
            duplicate = position in duplicates and (batch.sends == 1 or message.has_key)
            self._tell(message, JobRef(message.queue, id, duplicate))

    def _refuse(self, stream: _Stream, error: LeveretError) -> None:
        """A refusal is of the oldest request, or of everything if it is of the stream itself."""
        for _ in range(min(stream.sent, 1) if stream.is_live else len(self._unanswered)):
            batch = self._unanswered.popleft()
            if batch.sends > stream.is_live:
                unknown = f"the message may have been stored, and sending it again failed: {error}"
                self._fail(batch.messages, OutcomeUnknownError(unknown, error.reason))
            else:
                self._fail(batch.messages, error)
        if stream.is_live:
            # The server has read nothing after the one that it refused.
            for behind in list(self._unanswered)[: max(stream.sent - 1, 0)]:
                behind.sends -= 1
        else:
            self._fail(self._waiting, error)
            self._waiting.clear()

    def _watch_deadlines(self) -> None:
        """All messages have the same timeout, so they run out of time in their order."""
        wait = self._timeout
        while not self._closed.wait(wait):
            with self._telling():
                wait = self._expire(time.monotonic(), f"within {self._timeout:g} s")

    def _expire(self, now: float, when: str) -> float:
        """Returns the time until the next deadline."""
        late = f"{when}: {self._trouble}"
        unknown = OutcomeUnknownError(f"the message may be stored, but was not confirmed {late}")
        unsent = UnavailableError(f"the message was not stored {late}")
        for batch in self._unanswered:
            for message in batch.messages:
                if message.deadline > now:
                    return message.deadline - now
                self._fail([message], unknown)
            self._call.cancel()
        while self._waiting and self._waiting[0].deadline <= now:
            self._fail([self._waiting.popleft()], unsent)
        return self._waiting[0].deadline - now if self._waiting else self._timeout

    def _fail(self, messages: Iterable[Outgoing], error: LeveretError) -> None:
        for message in messages:
            self._tell(message, copy(error))  # Each gets a traceback of its own.

    def _tell(self, message: Outgoing, outcome: JobRef | LeveretError) -> None:
        if message.done:
            self._to_tell.append((message.done, outcome))
            message.done = None
            self._count -= 1
            self._bytes -= len(message.request)

    @contextmanager
    def _telling(self) -> Iterator[None]:
        """Holds the lock, and tells callers their outcomes after it, as they may publish more."""
        with self._lock:
            yield
            to_tell, self._to_tell = self._to_tell, []
            self._shrunk.notify_all()
        for done, outcome in to_tell:
            done(outcome)
