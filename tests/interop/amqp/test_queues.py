"""Declaring, owning, purging and deleting queues."""

import pytest
from channel import fresh
from pika.spec import Basic, Queue
from wire import until

USES = {
    "passive declare": lambda queue: Queue.Declare(queue=queue, passive=True),
    "get": lambda queue: Basic.Get(queue=queue),
    "consume": lambda queue: Basic.Consume(queue=queue),
    "purge": lambda queue: Queue.Purge(queue=queue),
    "bind": lambda queue: Queue.Bind(queue=queue, exchange="amq.direct"),
}
OWNER_ONLY = USES | {
    "declare": lambda queue: Queue.Declare(queue=queue, exclusive=True),
    "delete": lambda queue: Queue.Delete(queue=queue),
}


def locked(ch, queue):
    return ch.refuses(
        405,
        f"cannot obtain exclusive access to locked {ch.describe('queue', queue)}. It could be "
        "originally declared on another connection or the exclusive property value does not "
        "match...",
    )


def test_declaring_again_counts_ready_messages_and_consumers(ch, either_type):
    queue = ch.queue(either_type)
    ch.put(queue, "abc")
    ch.qos(1)
    ch.consume(queue)
    ch.delivery()
    answer = ch.declare(queue, either_type)
    assert (answer.queue, answer.message_count, answer.consumer_count) == (queue, 2, 1)


def test_a_passive_declare_ignores_flags_and_arguments(ch):
    queue = ch.queue()
    flags = {"passive": True, "durable": False, "exclusive": True, "auto_delete": True}
    assert ch.declare(queue, {"x-max-length": "nonsense"}, **flags).queue == queue


@pytest.mark.parametrize("use", USES)
def test_a_missing_queue_is_not_found(ch, use):
    queue = fresh()
    with ch.refuses(404, f"no {ch.describe('queue', queue)}"):
        ch.send(USES[use](queue))


@pytest.mark.parametrize("name", ["with space", "ünï/çødé:队列", "a.*.#", "'\"\\", "n" * 238])
def test_a_name_may_be_any_text(ch, name):
    queue = ch.declare(fresh() + name).queue
    ch.put(queue, "a")
    assert ch.get(queue).method.routing_key == queue


def test_names_are_case_sensitive_and_apart_from_those_of_exchanges(ch):
    queue = ch.queue()
    assert not ch.has_queue(queue.upper())
    assert not ch.has_exchange(queue)


def test_the_server_makes_up_distinct_names(ch):
    names = {ch.declare("", exclusive=True).queue for _ in range(3)}
    assert len(names) == 3 and all(name.startswith("amq.gen-") for name in names)


def test_the_amq_prefix_is_reserved_even_for_a_name_that_the_server_gave(ch):
    for name in ["amq.mine", ch.declare("").queue]:
        with ch.refuses(403, f"queue name '{name}' contains reserved prefix 'amq.*'"):
            ch.declare(name)
    assert ch.declare(name, passive=True).queue == name


@pytest.mark.parametrize("use", OWNER_ONLY)
def test_an_exclusive_queue_is_locked_to_other_connections(broker, ch, use):
    queue, stranger = ch.queue(exclusive=True), broker.channel()
    with locked(stranger, queue):
        stranger.send(OWNER_ONLY[use](queue))


def test_anyone_may_publish_to_an_exclusive_queue_and_any_of_its_channels_read(broker, ch):
    queue, sibling = ch.queue(exclusive=True), ch.sibling()
    ch.close()
    broker.channel().put(queue, "a")
    assert sibling.drain(queue) == "a"


@pytest.mark.parametrize("exclusive", [True, False])
def test_declaring_again_cannot_change_exclusive(ch, exclusive):
    queue = ch.queue(exclusive=exclusive, durable=False)
    with locked(ch, queue):
        ch.declare(queue, exclusive=not exclusive, durable=False)


def test_durable_means_nothing_on_an_exclusive_queue(ch):
    queue = ch.queue(exclusive=True, durable=True)
    assert ch.declare(queue, exclusive=True, durable=False).queue == queue


@pytest.mark.parametrize("polite", [True, False], ids=["closed", "lost"])
def test_an_exclusive_queue_goes_with_its_connection(broker, ch, polite):
    owner = broker.channel()
    queue = owner.queue(exclusive=True)
    (owner.connection if polite else owner.connection.socket).close()
    until(lambda: not ch.has_queue(queue))


@pytest.mark.parametrize("leave", ["cancel", "channel", "socket"])
def test_an_auto_delete_queue_goes_with_its_last_consumer(broker, ch, leave):
    queue, last = ch.queue(auto_delete=True), broker.channel()
    first, second = ch.consume(queue), last.consume(queue)
    ch.cancel(first)
    ch.put(queue, "a")
    last.delivery()
    if leave == "cancel":
        last.cancel(second)
    elif leave == "channel":
        last.close()
    else:
        last.connection.socket.close()
    until(lambda: not ch.has_queue(queue))


def test_an_auto_delete_queue_that_never_had_a_consumer_stays(broker, ch):
    maker = broker.channel()
    queue = maker.queue(auto_delete=True)
    maker.put(queue, "ab")
    maker.get(queue, no_ack=True)
    maker.connection.close()
    assert ch.drain(queue) == "b"


def test_purge_takes_ready_messages_and_leaves_unacked_ones(ch, either_type):
    queue = ch.queue(either_type)
    ch.put(queue, "abc")
    held = ch.get(queue)
    assert ch.call(Queue.Purge(queue=queue)).message_count == 2
    ch.requeue(held)
    assert ch.drain(queue, at_least=1) == "a"


def test_delete_counts_ready_messages_and_takes_the_bindings_along(ch, either_type):
    exchange = ch.exchange("fanout")
    queue = ch.bind(ch.queue(either_type), exchange)
    ch.put(queue, "abc")
    ch.get(queue)
    assert ch.call(Queue.Delete(queue=queue)).message_count == 2
    ch.declare(queue, either_type)
    ch.publish(exchange, "")
    assert ch.ready(queue) == 0


def test_deleting_a_missing_queue_succeeds(ch):
    assert ch.call(Queue.Delete(queue=fresh(), if_empty=True, if_unused=True)).message_count == 0


def test_if_empty_looks_at_ready_messages_only(ch):
    queue = ch.queue()
    ch.put(queue, "a")
    with ch.refuses(406, f"{ch.describe('queue', queue)} not empty"):
        ch.send(Queue.Delete(queue=queue, if_empty=True))
    ch.get(queue)
    ch.call(Queue.Delete(queue=queue, if_empty=True))
    assert not ch.has_queue(queue)


def test_if_unused_looks_at_consumers(ch):
    queue, other = ch.queue(), ch.sibling()
    consumer = other.consume(queue)
    with ch.refuses(406, f"{ch.describe('queue', queue)} in use"):
        ch.send(Queue.Delete(queue=queue, if_unused=True))
    other.cancel(consumer)
    ch.put(queue, "a")
    assert ch.call(Queue.Delete(queue=queue, if_unused=True)).message_count == 1


@pytest.mark.parametrize("settle", ["ack", "requeue", "reject"])
def test_settling_after_a_delete_is_harmless_to_a_new_queue_of_that_name(ch, settle):
    queue = ch.queue()
    ch.put(queue, "a")
    stale = ch.get(queue)
    ch.call(Queue.Delete(queue=queue))
    ch.declare(queue)
    getattr(ch, settle)(stale)
    ch.put(queue, "b")
    assert ch.drain(queue) == "b"
