"""Message and queue TTL."""

import time

import pytest
from channel import x
from wire import until

LONG_MS = 600_000


def outlast(ch, milliseconds):
    """Returns once the server's own clock has gone on this long."""
    queue, grave = ch.queue_and_grave(x(message_ttl=milliseconds))
    ch.put(queue, "t")
    ch.get(grave)


def await_expiry(ch, *queues):
    """Waits for the first to go. It asks by publishing, since a declare would count as a use."""
    asker = ch.sibling(confirms=False)

    def returned():
        for queue in queues:
            asker.put(queue, "?", mandatory=True)
        return asker.unread()

    until(returned)


def test_messages_expire_in_order_and_not_early_with_no_one_looking(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type | x(message_ttl=100))
    start = time.monotonic()
    ch.put(queue, "abc")
    assert ch.get(grave).body == "a"
    assert time.monotonic() - start > 0.098
    assert (ch.drain(grave, at_least=2), ch.ready(queue)) == ("bc", 0)


@pytest.mark.parametrize(("of_queue", "of_message"), [(10, LONG_MS), (LONG_MS, 10)])
def test_the_shorter_of_the_two_times_applies(ch, either_type, of_queue, of_message):
    queue, grave = ch.queue_and_grave(either_type | x(message_ttl=of_queue))
    ch.put(queue, "a", expiration=str(of_message))
    assert ch.get(grave).headers["x-first-death-reason"] == "expired"


def test_each_queue_expires_its_own_copy(ch):
    exchange = ch.exchange("fanout")
    brief, lasting = ch.bind(ch.queue(x(message_ttl=10)), exchange), ch.subscriber(exchange)
    ch.publish(exchange, "", "a")
    ch.await_ready(brief, 0)
    assert ch.drain(lasting) == "a"


@pytest.mark.parametrize("reader", ["get", "consume"])
def test_an_expired_message_behind_a_live_one_is_never_delivered(ch, reader):
    queue, grave = ch.queue_and_grave()
    ch.put(queue, "a")
    ch.put(queue, "b", expiration="1")
    ch.put(queue, "c", expiration=str(LONG_MS))
    outlast(ch, 20)
    if reader == "get":
        assert ch.drain(queue) == "ac"
    else:
        ch.consume(queue)
        assert [message.body for message in ch.deliveries(2)] == ["a", "c"]
    assert ch.get(grave).body == "b"


def test_a_ttl_of_zero_reaches_only_a_consumer_with_room(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type | x(message_ttl=0))
    ch.put(queue, "a")
    assert ch.get(grave).body == "a"
    ch.qos(1)
    ch.consume(queue)
    ch.put(queue, "bc")
    assert (ch.delivery().body, ch.get(grave).body) == ("b", "c")


def test_a_held_message_does_not_expire_but_a_requeue_finds_its_time_up(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type)
    ch.consume(queue)
    ch.put(queue, "ab", expiration="0")
    a, b = ch.deliveries(2)
    outlast(ch, 20)
    assert ch.ready(grave) == 0
    ch.ack(a)
    ch.requeue(b)
    dead = ch.get(grave)
    assert (dead.body, dead.headers["x-first-death-reason"], ch.unread()) == ("b", "expired", [])


def test_an_expired_message_makes_room_under_a_limit(ch):
    queue = ch.queue(x(max_length=1, overflow="reject-publish"))
    ch.put(queue, "a", expiration="10")
    until(lambda: ch.offer("", queue, "b"))
    assert ch.drain(queue) == "b"


def test_messages_of_every_priority_expire(ch):
    queue, grave = ch.queue_and_grave(x(max_priority=5, message_ttl=20))
    for body, priority in zip("abc", [1, 5, 3], strict=True):
        ch.put(queue, body, priority=priority)
    assert sorted(ch.drain(grave, at_least=3)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("expiration", "reason"),
    [
        ("soon", "no_integer"),
        ("", "no_integer"),
        (" 5", "no_integer"),
        ("1.5", '{leftover_string,".5"}'),
        ("-1", "{value_negative,-1}"),
        ("315360000001", "{value_too_large,315360000001}"),
    ],
)
def test_expiration_must_be_a_whole_number_of_milliseconds(ch, expiration, reason):
    with ch.refuses(406, f"invalid expiration '{expiration}': {reason}"):
        ch.put("nowhere", "a", expiration=expiration)


def test_an_unused_queue_expires_though_published_to_and_its_messages_just_vanish(ch):
    queue, grave = ch.queue_and_grave(x(expires=200))
    await_expiry(ch, queue)
    assert ch.ready(grave) == 0


def test_a_get_or_a_declare_starts_the_time_again(ch):
    clock, grave = ch.queue_and_grave(x(message_ttl=100))
    uses = {ch.queue(x(expires=1500)): use for use in [ch.poll, ch.ready]}
    ch.put(clock, "t")
    ch.get(grave)
    start = time.monotonic()
    for queue, use in uses.items():
        use(queue)
    await_expiry(ch, *uses)
    assert time.monotonic() - start > 1.49
