"""What programs written for earlier servers still send."""

import pytest
from channel import fresh, x
from pika import spec
from pika.spec import Basic, Queue
from wire import BODY, frame


@pytest.mark.parametrize(
    "arguments",
    [
        x(queue_mode="lazy"),
        x(queue_mode="default"),
        x(queue_version=1),
        x(queue_version=2),
        x(ha_policy="all"),
        x(ha_policy="nodes", ha_policy_params=["a@b"]),
        x(queue_master_locator="min-masters"),
        x(queue_leader_locator="client-local"),
        {"owner": {"team": ["billing", 7, None]}},
    ],
    ids=str,
)
def test_retired_and_unknown_arguments_are_accepted(ch, arguments):
    queue = ch.queue(arguments)
    ch.declare(queue, arguments)
    ch.put(queue, "ab")
    assert ch.drain(queue) == "ab"


def test_a_transient_queue_may_be_shared(broker, ch):
    queue = ch.queue(durable=False)
    broker.channel().put(queue, "a", delivery_mode=2)
    ch.connection.close()
    assert broker.channel().drain(queue) == "a"


def test_a_durable_queue_may_be_bound_to_a_transient_exchange(ch):
    exchange = ch.exchange("fanout", durable=False)
    queue = ch.subscriber(exchange)
    ch.publish(exchange, "", "a")
    assert ch.drain(queue) == "a"


def test_access_request_gives_a_ticket_that_nothing_checks(ch):
    assert ch.call(spec.Access.Request()).ticket == 1
    assert ch.call(Queue.Declare(ticket=77, exclusive=True)).queue


def test_flow_may_be_turned_on(ch):
    assert ch.call(spec.Channel.Flow(True)).active


def test_recover_async_requeues_without_an_answer(ch):
    queue = ch.queue()
    ch.put(queue, "a")
    ch.get(queue)
    ch.send(Basic.RecoverAsync(requeue=True))
    assert ch.get(queue).method.redelivered
    assert ch.unread() == []


def test_no_local_and_unknown_consumer_arguments_are_ignored(ch):
    queue = ch.queue()
    ch.consume(queue, x(cancel_on_ha_failover=True, unheard_of=1), no_local=True)
    ch.put(queue, "a")
    assert ch.delivery().body == "a"


def test_a_body_frame_may_take_frame_max_for_its_payload_alone(broker):
    ch = broker.channel(frame_max=8192)
    queue, body = ch.queue(), b"x" * 8192
    method, header, *_ = ch.frames("", queue, body)
    ch.connection.write(method + header + frame(BODY, ch.number, body))
    assert ch.get(queue).content == body


def test_line_ends_are_dropped_from_declared_names(ch):
    queue, exchange = fresh(), fresh()
    assert ch.declare(queue + "\r\n").queue == queue
    ch.exchange("fanout", name=exchange + "\n")
    ch.bind(queue + "\n", exchange + "\r")
    ch.publish(exchange, "", "a")
    assert ch.drain(queue) == "a"


def test_an_empty_queue_name_means_the_last_one_declared(ch):
    ch.queue()
    queue = ch.declare("", exclusive=True).queue
    exchange = ch.exchange("direct")
    ch.bind("", exchange, "key")
    for body in "abc":
        ch.publish(exchange, "key", body)
    assert ch.get("").body == "a"
    assert ch.call(Queue.Purge()).message_count == 2
    ch.consume("")
    assert ch.declare(queue, passive=True).consumer_count == 1
    ch.call(Queue.Delete())
    assert not ch.has_queue(queue)


def test_an_empty_name_and_key_bind_that_queue_by_its_name(ch):
    exchange, queue = ch.exchange("direct"), ch.queue()
    ch.bind("", exchange, "")
    ch.publish(exchange, "", "a")
    ch.publish(exchange, queue, "b")
    ch.unbind("", exchange, "")
    ch.publish(exchange, queue, "c")
    assert ch.drain(queue) == "b"


def test_the_last_declared_queue_belongs_to_the_channel_and_a_passive_declare_sets_it(ch):
    queue, other = ch.queue(), ch.sibling()
    ch.put(queue, "a")
    with other.refuses(404, "no previously declared queue"):
        other.poll("")
    other.declare(queue, passive=True)
    assert other.drain("") == "a"


def test_the_greeting_of_amqp_0_9_is_accepted(broker):
    connection = broker.dial()
    connection.write(b"AMQP\x01\x01\x00\x09")
    assert connection.expect(0, spec.Connection.Start).version_minor == 9
