"""The verbs that the tests are written in."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pika
import pytest
from fields import Table
from pika import spec
from pika.spec import Basic, Confirm, Exchange, Queue
from wire import (
    BODY,
    Connection,
    Message,
    Method,
    Refusal,
    frame,
    header_frame,
    method_frame,
    until,
)

QUORUM = {"x-queue-type": "quorum"}


def fresh() -> str:
    return "test-" + secrets.token_hex(6)


def bodies(messages: Iterable[Message]) -> str:
    """Most tests send one letter a message, so that "abc" stands for three."""
    return "".join(message.body for message in messages)


def x(**arguments: Any) -> Table:
    """`x(max_length=1)` is `{"x-max-length": 1}`."""
    return {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}


@dataclass
class Declared:
    """What a test must remove at its end."""

    queues: set[str] = field(default_factory=set)
    exchanges: set[str] = field(default_factory=set)


class Channel:
    def __init__(
        self, connection: Connection, declared: Declared, confirms: bool, number: int = 0
    ) -> None:
        self.connection, self.declared, self.confirms = connection, declared, confirms
        self.number = connection.last_channel = number or connection.last_channel + 1
        self.open()

    def open(self) -> None:
        self.inbox.clear()
        self.published = 0
        self.call(spec.Channel.Open())
        if self.confirms:
            self.call(Confirm.Select())

    def close(self) -> None:
        self.call(spec.Channel.Close(200, "", 0, 0))

    def sibling(self, confirms: bool = True, number: int = 0) -> "Channel":
        return Channel(self.connection, self.declared, confirms, number)

    @property
    def inbox(self) -> list[Method | Message]:
        return self.connection.inboxes[self.number]

    def send(self, method: Method, arguments: Table | None = None) -> None:
        self.connection.send(self.number, method, arguments)

    def expect(self, *kinds: type) -> Any:
        return self.connection.expect(self.number, *kinds)

    def call(self, method: Method, arguments: Table | None = None) -> Any:
        self.send(method, arguments)
        group, name = method.NAME.split(".")
        return self.expect(getattr(getattr(spec, group), name + "Ok"))

    def unread(self) -> list[Method | Message]:
        """What has come, and not been taken, by the end of a round trip."""
        self.call(Exchange.Declare(exchange="amq.fanout", passive=True))
        return self.inbox

    def describe(self, kind: str, name: str) -> str:
        return f"{kind} '{name}' in vhost '{self.connection.target.virtual_host}'"

    @contextmanager
    def refuses(self, code: int, text: str = "...") -> Iterator[None]:
        """What the block sends must close this channel alone. It is then opened again."""
        with pytest.raises(Refusal) as caught:
            yield
            self.unread()
        self.refusal = caught.value
        self.refusal.check(spec.Channel.Close, code, text)
        self.send(spec.Channel.CloseOk())
        self.open()

    def declare(self, name: str, arguments: Table | None = None, **flags: Any) -> Method:
        flags.setdefault("durable", True)
        answer = self.call(Queue.Declare(queue=name, **flags), arguments)
        if not flags.get("exclusive") and not flags.get("passive"):
            self.declared.queues.add(answer.queue)
        return answer

    def queue(self, arguments: Table | None = None, **flags: Any) -> str:
        return self.declare(fresh(), arguments, **flags).queue

    def exchange(
        self, kind: str, arguments: Table | None = None, name: str | None = None, **flags: Any
    ) -> str:
        name = fresh() if name is None else name
        self.call(Exchange.Declare(exchange=name, type=kind, **flags), arguments)
        if not name.startswith("amq."):
            self.declared.exchanges.add(name)
        return name

    def bind(self, queue: str, exchange: str, key: str = "", arguments: Table | None = None) -> str:
        self.call(Queue.Bind(queue=queue, exchange=exchange, routing_key=key), arguments)
        return queue

    def unbind(self, queue: str, exchange: str, key: str = "", table: Table | None = None) -> None:
        self.call(Queue.Unbind(queue=queue, exchange=exchange, routing_key=key), table)

    def subscriber(self, exchange: str, key: str = "", arguments: Table | None = None) -> str:
        """A new queue with this one binding."""
        return self.bind(self.queue(), exchange, key, arguments)

    def forward(self, source: str, to: str, key: str = "", arguments: Table | None = None) -> None:
        self.call(Exchange.Bind(source=source, destination=to, routing_key=key), arguments)

    def queue_and_grave(self, arguments: Table | None = None, **flags: Any) -> tuple[str, str]:
        """A new queue, and one that gets all its dead letters."""
        exchange = self.exchange("fanout", durable=True)
        queue = self.queue(x(dead_letter_exchange=exchange) | (arguments or {}), **flags)
        return queue, self.subscriber(exchange)

    def has(self, method: Method) -> bool:
        """Whether a passive declaration succeeds."""
        other = self.sibling(confirms=False)
        try:
            other.call(method)
        except Refusal as refusal:
            other.send(spec.Channel.CloseOk())
            assert refusal.code in (404, 405), refusal
            return refusal.code == 405
        other.close()
        return True

    def has_queue(self, name: str) -> bool:
        return self.has(Queue.Declare(queue=name, passive=True))

    def has_exchange(self, name: str) -> bool:
        return self.has(Exchange.Declare(exchange=name, passive=True))

    def frames(
        self, exchange: str, key: str, body: str | bytes = "m", **properties: Any
    ) -> list[bytes]:
        """Beside the properties it takes `mandatory`, and `encoded` to replace them all."""
        content = body.encode() if isinstance(body, str) else body
        method = Basic.Publish(0, exchange, key, properties.pop("mandatory", False))
        encoded = properties.pop("encoded", None)
        encoded = encoded or b"".join(pika.BasicProperties(**properties).encode())
        step = self.connection.frame_max - 8
        pieces = (content[start : start + step] for start in range(0, len(content), step))
        self.published += 1
        return [
            method_frame(self.number, method),
            header_frame(self.number, len(content), encoded),
            *(frame(BODY, self.number, piece) for piece in pieces),
        ]

    def offer(self, exchange: str, key: str, body: str | bytes = "m", **properties: Any) -> bool:
        """Publishes, and tells an ack from a nack if the channel has confirms."""
        self.connection.write(b"".join(self.frames(exchange, key, body, **properties)))
        if not self.confirms:
            return True
        confirm = self.expect(Basic.Ack, Basic.Nack)
        assert confirm.delivery_tag == self.published
        return isinstance(confirm, Basic.Ack)

    def publish(self, exchange: str, key: str, body: str | bytes = "m", **properties: Any) -> None:
        assert self.offer(exchange, key, body, **properties), "the publish was nacked"

    def put(self, queue: str, letters: Iterable[str], **properties: Any) -> None:
        for body in letters:
            self.publish("", queue, body, **properties)

    def poll(self, queue: str, no_ack: bool = False) -> Message | None:
        self.send(Basic.Get(queue=queue, no_ack=no_ack))
        answer = self.expect(Basic.GetOk, Basic.GetEmpty)
        return answer if isinstance(answer, Message) else None

    def get(self, queue: str, no_ack: bool = False) -> Message:
        return until(lambda: self.poll(queue, no_ack))

    def drain(self, queue: str, at_least: int = 0) -> str:
        """Empties the queue, after waiting for `at_least` messages."""
        messages = [self.get(queue, no_ack=True) for _ in range(at_least)]
        return bodies([*messages, *iter(lambda: self.poll(queue, no_ack=True), None)])

    def ready(self, queue: str) -> int:
        return self.declare(queue, passive=True).message_count

    def await_ready(self, queue: str, count: int) -> None:
        until(lambda: self.ready(queue) == count)

    def qos(self, count: int, whole_channel: bool = False) -> None:
        self.call(Basic.Qos(prefetch_count=count, global_qos=whole_channel))

    def consume(self, queue: str, arguments: Table | None = None, **options: Any) -> str:
        return self.call(Basic.Consume(queue=queue, **options), arguments).consumer_tag

    def cancel(self, consumer: str) -> None:
        assert self.call(Basic.Cancel(consumer)).consumer_tag == consumer

    def delivery(self) -> Message:
        return self.expect(Basic.Deliver)

    def deliveries(self, count: int) -> list[Message]:
        return [self.delivery() for _ in range(count)]

    def ack(self, message: Message, multiple: bool = False) -> None:
        self.send(Basic.Ack(message.tag, multiple))

    def requeue(self, message: Message) -> None:
        self.send(Basic.Reject(message.tag, requeue=True))

    def reject(self, message: Message) -> None:
        self.send(Basic.Reject(message.tag, requeue=False))
