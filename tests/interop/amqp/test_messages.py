"""Bodies and properties arrive as they were sent."""

import random

import pytest
from fields import NUMBERS, Field, entry, number, only_headers, sized
from wire import BODY, frame, until

PROPERTIES = {
    "content_type": "text/plain",
    "content_encoding": "utf-8",
    "headers": {"k": "v"},
    "delivery_mode": 2,
    "priority": 3,
    "correlation_id": "c",
    "reply_to": "r",
    "expiration": "600000",
    "message_id": "m",
    "timestamp": 1_700_000_000,
    "type": "t",
    "app_id": "a",
    "cluster_id": "old",
}
FIELDS = {letter: number(letter, 100) for letter in NUMBERS} | {
    "bool": True,
    "void": None,
    "bytes": b"\0\xff",
    "decimal": Field(b"D\x02\0\0\x01\x3a"),
    "lowest": number("l", -(2**63)),
    "not text": Field(b"S" + sized(b"\xff\xfe")),
    "nested": {"z": [1, {"y": []}], "a": {}},
    "": "no name",
    "ключ": "值",
}


def present(message):
    return {name: value for name, value in vars(message.properties).items() if value is not None}


def test_all_properties_come_back(ch, either_type):
    queue = ch.queue(either_type)
    sent = PROPERTIES | {"user_id": ch.connection.target.credentials.username}
    ch.put(queue, "a", **sent)
    assert present(ch.get(queue)) == sent


def test_each_property_comes_back_alone_and_none_is_made_up(ch):
    queue = ch.queue()
    empty = [{}, {"headers": {}}, {"priority": 0}, {"content_type": ""}, {"delivery_mode": 1}]
    for sent in [{name: value} for name, value in PROPERTIES.items()] + empty:
        ch.put(queue, "a", **sent)
        assert present(ch.get(queue)) == sent


@pytest.mark.parametrize("dies", [False, True], ids=["delivered", "dead-lettered"])
def test_every_field_keeps_its_type_and_bytes(ch, dies):
    queue, grave = ch.queue_and_grave()
    ch.put(queue, "a", encoded=only_headers(FIELDS))
    message = ch.get(queue)
    if dies:
        ch.reject(message)
        message = ch.get(grave)
    for key, value in FIELDS.items():
        assert entry(key, value) in message.encoded_properties, key


@pytest.mark.parametrize("size", [0, 1, 131_063, 131_064, 131_065, 5_000_000])
def test_a_body_of_any_size_comes_back(ch, size):
    queue, body = ch.queue(), random.Random(size).randbytes(size)
    ch.publish("", queue, body)
    ch.publish("", queue, body)
    assert ch.get(queue).content == body
    ch.consume(queue)
    assert ch.delivery().content == body
    assert ch.connection.largest_frame <= 131_072


def test_a_body_may_come_in_uneven_and_empty_frames(ch):
    queue = ch.queue()
    method, header, _ = ch.frames("", queue, "abcdef")
    pieces = [frame(BODY, ch.number, piece) for piece in [b"a", b"", b"bcde", b"f"]]
    ch.connection.write(method + header + b"".join(pieces))
    assert ch.get(queue).body == "abcdef"


def test_large_headers_come_back(ch):
    queue, headers = ch.queue(), {f"k{index}": "v" * 100 for index in range(500)}
    ch.put(queue, "a", headers=headers)
    assert ch.get(queue).headers == headers


def test_a_body_over_16_mib_closes_the_channel(ch):
    queue, limit = ch.queue(), 16 << 20
    with ch.refuses(406, f"message size {limit + 1} is larger than configured max size {limit}"):
        ch.publish("", queue, bytes(limit + 1))
    ch.publish("", queue, bytes(limit))
    assert ch.ready(queue) == 1


def test_user_id_must_name_the_user(ch):
    queue, user = ch.queue(), ch.connection.target.credentials.username
    with ch.refuses(406, f"user_id property set to 'other' but authenticated user was '{user}'"):
        ch.put(queue, "a", user_id="other")
    assert ch.ready(queue) == 0


def test_half_a_message_is_dropped_with_its_connection(broker, ch):
    queue, other = ch.queue(), broker.channel(confirms=False)
    owned = other.queue(exclusive=True)
    other.connection.write(b"".join(other.frames("", queue, bytes(200_000))[:-1]))
    other.connection.socket.close()
    until(lambda: not ch.has_queue(owned))
    assert ch.ready(queue) == 0


def test_a_correlation_id_and_a_header_name_need_not_be_text(ch):
    queue = ch.queue()
    for encoded in [b"\x04\x00\x02\xff\x00", only_headers({b"\xff": 1})]:
        ch.put(queue, "a", encoded=encoded)
        assert ch.get(queue).encoded_properties == encoded


def test_the_other_letter_for_a_long_becomes_the_one_that_all_clients_read(ch):
    queue = ch.queue()
    ch.put(queue, "a", encoded=only_headers({"k": Field(b"L" + (7).to_bytes(8))}))
    assert ch.get(queue).encoded_properties == only_headers({"k": number("l", 7)})
