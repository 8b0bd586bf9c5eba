"""Declaring, binding and deleting exchanges."""

import pytest
from channel import fresh
from pika.spec import Basic, Exchange, Queue
from wire import until

BUILT_IN = {
    "amq.direct": "direct",
    "amq.fanout": "fanout",
    "amq.topic": "topic",
    "amq.headers": "headers",
    "amq.match": "headers",
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_exchange_can_be_declared_again_but_not_deleted(ch, name):
    ch.exchange(BUILT_IN[name], name=name, durable=True)
    with ch.refuses(403, f"deletion of system {ch.describe('exchange', name)} not allowed"):
        ch.send(Exchange.Delete(exchange=name))


def test_the_amq_prefix_is_reserved(ch):
    with ch.refuses(403, "exchange name 'amq.mine' contains reserved prefix 'amq.*'"):
        ch.exchange("direct", name="amq.mine")


def test_the_default_exchange_can_only_be_published_to(ch):
    queue = ch.queue()
    for method in [
        Exchange.Declare(exchange="", durable=True),
        Exchange.Declare(exchange="", passive=True),
        Exchange.Delete(exchange=""),
        Exchange.Bind(source="", destination="amq.direct"),
        Exchange.Bind(source="amq.direct", destination=""),
        Queue.Bind(queue=queue, exchange="", routing_key=queue),
        Queue.Unbind(queue=queue, exchange="", routing_key=queue),
    ]:
        with ch.refuses(403, "operation not permitted on the default exchange"):
            ch.send(method)


def test_an_unknown_type_is_refused_unless_the_declare_is_passive(ch):
    with ch.refuses(406, "unknown exchange type 'x-unheard-of'"):
        ch.exchange("x-unheard-of")
    ch.exchange("x-unheard-of", name="amq.topic", passive=True)


@pytest.mark.parametrize(
    ("key", "change", "received", "current"),
    [
        ("type", {"kind": "topic"}, "'topic'", "'direct'"),
        ("durable", {"durable": True}, "'true'", "'false'"),
        ("auto_delete", {"auto_delete": True}, "'true'", "'false'"),
        ("internal", {"internal": True}, "'true'", "'false'"),
        (
            "alternate-exchange",
            {"arguments": {"alternate-exchange": "spare"}},
            "the value 'spare' of type 'longstr'",
            "none",
        ),
    ],
)
def test_declaring_again_may_change_nothing_that_matters(ch, key, change, received, current):
    name = ch.exchange("direct")
    ch.exchange("direct", {"x-unheard-of": 1}, name)
    where = ch.describe("exchange", name)
    text = f"inequivalent arg '{key}' for {where}: received {received} but current is {current}"
    with ch.refuses(406, text):
        ch.exchange(**{"kind": "direct", "name": name} | change)


def test_a_missing_exchange_is_not_found(ch):
    missing, queue = fresh(), ch.queue()
    text = f"no {ch.describe('exchange', missing)}"
    for method in [
        Exchange.Declare(exchange=missing, passive=True),
        Exchange.Bind(source=missing, destination="amq.direct"),
        Exchange.Bind(source="amq.direct", destination=missing),
        Queue.Bind(queue=queue, exchange=missing),
        Queue.Bind(queue=fresh(), exchange=missing),
    ]:
        with ch.refuses(404, text):
            ch.send(method)
    with ch.refuses(404, text):
        ch.publish(missing, "")
    assert ch.refusal.cause == Basic.Publish.INDEX


def test_removing_what_is_not_there_succeeds(ch):
    exchange, queue = ch.exchange("direct"), ch.queue()
    ch.call(Exchange.Delete(exchange=fresh()))
    ch.unbind(queue, exchange, "never bound")
    ch.unbind(fresh(), exchange)
    ch.unbind(queue, fresh())
    ch.call(Exchange.Unbind(source=fresh(), destination=fresh()))
    assert ch.unread() == []


def test_binding_twice_makes_one_binding(ch):
    exchange = ch.exchange("direct")
    queue = ch.bind(ch.subscriber(exchange, "k"), exchange, "k")
    ch.publish(exchange, "k", "a")
    ch.unbind(queue, exchange, "k")
    ch.publish(exchange, "k", "b")
    assert ch.drain(queue) == "a"


def test_arguments_tell_bindings_apart_in_whatever_order(ch):
    exchange = ch.exchange("direct")
    queue = ch.subscriber(exchange, "k", {"a": 1, "b": 2})
    ch.unbind(queue, exchange, "k")
    ch.unbind(queue, exchange, "k", {"a": 1})
    ch.publish(exchange, "k", "a")
    ch.unbind(queue, exchange, "k", {"b": 2, "a": 1})
    ch.publish(exchange, "k", "b")
    assert ch.drain(queue) == "a"


def test_keys_tell_the_bindings_of_a_fanout_apart(ch):
    exchange = ch.exchange("fanout")
    queue = ch.bind(ch.subscriber(exchange, "one"), exchange, "two")
    ch.unbind(queue, exchange, "one")
    ch.publish(exchange, "", "a")
    assert ch.drain(queue) == "a"


def test_if_unused_looks_at_bindings_from_the_exchange_only(ch):
    source, destination = ch.exchange("fanout"), ch.exchange("fanout")
    ch.forward(source, destination)
    with ch.refuses(406, f"{ch.describe('exchange', source)} in use"):
        ch.send(Exchange.Delete(exchange=source, if_unused=True))
    ch.call(Exchange.Delete(exchange=destination, if_unused=True))
    ch.call(Exchange.Delete(exchange=source, if_unused=True))


def test_delete_takes_bindings_in_both_directions_and_leaves_messages(ch):
    outer, inner = ch.exchange("fanout"), ch.exchange("fanout")
    ch.forward(outer, inner)
    queue = ch.subscriber(inner)
    ch.publish(outer, "", "a")
    ch.call(Exchange.Delete(exchange=inner))
    ch.exchange("fanout", name=inner)
    ch.publish(inner, "", "b")
    ch.bind(queue, inner)
    ch.publish(outer, "", "c")
    assert ch.drain(queue) == "a"


def test_an_auto_delete_exchange_goes_with_its_last_binding_and_not_before(ch):
    exchange = ch.exchange("direct", auto_delete=True)
    first, second = ch.subscriber(exchange), ch.subscriber(exchange)
    ch.unbind(first, exchange)
    assert ch.has_exchange(exchange)
    ch.call(Queue.Delete(queue=second))
    assert not ch.has_exchange(exchange)


def test_auto_delete_runs_up_a_chain_from_a_lost_connection(broker, ch):
    outer, inner = (ch.exchange("fanout", auto_delete=True) for _ in range(2))
    ch.forward(outer, inner)
    owner = broker.channel()
    owner.bind(owner.queue(exclusive=True), inner)
    owner.connection.socket.close()
    until(lambda: not ch.has_exchange(outer))
    assert not ch.has_exchange(inner)


def test_a_binding_to_an_auto_delete_exchange_does_not_count(ch):
    source, destination = ch.exchange("fanout"), ch.exchange("fanout", auto_delete=True)
    ch.forward(source, destination)
    ch.call(Exchange.Unbind(source=source, destination=destination))
    assert ch.has_exchange(destination)


def test_an_internal_exchange_takes_messages_only_from_other_exchanges(ch):
    outer, inner = ch.exchange("fanout"), ch.exchange("fanout", internal=True)
    ch.forward(outer, inner)
    queue = ch.subscriber(inner)
    ch.publish(outer, "", "a")
    with ch.refuses(403, f"cannot publish to internal {ch.describe('exchange', inner)}"):
        ch.publish(inner, "", "b")
    assert ch.drain(queue) == "a"
