"""`basic.qos`. What is still ready shows that no more was sent."""

import pytest


@pytest.fixture
def queue(ch):
    queue = ch.queue()
    ch.put(queue, "0123456789")
    return queue


def sent(ch, queue, count, left):
    messages = ch.deliveries(count)
    assert (ch.ready(queue), ch.unread()) == (left, [])
    return messages


@pytest.mark.parametrize("whole_channel", [False, True], ids=["consumer", "channel"])
def test_each_settlement_makes_room_for_one_more(ch, queue, whole_channel):
    ch.qos(3, whole_channel)
    ch.consume(queue)
    a, b, _ = sent(ch, queue, 3, left=7)
    ch.ack(a)
    sent(ch, queue, 1, left=6)
    ch.reject(b)
    (last,) = sent(ch, queue, 1, left=5)
    ch.ack(last, multiple=True)
    (first, *_) = sent(ch, queue, 3, left=2)
    ch.requeue(first)
    assert sent(ch, queue, 1, left=2)[0].body == first.body


def test_each_consumer_has_the_limit_that_was_set_when_it_began(ch, queue):
    ch.qos(1)
    ch.consume(queue)
    sent(ch, queue, 1, left=9)
    ch.consume(queue)
    sent(ch, queue, 1, left=8)
    ch.qos(3)
    third = ch.consume(queue)
    assert {message.method.consumer_tag for message in sent(ch, queue, 3, left=5)} == {third}


def test_zero_means_no_limit(ch, queue):
    ch.qos(1)
    ch.qos(0)
    ch.consume(queue)
    sent(ch, queue, 10, left=0)


def test_a_channel_limit_is_shared_across_queues(ch, queue):
    other = ch.queue()
    ch.put(other, "a")
    ch.qos(2, whole_channel=True)
    ch.consume(other)
    held = ch.delivery()
    ch.consume(queue)
    sent(ch, queue, 1, left=9)
    ch.ack(held)
    sent(ch, queue, 1, left=8)


def test_both_limits_apply_at_once(ch, queue):
    ch.qos(2)
    ch.qos(3, whole_channel=True)
    ch.consume(queue)
    sent(ch, queue, 2, left=8)
    ch.consume(queue)
    sent(ch, queue, 1, left=7)


def test_a_channel_limit_can_be_raised_lowered_and_lifted_while_consuming(ch, queue):
    ch.qos(1, whole_channel=True)
    ch.consume(queue)
    (first,) = sent(ch, queue, 1, left=9)
    ch.qos(3, whole_channel=True)
    sent(ch, queue, 2, left=7)
    ch.qos(2, whole_channel=True)
    ch.ack(first)
    sent(ch, queue, 0, left=7)
    ch.qos(0, whole_channel=True)
    sent(ch, queue, 7, left=0)


def test_a_consumer_limit_lifts_the_channel_limit(ch, queue):
    ch.qos(1, whole_channel=True)
    ch.qos(4)
    ch.consume(queue)
    sent(ch, queue, 4, left=6)


@pytest.mark.parametrize("whole_channel", [False, True], ids=["consumer", "channel"])
def test_no_ack_consumers_have_no_limit(ch, queue, whole_channel):
    ch.qos(1, whole_channel)
    ch.consume(queue, no_ack=True)
    sent(ch, queue, 10, left=0)


@pytest.mark.parametrize("whole_channel", [False, True], ids=["consumer", "channel"])
def test_get_neither_obeys_nor_uses_up_the_limit(ch, queue, whole_channel):
    ch.qos(1, whole_channel)
    got = [ch.get(queue), ch.get(queue)]
    ch.consume(queue)
    sent(ch, queue, 1, left=7)
    ch.ack(got[1], multiple=True)
    sent(ch, queue, 0, left=7)


def test_a_limit_belongs_to_its_channel(ch, queue):
    other = ch.sibling()
    ch.qos(1, whole_channel=True)
    other.consume(queue)
    sent(other, queue, 10, left=0)


def test_what_a_cancelled_consumer_holds_counts_only_against_the_channel(ch, queue):
    ch.qos(2)
    ch.qos(3, whole_channel=True)
    old = ch.consume(queue)
    held = sent(ch, queue, 2, left=8)
    ch.cancel(old)
    ch.consume(queue)
    sent(ch, queue, 1, left=7)
    ch.ack(held[1], multiple=True)
    sent(ch, queue, 1, left=6)
