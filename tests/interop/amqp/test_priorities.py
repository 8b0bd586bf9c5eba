"""`x-max-priority`."""

from channel import bodies, x


def put(ch, queue, **priorities):
    for body, priority in priorities.items():
        ch.put(queue, body, priority=priority)


def test_higher_goes_first_and_equals_keep_their_order(ch):
    queue = ch.queue(x(max_priority=9))
    put(ch, queue, a=1, b=9, c=1, d=5, e=9)
    ch.consume(queue)
    assert bodies(ch.deliveries(5)) == "bedac"


def test_none_counts_as_zero_and_too_high_as_the_maximum(ch):
    queue = ch.queue(x(max_priority=3))
    put(ch, queue, a=None, b=0, c=3, d=200, e=3, f=None)
    messages = [ch.get(queue) for _ in range(6)]
    assert bodies(messages) == "cdeabf"
    assert [message.properties.priority for message in messages] == [3, 200, 3, None, 0, None]


def test_without_a_maximum_or_with_zero_the_order_is_that_of_arrival(ch):
    for arguments in [{}, x(max_priority=0)]:
        queue = ch.queue(arguments)
        put(ch, queue, a=1, b=9)
        assert ch.drain(queue) == "ab"


def test_a_newcomer_passes_what_waits_for_a_busy_consumer(ch):
    queue = ch.queue(x(max_priority=9))
    ch.qos(1)
    ch.consume(queue)
    put(ch, queue, a=0, b=0, c=9)
    ch.ack(ch.delivery())
    assert ch.delivery().body == "c"


def test_a_requeued_message_returns_to_the_front_of_its_own_level(ch):
    queue = ch.queue(x(max_priority=9))
    put(ch, queue, a=5, b=5, c=1)
    held = ch.get(queue)
    put(ch, queue, d=9)
    ch.requeue(held)
    ch.await_ready(queue, 4)
    assert ch.drain(queue) == "dabc"


def test_drop_head_drops_the_highest_priority(ch):
    queue, grave = ch.queue_and_grave(x(max_priority=9, max_length=2))
    put(ch, queue, a=1, b=5, c=3, d=9)
    assert (ch.drain(queue), ch.drain(grave, at_least=2)) == ("ca", "bd")


def test_reject_publish_counts_all_levels_and_favours_none(ch):
    queue = ch.queue(x(max_priority=9, max_length=2, overflow="reject-publish"))
    put(ch, queue, a=1, b=2)
    assert not ch.offer("", queue, priority=9)


def test_a_dead_letter_is_ranked_by_its_new_queue(ch):
    grave = ch.queue(x(max_priority=9))
    queue = ch.queue(x(message_ttl=0, dead_letter_exchange="", dead_letter_routing_key=grave))
    put(ch, queue, a=1, b=9)
    ch.await_ready(grave, 2)
    assert ch.drain(grave) == "ba"
