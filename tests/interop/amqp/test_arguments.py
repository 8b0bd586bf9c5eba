"""Which queue arguments are valid, and when two declarations are the same."""

import pytest
from channel import QUORUM, fresh, x
from fields import INTEGERS, number

TEN_YEARS_MS = 315_360_000_000

INVALID = [
    ("x-message-ttl", -1, "{value_negative,-1}"),
    ("x-message-ttl", TEN_YEARS_MS + 1, "{value_too_large,315360000001}"),
    ("x-message-ttl", "5", '"expected integer, got longstr"'),
    ("x-message-ttl", number("d", 5), '"expected integer, got double"'),
    ("x-message-ttl", None, '"expected integer, got void"'),
    ("x-expires", 0, "{value_zero,0}"),
    ("x-expires", -1, "{value_negative,-1}"),
    ("x-expires", TEN_YEARS_MS + 1, "{value_too_large,315360000001}"),
    ("x-max-length", number("b", -1), "{value_negative,-1}"),
    ("x-max-length", True, '"expected integer, got bool"'),
    ("x-max-length-bytes", -1, "{value_negative,-1}"),
    ("x-max-priority", 256, "{max_value_exceeded,256}"),
    ("x-max-priority", -1, "{value_negative,-1}"),
    ("x-overflow", "drop-tail", "invalid_overflow"),
    ("x-overflow", 1, "{unacceptable_type,signedint}"),
    ("x-dead-letter-routing-key", "key", "routing_key_but_no_dlx_defined"),
    ("x-single-active-consumer", "true", "{unacceptable_type,longstr}"),
    ("x-queue-mode", "eager", "\"unsupported queue mode 'eager'\""),
    ("x-queue-type", "Quorum", "\"unsupported queue type 'Quorum'\""),
]

COMPARED = [
    ("x-message-ttl", 60_000, 70_000),
    ("x-expires", 60_000, 70_000),
    ("x-max-length", 1, 2),
    ("x-max-length-bytes", 1, 2),
    ("x-max-priority", 1, 2),
    ("x-overflow", "drop-head", "reject-publish"),
    ("x-dead-letter-exchange", "one", "two"),
    ("x-queue-mode", "lazy", "default"),
    ("x-single-active-consumer", False, True),
]


def inequivalent(ch, queue, key, received, current):
    where = ch.describe("queue", queue)
    text = f"inequivalent arg '{key}' for {where}: received {received} but current is {current}"
    return ch.refuses(406, text)


@pytest.mark.parametrize(("key", "value", "reason"), INVALID)
def test_an_invalid_argument_is_named_and_no_queue_is_made(ch, key, value, reason):
    queue = fresh()
    with ch.refuses(406, f"invalid arg '{key}' for {ch.describe('queue', queue)}: {reason}"):
        ch.declare(queue, {key: value})
    assert not ch.has_queue(queue)


def test_a_dead_letter_exchange_must_be_a_string(ch):
    queue = fresh()
    where = ch.describe("queue", queue)
    with ch.refuses(406, f"invalid type 'void' for arg 'x-dead-letter-exchange' in {where}"):
        ch.declare(queue, x(dead_letter_exchange=None))


def test_the_largest_values_work(ch):
    times = x(message_ttl=TEN_YEARS_MS, expires=TEN_YEARS_MS)
    queue = ch.queue(times | x(max_length=2**63 - 1, max_length_bytes=2**63 - 1, max_priority=255))
    ch.put(queue, "a", expiration=str(TEN_YEARS_MS), priority=255)
    assert ch.drain(queue) == "a"


@pytest.mark.parametrize("letter", INTEGERS)
def test_an_integer_of_any_width_works_and_equals_the_others(ch, letter):
    queue = ch.queue(x(max_length=number(letter, 2)))
    ch.declare(queue, x(max_length=number("l", 2)))
    ch.declare(queue, x(max_length=number("b", 2)))
    ch.put(queue, "abc")
    assert ch.drain(queue) == "bc"


@pytest.mark.parametrize(("key", "first", "second"), COMPARED)
def test_a_known_argument_may_not_change_vanish_or_appear(ch, key, first, second):
    queue, plain = ch.queue({key: first}), ch.queue()
    shown, other = str(first).lower(), str(second).lower()
    kind = {int: "signedint", str: "longstr", bool: "bool"}[type(first)]
    with inequivalent(ch, queue, key, f"'{other}'", f"'{shown}'"):
        ch.declare(queue, {key: second})
    with inequivalent(ch, queue, key, "none", f"the value '{shown}' of type '{kind}'"):
        ch.declare(queue)
    with inequivalent(ch, plain, key, f"the value '{shown}' of type '{kind}'", "none"):
        ch.declare(plain, {key: first})


def test_the_dead_letter_routing_key_is_compared(ch):
    queue = ch.queue(x(dead_letter_exchange="", dead_letter_routing_key="a"))
    with inequivalent(ch, queue, "x-dead-letter-routing-key", "'b'", "'a'"):
        ch.declare(queue, x(dead_letter_exchange="", dead_letter_routing_key="b"))


def test_durable_and_auto_delete_are_compared(ch):
    queue = ch.queue()
    with inequivalent(ch, queue, "durable", "'false'", "'true'"):
        ch.declare(queue, durable=False)
    with inequivalent(ch, queue, "auto_delete", "'true'", "'false'"):
        ch.declare(queue, auto_delete=True)


def test_order_and_unknown_arguments_are_not_compared(ch):
    queue = ch.queue(x(max_length=1, message_ttl=60_000, colour="red"))
    assert ch.declare(queue, x(size=9, message_ttl=60_000, max_length=1)).queue == queue


def test_no_queue_type_means_classic(ch):
    plain, classic, quorum = ch.queue(), ch.queue(x(queue_type="classic")), ch.queue(QUORUM)
    ch.declare(plain, x(queue_type="classic"))
    ch.declare(classic)
    with inequivalent(ch, plain, "x-queue-type", "'quorum'", "'classic'"):
        ch.declare(plain, QUORUM)
    with inequivalent(ch, quorum, "x-queue-type", "'classic'", "'quorum'"):
        ch.declare(quorum)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        ("classic", "x-delivery-limit", 3),
        ("classic", "x-dead-letter-strategy", "at-least-once"),
        ("classic", "x-quorum-initial-group-size", 1),
        ("classic", "x-max-age", "1D"),
        ("quorum", "x-max-priority", 3),
        ("quorum", "x-queue-mode", "lazy"),
    ],
)
def test_an_argument_of_another_queue_type_is_refused(ch, kind, key, value):
    queue = fresh()
    where = ch.describe("queue", queue)
    with ch.refuses(406, f"invalid arg '{key}' for {where} of queue type rabbit_{kind}_queue"):
        ch.declare(queue, {"x-queue-type": kind, key: value})
