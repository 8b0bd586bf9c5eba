"""What `x-queue-type=quorum` changes on one node."""

import pytest
from channel import QUORUM, fresh, x
from fields import entry, number
from pika.spec import Basic


def give_back(ch, message, how):
    if how == "reject":
        ch.requeue(message)
    elif how == "nack":
        ch.send(Basic.Nack(message.tag, requeue=True))
    elif how == "recover":
        ch.call(Basic.Recover(requeue=True))
    elif how == "channel":
        ch.close()
    else:
        ch.connection.socket.close()


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ({"durable": False}, "non-durable"),
        ({"exclusive": True}, "exclusive-owner"),
        ({"auto_delete": True}, "auto-delete"),
    ],
)
def test_it_must_be_durable_shared_and_lasting(ch, flags, name):
    queue = fresh()
    with ch.refuses(406, f"invalid property '{name}' for {ch.describe('queue', queue)}"):
        ch.declare(queue, QUORUM, **flags)


def test_it_needs_a_name(ch):
    with ch.refuses(406, "Cannot declare a server-named queue for type rabbit_quorum_queue"):
        ch.declare("", QUORUM)


def test_the_arguments_of_a_cluster_are_accepted(ch):
    placement = x(quorum_initial_group_size=3, queue_leader_locator="balanced")
    safety = x(dead_letter_strategy="at-least-once", overflow="reject-publish")
    queue, grave = ch.queue_and_grave(QUORUM | placement | safety | x(max_in_memory_length=0))
    ch.put(queue, "a")
    ch.reject(ch.get(queue))
    assert ch.get(grave).body == "a"


@pytest.mark.parametrize("how", ["reject", "nack", "recover", "channel", "socket"])
def test_every_way_of_giving_back_counts_towards_the_limit(broker, ch, how):
    queue, grave = ch.queue_and_grave(QUORUM | x(delivery_limit=2))
    ch.put(queue, "a")
    seen = []
    for _ in range(3):
        worker = broker.channel()
        message = worker.get(queue)
        seen.append((message.method.redelivered, message.headers.get("x-delivery-count")))
        give_back(worker, message, how)
    assert seen == [(False, None), (True, 1), (True, 2)]
    dead = ch.get(grave)
    assert dead.headers["x-death"][0]["reason"] == "delivery_limit"
    assert "x-delivery-count" not in dead.headers
    assert ch.ready(queue) == 0


@pytest.mark.parametrize(("limit", "deliveries"), [({}, 21), (x(delivery_limit=0), 1)])
def test_the_limit_counts_redeliveries_and_is_twenty_by_default(ch, limit, deliveries):
    queue, grave = ch.queue_and_grave(QUORUM | limit)
    ch.put(queue, "a")
    ch.consume(queue)
    for _ in range(deliveries):
        ch.requeue(ch.delivery())
    assert (ch.get(grave).body, ch.unread()) == ("a", [])


@pytest.mark.parametrize("arguments", [QUORUM | x(delivery_limit=-1), {}], ids=["-1", "classic"])
def test_minus_one_and_classic_queues_have_no_limit(ch, arguments):
    queue = ch.queue(arguments)
    ch.put(queue, "a")
    ch.consume(queue)
    for _ in range(25):
        ch.requeue(ch.delivery())
    assert ch.delivery().headers.get("x-delivery-count") == (25 if arguments else None)


def test_with_no_dead_letter_exchange_a_spent_message_stops_being_delivered(ch):
    queue = ch.queue(QUORUM | x(delivery_limit=0))
    ch.put(queue, "ab")
    ch.qos(1)
    ch.consume(queue)
    ch.requeue(ch.delivery())
    assert (ch.delivery().body, ch.ready(queue)) == ("b", 0)


def test_the_count_is_a_long_that_replaces_the_publishers_own(ch):
    queue = ch.queue(QUORUM)
    ch.put(queue, "a", headers={"mine": 1, "x-delivery-count": 9})
    ch.requeue(ch.get(queue))
    message = ch.get(queue)
    assert message.headers == {"mine": 1, "x-delivery-count": 1}
    assert entry("x-delivery-count", number("l", 1)) in message.encoded_properties


def test_the_count_starts_again_in_the_next_queue(ch):
    second = ch.queue(QUORUM)
    onwards = x(dead_letter_exchange="", dead_letter_routing_key=second, delivery_limit=1)
    first = ch.queue(QUORUM | onwards)
    ch.put(first, "a")
    for queue in [first, first, second]:
        ch.requeue(ch.get(queue))
    assert ch.get(second).headers["x-delivery-count"] == 1


def test_a_requeued_message_goes_first(ch):
    queue = ch.queue(QUORUM)
    ch.put(queue, "abc")
    ch.requeue(ch.get(queue))
    ch.await_ready(queue, 3)
    assert ch.drain(queue) == "abc"


def test_the_limit_is_compared_as_declared(ch):
    queue = ch.queue(QUORUM)
    with ch.refuses(406, "inequivalent arg 'x-delivery-limit' ..."):
        ch.declare(queue, QUORUM | x(delivery_limit=20))


def test_priorities_above_four_go_first_with_no_argument(ch):
    queue = ch.queue(QUORUM)
    for body, priority in zip("abcde", [0, 4, None, 5, 9], strict=True):
        ch.put(queue, body, priority=priority)
    assert ch.drain(queue) == "deabc"
