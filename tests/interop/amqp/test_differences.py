"""Where Leveret differs on purpose. RabbitMQ fails each of these; docs/rabbitmq.md says how."""

import pytest
from channel import QUORUM, bodies, x
from fields import entries, only_headers
from pika.spec import Queue, Tx

pytestmark = pytest.mark.leveret_only


def nested(levels):
    return [nested(levels - 1)] if levels else 1


def test_a_commit_that_one_queue_refuses_does_nothing(broker, ch):
    source, roomy = ch.queue(), ch.queue()
    full = ch.queue(x(max_length=1, overflow="reject-publish"))
    ch.put(source, "a")
    tx = broker.channel(confirms=False)
    tx.call(Tx.Select())
    tx.ack(tx.get(source))
    tx.put(roomy, "b")
    tx.put(full, "cd")
    with tx.refuses(406):
        tx.call(Tx.Commit())
    assert (ch.ready(roomy), ch.ready(full), ch.get(source).body) == (0, 0, "a")


def test_a_transaction_is_routed_at_its_commit(broker, ch):
    exchange, tx = ch.exchange("fanout"), broker.channel(confirms=False)
    tx.call(Tx.Select())
    tx.publish(exchange, "", "a")
    late = tx.subscriber(exchange)
    tx.call(Tx.Commit())
    assert ch.drain(late) == "a"


def test_a_requeue_into_a_full_queue_goes_to_a_consumer_with_room(ch):
    queue = ch.queue(x(max_length=1))
    ch.qos(1)
    ch.consume(queue)
    ch.put(queue, "ab")
    ch.requeue(ch.delivery())
    assert (ch.delivery().body, ch.ready(queue)) == ("a", 1)


def test_a_consumer_timeout_takes_back_one_message_and_spares_the_channel(ch):
    queue = ch.queue(x(consumer_timeout=50))
    ch.put(queue, "a")
    ch.consume(queue)
    assert [message.method.redelivered for message in ch.deliveries(2)] == [False, True]


def test_a_later_qos_reaches_a_live_consumer(ch):
    queue = ch.queue()
    ch.put(queue, "abcde")
    ch.qos(1)
    ch.consume(queue)
    ch.delivery()
    ch.qos(3)
    assert (bodies(ch.deliveries(2)), ch.ready(queue)) == ("bc", 2)


def test_a_stream_is_refused_by_name(ch):
    with ch.refuses(406):
        ch.queue(x(queue_type="stream"))
    assert "stream" in ch.refusal.text


def test_headers_keep_their_order(ch):
    queue, headers = ch.queue(), {"z": 1, "a": 2}
    ch.put(queue, "a", encoded=only_headers(headers))
    assert entries(headers) in ch.get(queue).encoded_properties


def test_headers_may_nest_sixteen_deep(ch):
    queue = ch.queue()
    ch.put(queue, "a", headers={"k": nested(16)})
    assert ch.get(queue).headers == {"k": nested(16)}
    with ch.connection.fails(501, "the nesting depth of a header is 17, over the limit of 16"):
        ch.put(queue, "a", headers={"k": nested(17)})


@pytest.mark.parametrize("tuning", [{"frame_max": 4096}, {"channel_max": 0}], ids=str)
def test_the_tuning_of_older_clients_is_accepted(broker, tuning):
    ch = broker.channel(**tuning)
    queue = ch.queue()
    ch.put(queue, ["x" * 10_000])
    assert ch.get(queue).body == "x" * 10_000


def test_a_quorum_queue_keeps_exactly_to_its_limit(ch):
    queue = ch.queue(QUORUM | x(max_length=1, overflow="reject-publish"))
    assert [ch.offer("", queue), ch.offer("", queue)] == [True, False]


def test_a_quorum_queue_honours_reject_publish_dlx(ch):
    queue, grave = ch.queue_and_grave(QUORUM | x(max_length=1, overflow="reject-publish-dlx"))
    assert [ch.offer("", queue, body) for body in "ab"] == [True, False]
    assert ch.get(grave).body == "b"


def test_a_quorum_queue_honours_an_exclusive_consumer(ch):
    queue = ch.queue(QUORUM)
    ch.sibling().consume(queue, exclusive=True)
    with ch.refuses(403):
        ch.consume(queue)


def test_a_quorum_queue_obeys_a_channel_limit(ch):
    queue = ch.queue(QUORUM)
    ch.put(queue, "ab")
    ch.qos(1, whole_channel=True)
    ch.consume(queue)
    assert (ch.delivery().body, ch.ready(queue)) == ("a", 1)


def test_a_quorum_queue_can_be_deleted_on_a_condition(ch):
    queue = ch.queue(QUORUM)
    ch.call(Queue.Delete(queue=queue, if_empty=True, if_unused=True))
    assert not ch.has_queue(queue)


def test_a_quorum_queue_with_a_single_active_consumer_allows_get(ch):
    queue = ch.queue(QUORUM | x(single_active_consumer=True))
    ch.put(queue, "a")
    assert ch.get(queue).body == "a"


@pytest.mark.parametrize("limit", [20, -1])
def test_requeued_messages_take_their_old_places_in_a_quorum_queue(ch, limit):
    queue = ch.queue(QUORUM | x(delivery_limit=limit))
    ch.put(queue, "abc")
    a, b = ch.get(queue), ch.get(queue)
    ch.requeue(b)
    ch.await_ready(queue, 2)
    ch.requeue(a)
    ch.await_ready(queue, 3)
    assert ch.drain(queue) == "abc"
