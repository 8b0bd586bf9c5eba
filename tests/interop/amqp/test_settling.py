"""Delivery tags, acks, rejections and recover."""

import pytest
from channel import bodies
from pika.spec import Basic


@pytest.fixture
def queue(ch):
    queue = ch.queue()
    ch.put(queue, "abcd")
    return queue


def hold(ch, queue, count):
    return [ch.get(queue) for _ in range(count)]


def left_after_close(ch, queue, count):
    ch.close()
    ch.open()
    ch.await_ready(queue, count)
    return ch.drain(queue)


def test_get_says_how_many_are_left(ch, queue):
    assert [message.method.message_count for message in hold(ch, queue, 4)] == [3, 2, 1, 0]
    assert ch.poll(queue) is None


def test_gets_and_deliveries_share_the_tags_of_their_channel(ch, queue):
    assert [ch.get(queue).tag, ch.get(queue, no_ack=True).tag] == [1, 2]
    assert ch.sibling().get(queue).tag == 1
    ch.consume(queue)
    assert ch.delivery().tag == 3


def test_acks_may_come_in_any_order(ch, queue):
    a, _, c, _ = hold(ch, queue, 4)
    ch.ack(c)
    ch.ack(a)
    assert left_after_close(ch, queue, 2) == "bd"


def test_multiple_covers_earlier_tags_across_gaps_and_queues(ch, queue):
    other = ch.queue()
    ch.put(other, "z")
    ch.get(other)
    _, b, c, _ = hold(ch, queue, 4)
    ch.ack(b)
    ch.ack(c, multiple=True)
    assert (left_after_close(ch, queue, 1), ch.ready(other)) == ("d", 0)


@pytest.mark.parametrize(
    ("method", "left"),
    [
        (Basic.Ack(0, multiple=True), "d"),
        (Basic.Nack(0, multiple=True, requeue=False), "d"),
        (Basic.Nack(0, multiple=True, requeue=True), "abcd"),
        (Basic.Nack(2, multiple=True, requeue=False), "cd"),
        (Basic.Nack(2, multiple=False, requeue=False), "acd"),
    ],
    ids=["ack all", "drop all", "requeue all", "drop two", "drop one"],
)
def test_tag_zero_with_multiple_means_all(ch, queue, method, left):
    hold(ch, queue, 3)
    ch.send(method)
    assert left_after_close(ch, queue, len(left)) == left


def test_all_of_nothing_is_no_error(ch):
    ch.send(Basic.Ack(0, multiple=True))
    ch.call(Basic.Recover(requeue=True))
    assert ch.unread() == []


@pytest.mark.parametrize(
    "method",
    [Basic.Ack(0), Basic.Ack(9), Basic.Ack(9, True), Basic.Nack(9), Basic.Reject(2**64 - 1)],
    ids=["zero", "ack", "multiple", "nack", "largest"],
)
def test_an_unknown_tag_closes_the_channel_and_settles_nothing(ch, queue, method):
    ch.get(queue)
    with ch.refuses(406, f"unknown delivery tag {method.delivery_tag}"):
        ch.send(method)
    assert ch.refusal.cause == method.INDEX
    ch.await_ready(queue, 4)


def test_a_tag_is_unknown_once_settled_if_auto_acked_and_on_another_channel(ch, queue):
    other, message = ch.sibling(), ch.get(queue)
    with other.refuses(406, "unknown delivery tag 1"):
        other.ack(message)
    with other.refuses(406, "unknown delivery tag 1"):
        other.ack(other.get(queue, no_ack=True))
    ch.ack(message)
    with ch.refuses(406, "unknown delivery tag 1"):
        ch.ack(message, multiple=True)


def test_requeued_messages_take_their_old_places_and_only_they_are_flagged(ch, queue):
    a, _, c = hold(ch, queue, 3)
    ch.requeue(c)
    ch.requeue(a)
    ch.await_ready(queue, 3)
    again = hold(ch, queue, 3)
    assert bodies(again) == "acd"
    assert [message.method.redelivered for message in again] == [True, True, False]
    assert again[0].properties.headers is None


def test_recover_delivers_again_under_new_tags(ch, queue):
    ch.consume(queue)
    old = ch.deliveries(4)
    ch.call(Basic.Recover(requeue=True))
    again = ch.deliveries(4)
    assert (bodies(again), [message.tag for message in again]) == ("abcd", [5, 6, 7, 8])
    assert all(message.method.redelivered for message in again)
    with ch.refuses(406, "unknown delivery tag 1"):
        ch.ack(old[0])


def test_a_lost_connection_returns_what_needed_an_ack_at_once(broker, ch, queue):
    other = broker.channel()
    other.get(queue, no_ack=True)
    other.get(queue)
    other.consume(queue)
    other.deliveries(2)
    other.connection.socket.close()
    ch.await_ready(queue, 3)
    assert ch.drain(queue) == "bcd"


def test_an_ack_just_before_a_close_counts(broker, ch, queue):
    other = broker.channel()
    other.ack(hold(other, queue, 4)[2], multiple=True)
    other.close()
    assert ch.drain(queue, at_least=1) == "d"
