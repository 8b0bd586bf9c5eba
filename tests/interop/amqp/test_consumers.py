"""Subscribing, cancelling, and who gets the next message."""

from channel import bodies, x
from pika.spec import Basic, Queue
from wire import until

SINGLE = x(single_active_consumer=True)


def takers(ch, queue, count):
    """Publishes one message at a time, and joins the tags of the consumers that got them."""
    tags = ""
    for _ in range(count):
        ch.put(queue, "m")
        tags += ch.delivery().method.consumer_tag
    return tags


def in_exclusive_use(ch, queue):
    return ch.refuses(403, f"{ch.describe('queue', queue)} in exclusive use")


def test_consume_ok_precedes_the_first_delivery(ch, either_type):
    queue = ch.queue(either_type)
    ch.put(queue, "a")
    ch.send(Basic.Consume(queue=queue))
    consumer = ch.expect(Basic.ConsumeOk, Basic.Deliver).consumer_tag
    assert consumer.startswith("amq.ctag-")
    assert ch.delivery().method.consumer_tag == consumer


def test_a_tag_is_unique_among_the_live_consumers_of_a_channel(ch):
    queue = ch.queue()
    ch.cancel(ch.consume(queue, consumer_tag="mine"))
    ch.consume(queue, consumer_tag="mine")
    ch.sibling().consume(queue, consumer_tag="mine")
    with ch.connection.fails(530, "attempt to reuse consumer tag 'mine'"):
        ch.consume(ch.queue(), consumer_tag="mine")


def test_consumers_take_turns(ch, either_type):
    queue = ch.queue(either_type)
    for tag in "abc":
        ch.consume(queue, consumer_tag=tag)
    assert takers(ch, queue, 6) == "abcabc"


def test_a_burst_is_split_evenly(broker, ch):
    queue, workers = ch.queue(), [broker.channel(), broker.channel()]
    for worker in workers:
        worker.consume(queue, no_ack=True)
    ch.connection.write(b"".join(f for body in "0123456789" for f in ch.frames("", queue, body)))
    assert [bodies(worker.deliveries(5)) for worker in workers] == ["02468", "13579"]


def test_cancel_stops_deliveries_and_leaves_held_messages_held(ch, either_type):
    queue = ch.queue(either_type)
    consumer = ch.consume(queue)
    ch.put(queue, "ab")
    a, b = ch.deliveries(2)
    ch.cancel(consumer)
    ch.put(queue, "c")
    assert ch.drain(queue) == "c"
    ch.ack(a)
    ch.requeue(b)
    assert (ch.drain(queue, at_least=1), ch.unread()) == ("b", [])


def test_nothing_is_lost_or_late_when_a_busy_no_ack_consumer_cancels(ch):
    queue = ch.queue()
    ch.put(queue, "m" * 50)
    ch.send(Basic.Consume(queue=queue, consumer_tag="busy", no_ack=True, nowait=True))
    ch.send(Basic.Cancel("busy"))
    delivered = 0
    while not isinstance(ch.expect(Basic.Deliver, Basic.CancelOk), Basic.CancelOk):
        delivered += 1
    assert (delivered + len(ch.drain(queue, at_least=50 - delivered)), ch.unread()) == (50, [])


def test_cancelling_an_unknown_tag_succeeds(ch):
    assert ch.call(Basic.Cancel("unknown")).consumer_tag == "unknown"


def test_deleting_the_queue_cancels_its_consumers_and_frees_their_tags(broker, ch, either_type):
    queue = ch.queue(either_type)
    ch.consume(queue, consumer_tag="mine")
    broker.channel().call(Queue.Delete(queue=queue))
    notice = ch.expect(Basic.Cancel)
    assert (notice.consumer_tag, notice.nowait) == ("mine", True)
    assert ch.consume(ch.queue(), consumer_tag="mine") == "mine"


def test_a_client_that_did_not_ask_for_cancel_notices_gets_none(broker, ch):
    queue, old = ch.queue(), broker.channel(capabilities=())
    old.consume(queue)
    ch.call(Queue.Delete(queue=queue))
    assert old.unread() == []


def test_an_exclusive_consumer_needs_the_queue_to_itself(ch):
    queue, other = ch.queue(), ch.sibling()
    shared = other.consume(queue)
    with in_exclusive_use(ch, queue):
        ch.consume(queue, exclusive=True)
    other.cancel(shared)
    other.consume(queue, exclusive=True)
    with in_exclusive_use(ch, queue):
        ch.consume(queue)
    assert ch.poll(queue) is None
    other.close()
    ch.consume(queue, exclusive=True)


def test_a_lower_priority_gets_only_what_the_higher_has_no_room_for(ch, either_type):
    queue = ch.queue(either_type)
    ch.qos(2)
    ch.consume(queue, x(priority=-1), consumer_tag="l")
    ch.consume(queue, consumer_tag="m")
    ch.consume(queue, x(priority=5), consumer_tag="h")
    ch.consume(queue, x(priority=5), consumer_tag="i")
    assert takers(ch, queue, 7) == "hihimml"


def test_a_consumer_priority_must_be_an_integer(ch):
    queue = ch.queue()
    where = ch.describe("queue", queue)
    with ch.refuses(
        406, f"invalid arg 'x-priority' for {where}: \"expected integer, got longstr\""
    ):
        ch.consume(queue, x(priority="high"))


def test_single_active_consumers_take_over_in_order_of_arrival(ch, either_type):
    queue = ch.queue(either_type | SINGLE)
    for tag in "abc":
        ch.consume(queue, consumer_tag=tag, no_ack=True)
    assert takers(ch, queue, 2) == "aa"
    ch.cancel("a")
    ch.consume(queue, consumer_tag="a", no_ack=True)
    assert takers(ch, queue, 2) == "bb"
    ch.cancel("c")
    ch.cancel("b")
    assert takers(ch, queue, 1) == "a"


def test_a_full_active_consumer_keeps_its_place_until_it_is_lost(broker, ch, either_type):
    queue, active = ch.queue(either_type | SINGLE), broker.channel()
    active.qos(1)
    active.consume(queue)
    active.unread()
    ch.consume(queue)
    ch.put(queue, "abc")
    assert active.delivery().body == "a"
    assert (ch.ready(queue), ch.unread()) == (2, [])
    active.connection.socket.close()
    assert bodies(ch.deliveries(3)) == "abc"


def test_a_classic_single_active_queue_counts_all_consumers_and_ignores_priority(ch):
    queue = ch.queue(SINGLE)
    ch.consume(queue, consumer_tag="a")
    ch.consume(queue, x(priority=9), consumer_tag="b")
    assert takers(ch, queue, 2) == "aa"
    assert ch.declare(queue, passive=True).consumer_count == 2


def test_a_single_active_queue_refuses_an_exclusive_consumer(ch):
    queue = ch.queue(SINGLE)
    with in_exclusive_use(ch, queue):
        ch.consume(queue, exclusive=True)


def test_a_waiting_consumer_keeps_an_auto_delete_queue(ch):
    queue = ch.queue(SINGLE, auto_delete=True)
    for tag in "ab":
        ch.consume(queue, consumer_tag=tag)
    ch.cancel("a")
    assert takers(ch, queue, 1) == "b"
    ch.cancel("b")
    until(lambda: not ch.has_queue(queue))
