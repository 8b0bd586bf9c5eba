"""Python's values to protobuf's, and back."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from .errors import InvalidError
from .options import Headers, Seconds
from .v1.message_pb2 import Value
from .v1.topology_pb2 import Rate

JSON = "application/json"


def to_seconds(time: Seconds) -> float:
    if isinstance(time, str):
        raise TypeError("a time is a number of seconds or a timedelta")
    return time.total_seconds() if isinstance(time, timedelta) else time


def to_bytes(body: object) -> tuple[bytes, str]:
    """Also returns the content type, where the value implies one."""
    if isinstance(body, str):
        return body.encode(), ""
    if isinstance(body, (bytes, bytearray, memoryview)):
        return bytes(body), ""
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode(), JSON


def fill(options: Mapping[str, Any], *messages: Message) -> None:
    """Sets each option on the first message that has a field of its name."""
    for name, value in options.items():
        message = next((it for it in messages if name in it.DESCRIPTOR.fields_by_name), None)
        if message is None:
            raise TypeError(f"unknown option {name!r}")
        try:
            if value is not None:
                _set(message, name, value)
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InvalidError(f"{name} cannot be {value!r:.100}: {error}") from None


def _set(message: Message, name: str, value: Any) -> None:
    field = getattr(message, name)
    if isinstance(field, Duration):
        field.FromNanoseconds(round(to_seconds(value) * 1e9))
    elif isinstance(field, Timestamp):
        # Without a zone, protobuf would take it for UTC, and Python means local time.
        field.FromDatetime(value.astimezone(UTC))
    elif isinstance(field, Rate):
        if not isinstance(value, (tuple, list)):
            raise TypeError("a rate is a count and a period, such as (10, 1)")
        field.count, period = value
        _set(field, "period", period)
    elif enum := message.DESCRIPTOR.fields_by_name[name].enum_type:
        # Each name starts as the first, "..._UNSPECIFIED", does.
        prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
        numbers = {it.name.removeprefix(prefix).lower(): it.number for it in enum.values[1:]}
        if value not in numbers:
            raise ValueError(f"it is one of {', '.join(numbers)}")
        setattr(message, name, numbers[value])
    elif isinstance(field, str) and not isinstance(value, str):
        raise TypeError("it must be text")
    else:
        setattr(message, name, value)


def fill_table(table: Mapping[str, Value], headers: Headers) -> None:
    for name, value in headers.items():
        try:
            _set_value(table[name], value)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidError(f"header {name!r} cannot be sent: {error}") from None


def _set_value(target: Value, value: object) -> None:
    match value:
        case None:
            pass
        case str():
            target.string_value = value
        case bool():
            target.bool_value = value
        case int():
            target.int_value = value
        case float():
            target.double_value = value
        case bytes() | bytearray():
            target.bytes_value = bytes(value)
        case datetime():
            _set(target, "timestamp_value", value)
        case list() | tuple():
            target.list_value.SetInParent()
            for item in value:
                _set_value(target.list_value.values.add(), item)
        case Mapping():
            target.table_value.SetInParent()
            for name, item in value.items():
                _set_value(target.table_value.fields[name], item)
        case _:
            raise TypeError(f"it has a value of type {type(value).__name__}")


def from_table(table: Mapping[str, Value]) -> dict[str, Any]:
    return {name: _from_value(value) for name, value in table.items()}


def _from_value(value: Value) -> Any:
    match kind := value.WhichOneof("kind"):
        case None:
            return None
        case "timestamp_value":
            return value.timestamp_value.ToDatetime(UTC)
        case "list_value":
            return [_from_value(item) for item in value.list_value.values]
        case "table_value":
            return from_table(value.table_value.fields)
        case _:
            return getattr(value, kind)
