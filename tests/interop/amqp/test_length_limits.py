"""`x-max-length`, `x-max-length-bytes` and `x-overflow`."""

import pytest
from channel import x
from pika.spec import Queue

REJECT = x(overflow="reject-publish")


def offers(ch, queue, bodies):
    return [ch.offer("", queue, body) for body in bodies]


def test_the_oldest_are_dropped_by_default(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type | x(max_length=2))
    ch.put(queue, "abcde")
    assert ch.drain(queue) == "de"
    assert ch.get(grave).headers["x-death"][0]["reason"] == "maxlen"
    assert ch.drain(grave, at_least=2) == "bc"


def test_bytes_are_those_of_bodies_and_one_newcomer_may_push_out_several(ch, either_type):
    queue = ch.queue(either_type | x(max_length_bytes=5))
    ch.put(queue, ["a", "b", "ccc"], headers={"padding": "p" * 100})
    assert ch.ready(queue) == 3
    ch.put(queue, ["dd"])
    assert ch.drain(queue) == "cccdd"


def test_a_message_over_the_byte_limit_pushes_out_everything_and_itself(ch):
    queue, grave = ch.queue_and_grave(x(max_length_bytes=3))
    ch.put(queue, ["a", "bbbb"])
    assert (ch.ready(queue), ch.drain(grave, at_least=2)) == (0, "abbbb")


def test_whichever_limit_comes_first_applies(ch):
    queue = ch.queue(x(max_length=2, max_length_bytes=4) | REJECT)
    assert offers(ch, queue, ["aaa", "bb", "c", ""]) == [True, False, True, False]


def test_reject_publish_nacks_until_there_is_room_and_dead_letters_nothing(ch):
    queue, grave = ch.queue_and_grave(x(max_length=2) | REJECT)
    assert offers(ch, queue, "abc") == [True, True, False]
    ch.get(queue, no_ack=True)
    assert offers(ch, queue, "de") == [True, False]
    assert (ch.drain(queue), ch.ready(grave)) == ("bd", 0)


def test_reject_publish_without_confirms_drops_the_newcomer_and_keeps_the_channel(broker):
    ch = broker.channel(confirms=False)
    queue = ch.queue(x(max_length=1) | REJECT)
    ch.put(queue, "ab")
    assert (ch.drain(queue, at_least=1), ch.unread()) == ("a", [])


def test_reject_publish_dlx_nacks_and_dead_letters_the_newcomer(ch):
    queue, grave = ch.queue_and_grave(x(max_length=1, overflow="reject-publish-dlx"))
    assert offers(ch, queue, "ab") == [True, False]
    dead = ch.get(grave)
    assert (dead.body, dead.headers["x-first-death-reason"]) == ("b", "maxlen")
    assert ch.drain(queue) == "a"


def test_one_full_queue_nacks_a_fan_out_but_the_others_keep_their_copies(ch):
    exchange = ch.exchange("fanout")
    ch.bind(ch.queue(x(max_length=0) | REJECT), exchange)
    roomy = ch.subscriber(exchange)
    assert not ch.offer(exchange, "", "a")
    assert ch.drain(roomy, at_least=1) == "a"


@pytest.mark.parametrize("limit", [x(max_length=1), x(max_length_bytes=1)], ids=["count", "bytes"])
def test_held_messages_do_not_count(ch, limit):
    queue = ch.queue(limit | REJECT)
    ch.qos(2)
    ch.consume(queue)
    assert offers(ch, queue, "abcd") == [True, True, True, False]


def test_with_a_limit_of_zero_drop_head_still_serves_an_idle_consumer(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type | x(max_length=0))
    ch.qos(1)
    ch.consume(queue)
    ch.put(queue, "ab")
    assert (ch.delivery().body, ch.get(grave).body) == ("a", "b")


def test_with_a_limit_of_zero_reject_publish_refuses_even_for_an_idle_consumer(ch):
    queue = ch.queue(x(max_length=0) | REJECT)
    ch.consume(queue)
    assert offers(ch, queue, "a") == [False]


def test_a_burst_within_the_consumers_prefetch_loses_nothing(ch):
    queue = ch.queue(x(max_length=1))
    ch.consume(queue)
    ch.connection.write(b"".join(f for body in "abcde" for f in ch.frames("", queue, body)))
    assert [message.body for message in ch.deliveries(5)] == list("abcde")


def test_a_requeue_into_a_full_drop_head_queue_drops_that_message(ch, either_type):
    queue, grave = ch.queue_and_grave(either_type | x(max_length=2))
    ch.put(queue, "a")
    held = ch.get(queue)
    ch.put(queue, "bc")
    ch.requeue(held)
    assert (ch.get(grave).body, ch.drain(queue)) == ("a", "bc")


def test_a_requeue_may_take_a_reject_publish_queue_over_its_limit(ch, either_type):
    queue = ch.queue(either_type | x(max_length=2) | REJECT)
    ch.put(queue, "a")
    held = ch.get(queue)
    ch.put(queue, "bc")
    ch.requeue(held)
    ch.await_ready(queue, 3)
    assert ch.drain(queue) == "abc"


def test_a_purge_frees_the_bytes(ch):
    queue = ch.queue(x(max_length_bytes=2) | REJECT)
    ch.put(queue, "ab")
    ch.call(Queue.Purge(queue=queue))
    assert offers(ch, queue, "cde") == [True, True, False]
