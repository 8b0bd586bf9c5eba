"""What was declared or confirmed over AMQP holds after `kill -9`."""

import pytest
from channel import QUORUM, bodies, fresh, x
from pika.spec import Tx
from wire import until

pytestmark = pytest.mark.leveret_only


@pytest.fixture
def restart(server, broker):
    def restart():
        server.kill()
        server.start()
        return broker.channel()

    return restart


def test_a_durable_queue_keeps_every_message_whatever_its_delivery_mode(ch, restart):
    queue = ch.queue()
    for body, mode in zip("abc", [None, 1, 2], strict=True):
        ch.put(queue, body, delivery_mode=mode, headers={"mode": mode}, app_id="mine")
    ch = restart()
    messages = [ch.get(queue) for _ in range(3)]
    assert bodies(messages) == "abc"
    assert [message.properties.delivery_mode for message in messages] == [None, 1, 2]
    assert (messages[2].headers, messages[2].properties.app_id) == ({"mode": 2}, "mine")


def test_only_what_is_durable_and_shared_comes_back(ch, restart):
    lasting, passing = ch.exchange("topic", durable=True), ch.exchange("topic")
    queue = ch.subscriber(lasting, "a.*")
    gone = [ch.queue(durable=False), ch.queue(exclusive=True)]
    ch = restart()
    ch.publish(lasting, "a.b", "a")
    assert ch.drain(queue) == "a"
    assert not ch.has_exchange(passing) and not any(map(ch.has_queue, gone))


def test_held_messages_return_at_once_flagged_and_settled_ones_do_not(ch, restart):
    queue = ch.queue()
    ch.put(queue, "abc")
    ch.consume(queue)
    ch.ack(ch.deliveries(3)[1])
    ch.put(ch.queue(), "z")  # Its confirm comes after the ack is on disk.
    ch = restart()
    assert ch.ready(queue) == 2
    messages = [ch.get(queue), ch.get(queue)]
    assert bodies(messages) == "ac" and all(message.method.redelivered for message in messages)


def test_arguments_are_still_compared(ch, restart):
    arguments = x(max_length=5, queue_mode="lazy")
    queue = ch.queue(arguments)
    ch = restart()
    ch.declare(queue, arguments)
    with ch.refuses(406, "inequivalent arg 'x-queue-mode' ..."):
        ch.declare(queue, x(max_length=5))


def test_the_alternate_exchange_and_exchange_bindings_hold(ch, restart):
    spare = ch.exchange("fanout", durable=True)
    inner = ch.exchange("direct", {"alternate-exchange": spare}, durable=True)
    ch.forward("amq.fanout", inner)
    queue = ch.subscriber(spare)
    ch = restart()
    ch.publish("amq.fanout", "", "a")
    assert ch.drain(queue) == "a"


def test_limits_go_on_from_the_messages_and_bytes_that_wait(ch, restart):
    counted, grave = ch.queue_and_grave(x(max_length=2))
    weighed = ch.queue(x(max_length_bytes=4, overflow="reject-publish"))
    ch.put(counted, "abc")
    ch.put(weighed, ["aaa"])
    ch = restart()
    ch.put(counted, "d")
    assert (ch.drain(counted), ch.drain(grave)) == ("cd", "ab")
    assert [ch.offer("", weighed, body) for body in ["bb", "c"]] == [False, True]


def test_priorities_hold(ch, restart):
    queue = ch.queue(x(max_priority=9))
    for body, priority in zip("abc", [1, 9, 5], strict=True):
        ch.put(queue, body, priority=priority)
    ch = restart()
    ch.put(queue, "d", priority=5)
    assert ch.drain(queue) == "bcda"


def test_messages_and_queues_still_expire(ch, restart):
    queue, grave = ch.queue_and_grave(x(message_ttl=300))
    ch.put(queue, "a")
    ch.put(queue, "b", expiration="200")
    unused = ch.queue(x(expires=300))
    ch = restart()
    assert ch.drain(grave, at_least=2) == "ab"
    until(lambda: ch.put(unused, "?", mandatory=True) or ch.unread())
    assert not ch.has_queue(unused)


def test_a_history_and_its_hidden_keys_go_on(ch, restart):
    cemetery, queue = ch.exchange("direct", durable=True), fresh()
    ch.declare(queue, x(dead_letter_exchange=cemetery))
    ch.bind(queue, cemetery, "hidden")
    ch.put(queue, "a", headers={"BCC": ["hidden"]})
    ch.reject(ch.get(queue))
    ch.await_ready(queue, 1)
    ch = restart()
    ch.reject(ch.get(queue))
    assert ch.get(queue).headers["x-death"][0]["count"] == 2


def test_the_delivery_limit_goes_on_counting(ch, restart):
    queue, grave = ch.queue_and_grave(QUORUM | x(delivery_limit=2))
    ch.put(queue, "a")
    for _ in range(2):
        ch.requeue(ch.get(queue))
    ch.await_ready(queue, 1)
    ch = restart()
    message = ch.get(queue)
    assert message.headers["x-delivery-count"] == 2
    ch.requeue(message)
    assert ch.get(grave).body == "a"


def test_a_committed_transaction_holds_and_an_open_one_leaves_no_trace(broker, ch, restart):
    source, target = ch.queue(), ch.queue()
    ch.put(source, "ab")
    tx = broker.channel(confirms=False)
    tx.call(Tx.Select())
    tx.ack(tx.get(source))
    tx.put(target, "A")
    tx.call(Tx.Commit())
    tx.ack(tx.get(source))
    tx.put(target, "B")
    tx.unread()
    ch = restart()
    assert (ch.drain(source), ch.drain(target)) == ("b", "A")


def test_a_stop_tells_clients_why(server, ch):
    ch.consume(ch.queue())
    with ch.connection.fails(320):
        server.process.terminate()
