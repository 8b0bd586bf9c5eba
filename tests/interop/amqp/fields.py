"""Field tables whose wire types a test chooses. pika alone picks a type from the value."""

import struct
from dataclasses import dataclass
from typing import Any

from pika import data

Table = dict[str, Any]

INTEGERS = {"b": "b", "B": "B", "s": "h", "u": "H", "I": "i", "i": "I", "l": "q"}
NUMBERS = INTEGERS | {"f": "f", "d": "d", "T": "Q"}


@dataclass(frozen=True)
class Field:
    """A value as it is on the wire, with its type letter first."""

    encoded: bytes


def number(letter: str, value: float) -> Field:
    return Field(letter.encode() + struct.pack(">" + NUMBERS[letter], value))


def sized(content: bytes) -> bytes:
    return len(content).to_bytes(4) + content


def entry(key: str, value: Any) -> bytes:
    pieces: list[bytes] = []
    data.encode_short_string(pieces, key)
    if isinstance(value, Field):
        pieces.append(value.encoded)
    else:
        data.encode_value(pieces, value)
    return b"".join(pieces)


def entries(table: Table) -> bytes:
    return b"".join(entry(key, value) for key, value in table.items())


def only_headers(table: Table) -> bytes:
    """The encoded properties of a message that has headers and nothing else."""
    return b"\x20\x00" + sized(entries(table))
