"""An AMQP connection that hides nothing: it sends any frame, and keeps all that arrives."""

import select
import socket
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import pika
import pytest
from fields import Table, entries, sized
from pika import spec

T = TypeVar("T")
Method = Any

PATIENCE_SECONDS = 20
GREETING = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
WITH_CONTENT = (spec.Basic.Deliver, spec.Basic.GetOk, spec.Basic.Return)
CAPABILITIES = ("consumer_cancel_notify", "authentication_failure_close", "connection.blocked")
REPLY_NAMES = {
    320: "CONNECTION_FORCED",
    403: "ACCESS_REFUSED",
    404: "NOT_FOUND",
    405: "RESOURCE_LOCKED",
    406: "PRECONDITION_FAILED",
    501: "FRAME_ERROR",
    502: "SYNTAX_ERROR",
    503: "COMMAND_INVALID",
    504: "CHANNEL_ERROR",
    505: "UNEXPECTED_FRAME",
    530: "NOT_ALLOWED",
    540: "NOT_IMPLEMENTED",
}


def until(probe: Callable[[], T | None], pause: Callable[[float], None] = time.sleep) -> T:
    """The first true result of `probe`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        pause(0.01)
    return result


def frame(kind: int, channel: int, payload: bytes) -> bytes:
    return struct.pack(">BH", kind, channel) + sized(payload) + b"\xce"


def method_frame(channel: int, method: Method, arguments: Table | None = None) -> bytes:
    payload = method.INDEX.to_bytes(4) + b"".join(method.encode())
    if arguments:
        # Arguments always come last, so they replace the empty table that pika wrote.
        payload = payload[:-4] + sized(entries(arguments))
    return frame(METHOD, channel, payload)


def header_frame(channel: int, size: int, properties: bytes = b"\0\0") -> bytes:
    return frame(HEADER, channel, struct.pack(">HHQ", spec.Basic.INDEX, 0, size) + properties)


class Refusal(Exception):
    """The server sent `channel.close` or `connection.close`."""

    def __init__(self, close: Method) -> None:
        super().__init__(f"{close.NAME} {close.reply_code} {close.reply_text}")
        self.close = close
        self.code: int = close.reply_code
        self.text: str = close.reply_text
        self.cause: int = close.class_id << 16 | close.method_id

    def check(self, close: type, code: int, text: str) -> None:
        """The whole text must match, unless `text` ends in "..."."""
        assert (type(self.close), self.code) == (close, code), str(self)
        expected = f"{REPLY_NAMES[code]} - {text}"
        if expected.endswith("..."):
            assert self.text.startswith(expected[:-3]), str(self)
        else:
            assert self.text == expected


class HungUp(Exception):
    """The server closed the socket."""


@dataclass
class Message:
    method: Method
    size: int | None = None
    encoded_properties: bytes = b""
    content: bytes = b""

    @property
    def body(self) -> str:
        return self.content.decode()

    @property
    def tag(self) -> int:
        return self.method.delivery_tag

    @property
    def properties(self) -> pika.BasicProperties:
        return pika.BasicProperties().decode(self.encoded_properties)

    @property
    def headers(self) -> Table:
        return self.properties.headers or {}


class Connection:
    def __init__(self, url: str) -> None:
        self.target = pika.URLParameters(url)
        self.socket = socket.create_connection((self.target.host, self.target.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.unread = bytearray()
        self.inboxes: dict[int, list[Method | Message]] = defaultdict(list)
        self.unfinished: dict[int, Message] = {}
        self.ending: Exception | None = None
        self.last_channel = 0
        self.largest_frame = 0
        self.heartbeats = 0
        self.frame_max = 8192

    def greet(self) -> Method:
        self.write(GREETING)
        return self.expect(0, spec.Connection.Start)

    def log_in(self, capabilities: tuple[str, ...] = CAPABILITIES, **start_ok: Any) -> Method:
        login: Any = self.target.credentials
        self.greet()
        start_ok.setdefault("response", f"\0{login.username}\0{login.password}")
        client = {"capabilities": dict.fromkeys(capabilities, True)}
        self.send(0, spec.Connection.StartOk(client, **start_ok))
        return self.expect(0, spec.Connection.Tune)

    def open(self, tune: Method, **changes: int) -> None:
        tuning = {"channel_max": tune.channel_max, "frame_max": tune.frame_max} | changes
        self.frame_max = tuning["frame_max"]
        self.send(0, spec.Connection.TuneOk(**tuning))
        self.send(0, spec.Connection.Open(self.target.virtual_host))
        self.expect(0, spec.Connection.OpenOk)

    def close(self) -> None:
        self.send(0, spec.Connection.Close(200, "", 0, 0))
        self.expect(0, spec.Connection.CloseOk)
        self.socket.close()

    def write(self, data: bytes) -> None:
        # A server that has refused us may be gone already. Its reason is still there to read.
        with suppress(ConnectionError):
            self.socket.sendall(data)

    def send(self, channel: int, method: Method, arguments: Table | None = None) -> None:
        self.write(method_frame(channel, method, arguments))

    def wait(self, channel: int, probe: Callable[[], T | None]) -> T:
        """Reads until `probe` is true, or raises whatever ended the channel first."""

        def outcome() -> T | None:
            if result := probe():
                return result
            if close := self.pick(channel, spec.Channel.Close):
                raise Refusal(close)
            if self.ending:
                raise self.ending
            return None

        return until(outcome, self.read)

    def expect(self, channel: int, *kinds: type) -> Any:
        return self.wait(channel, lambda: self.pick(channel, *kinds))

    def pick(self, channel: int, *kinds: type) -> Any:
        """Removes the oldest arrival of these kinds, if there is one."""
        inbox = self.inboxes[channel]
        for index, arrival in enumerate(inbox):
            if isinstance(arrival.method if isinstance(arrival, Message) else arrival, kinds):
                return inbox.pop(index)
        return None

    @contextmanager
    def fails(self, code: int, text: str = "...") -> Iterator[None]:
        """What the block sends must close the connection."""
        with pytest.raises(Refusal) as caught:
            yield
            self.wait(0, lambda: None)
        caught.value.check(spec.Connection.Close, code, text)

    def read(self, seconds: float) -> None:
        if not select.select([self.socket], [], [], seconds)[0]:
            return
        received = b""
        with suppress(ConnectionError):
            received = self.socket.recv(1 << 20)
        if not received:
            self.ending = self.ending or HungUp()
        self.unread += received
        while len(self.unread) >= 8:
            kind, channel, size = struct.unpack_from(">BHI", self.unread)
            if len(self.unread) < size + 8:
                return
            assert self.unread[size + 7] == 0xCE
            payload = bytes(self.unread[7 : size + 7])
            del self.unread[: size + 8]
            self.largest_frame = max(self.largest_frame, size + 8)
            if kind == HEARTBEAT:
                self.heartbeats += 1
            elif kind == METHOD:
                self.on_method(channel, payload)
            else:
                self.on_content(channel, kind, payload)

    def on_method(self, channel: int, payload: bytes) -> None:
        method = spec.methods[int.from_bytes(payload[:4])]().decode(payload, 4)
        assert channel not in self.unfinished, f"{method.NAME} came inside a message"
        if isinstance(method, spec.Connection.Close):
            self.ending = Refusal(method)
            self.send(0, spec.Connection.CloseOk())
        elif isinstance(method, WITH_CONTENT):
            self.unfinished[channel] = Message(method)
        else:
            self.inboxes[channel].append(method)

    def on_content(self, channel: int, kind: int, payload: bytes) -> None:
        message = self.unfinished[channel]
        if kind == HEADER:
            message.size, message.encoded_properties = int.from_bytes(payload[4:12]), payload[12:]
        else:
            message.content += payload
        if len(message.content) == message.size:
            self.inboxes[channel].append(self.unfinished.pop(channel))
