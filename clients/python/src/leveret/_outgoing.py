"""A message on its way out: checked, and frozen as bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._convert import fill, fill_table, to_bytes
from .errors import InvalidError, LeveretError
from .job import JobRef, current_job
from .options import MessageOptions
from .v1.broker_pb2 import PublishRequest

# The server refuses a whole request unread if one message has far more than this besides its body.
_USUAL_ENVELOPE_BYTES = 64 * 1024

Done = Callable[[JobRef | LeveretError], object]


@dataclass(slots=True)
class Outgoing:
    request: bytes
    """A request with only this message. Protobuf reads several of them, joined, as one."""
    queue: str
    allow_unroutable: bool
    has_key: bool
    goes_alone: bool
    deadline: float = 0
    done: Done | None = None
    """None once it has been told."""


def freeze(exchange: str, routing_key: str, body: object, options: MessageOptions) -> Outgoing:
    request = PublishRequest()
    try:
        data, content_type = to_bytes(body)
        message = request.messages.add(exchange=exchange, routing_key=routing_key, body=data)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"the message cannot be sent: {error}") from None
    if content_type:
        message.properties.content_type = content_type
    allow_unroutable = False
    if options:
        rest: dict[str, Any] = dict(options)
        allow_unroutable = bool(rest.pop("allow_unroutable", False))
        trace = {
            name: text for name in ("traceparent", "tracestate") if (text := rest.pop(name, 0))
        }
        fill_table(message.headers, {**(rest.pop("headers", None) or {}), **trace})
        if rest.get("delay") is not None and rest.get("run_at") is not None:
            raise InvalidError("give delay or run_at, and not both")
        fill(rest, message.job, message.properties)
    if (
        (parent := current_job.get())
        and parent.traceparent
        and "traceparent" not in message.headers
    ):
        message.headers["traceparent"].string_value = parent.traceparent
        if parent.tracestate:
            message.headers["tracestate"].string_value = parent.tracestate
    key = options.get("idempotency_key") or options.get("unique_key")
    encoded = request.SerializeToString()
    return Outgoing(
        encoded,
        "" if exchange else routing_key,
        allow_unroutable,
        bool(key) or "x-deduplication-header" in message.headers,
        len(encoded) - len(data) > _USUAL_ENVELOPE_BYTES,
    )
