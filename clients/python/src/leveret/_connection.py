"""The gRPC channel, and calls that are repeated through a restart of the server."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from typing import Any, TypeVar

import grpc

from ._target import Target
from .errors import ClosedError, LeveretError, UnavailableError, from_grpc

log = logging.getLogger("leveret")

MIB = 1024 * 1024
# The largest body that a server can be set to take, with room for the rest of a response.
MAX_RESPONSE_BYTES = 513 * MIB

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_RESPONSE_BYTES),
    # With gRPC's jitter and our own pauses, a server that is back is found within 2 seconds.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # An exclusive queue belongs to a connection, so two clients must not share one.
    ("grpc.use_local_subchannel_pool", 1),
)

T = TypeVar("T")


def pauses() -> Iterator[float]:
    """The seconds to wait before each new try."""
    longest = 0.05
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(longest * 2, 0.8)


def spawn(name: str, run: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=run, name=f"leveret-{name}", daemon=True)
    thread.start()
    return thread


def resolve(future: Future[T], outcome: T | LeveretError) -> None:
    """The first outcome stands, and so does a cancellation."""
    try:
        if isinstance(outcome, LeveretError):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
    except InvalidStateError:
        pass


def open_channel(target: Target) -> grpc.Channel:
    address = f"dns:///{target.address}"
    if target.tls:
        channel = grpc.secure_channel(address, target.tls, _CHANNEL_OPTIONS)
    else:
        channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
    return grpc.intercept_channel(channel, _AddMetadata(target.metadata))


class _AddMetadata(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    """Names the virtual host and the user on every call."""

    def __init__(self, metadata: tuple[tuple[str, str], ...]) -> None:
        self._metadata = metadata

    def _intercept(self, continuation: Any, client_call_details: Any, request: Any) -> Any:
        metadata = {**dict(self._metadata), **dict(client_call_details.metadata or ())}
        return continuation(client_call_details._replace(metadata=[*metadata.items()]), request)

    intercept_unary_unary = intercept_unary_stream = _intercept
    intercept_stream_stream = _intercept  # type: ignore[assignment]


def call(
    method: Any,
    request: object,
    convert: Callable[[Any], T | LeveretError],
    timeout: float | None,
    late: Callable[[LeveretError], LeveretError],
) -> Future[T]:
    """Repeats an idempotent call until it is answered. `late` words the error if it never is."""
    future: Future[T] = Future()
    deadline = None if timeout is None else time.monotonic() + timeout
    waits = pauses()

    def attempt() -> None:
        if future.done():
            return
        rpc = method.future(request, timeout=deadline and deadline - time.monotonic())
        future.add_done_callback(lambda _: rpc.cancel())
        rpc.add_done_callback(answered)

    def answered(rpc: Any) -> None:
        if rpc.cancelled():
            return
        if isinstance(rpc.exception(), ValueError):  # So gRPC refuses a call on a closed channel.
            return resolve(future, ClosedError("the client is closed"))
        if rpc.code() == grpc.StatusCode.OK:
            return resolve(future, convert(rpc.result()))
        error, pause = from_grpc(rpc), next(waits)
        if not isinstance(error, UnavailableError):
            resolve(future, error)
        elif deadline is None or time.monotonic() + pause < deadline:
            after(pause, attempt)
        else:
            after(deadline - time.monotonic(), lambda: resolve(future, late(error)))

    attempt()
    return future


def after(seconds: float, run: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, run)
    timer.daemon = True
    timer.start()
