"""Direct reply-to: replies that go straight to the channel that asked."""

import pytest
from pika.spec import Basic, Tx
from wire import until

REPLY_TO = "amq.rabbitmq.reply-to"


@pytest.fixture
def responder(broker):
    return broker.channel()


def address_of(ch):
    """Where a responder is told to answer this channel."""
    requests = ch.queue()
    ch.put(requests, "?", reply_to=REPLY_TO)
    return ch.get(requests, no_ack=True).properties.reply_to


def listen(ch):
    ch.consume(REPLY_TO, consumer_tag="replies", no_ack=True)
    return address_of(ch)


def test_replies_arrive_in_order_with_their_properties(ch, responder):
    address = listen(ch)
    assert address.startswith(REPLY_TO + ".")
    responder.put(address, "ab", correlation_id="7", headers={"k": 1}, mandatory=True)
    first, second = ch.deliveries(2)
    assert (first.body, second.body, second.tag) == ("a", "b", first.tag + 1)
    assert (first.properties.correlation_id, first.headers) == ("7", {"k": 1})
    method = first.method
    assert (method.consumer_tag, method.exchange, method.routing_key) == ("replies", "", address)
    assert responder.unread() == []


def test_each_channel_has_one_address_of_its_own(ch, responder):
    other = ch.sibling()
    mine, theirs = listen(ch), listen(other)
    assert mine == address_of(ch) != theirs
    responder.put(theirs, "a")
    assert (other.delivery().body, ch.unread()) == ("a", [])


def test_the_request_keeps_its_other_properties(ch):
    listen(ch)
    requests = ch.queue()
    ch.put(requests, "?", reply_to=REPLY_TO, correlation_id="7", headers={"k": 1}, app_id="z")
    properties = ch.get(requests).properties
    assert (properties.correlation_id, properties.headers, properties.app_id) == (
        "7",
        {"k": 1},
        "z",
    )


def test_a_channel_may_answer_itself_past_any_prefetch(ch):
    ch.qos(1, whole_channel=True)
    ch.put(listen(ch), "abc")
    assert [reply.body for reply in ch.deliveries(3)] == ["a", "b", "c"]


def test_the_consumer_must_be_no_ack_and_the_only_one(ch):
    with ch.refuses(406, "reply consumer cannot acknowledge"):
        ch.consume(REPLY_TO)
    listen(ch)
    with ch.refuses(406, "reply consumer already set"):
        ch.consume(REPLY_TO, no_ack=True)


def test_a_request_needs_the_consumer_on_its_own_channel(ch):
    listen(ch.sibling())
    with ch.refuses(406, "fast reply consumer does not exist"):
        address_of(ch)


def test_a_new_consumer_gets_a_new_address(ch, responder):
    old = listen(ch)
    ch.cancel("replies")
    new = listen(ch)
    responder.put(old, "a")
    responder.put(new, "b")
    assert ch.delivery().body == "b"


def test_declaring_the_address_tells_whether_the_requester_is_there(ch, responder):
    address = listen(ch)
    answer = responder.declare(address, passive=True)
    assert (answer.queue, answer.message_count, answer.consumer_count) == (address, 0, 1)
    ch.connection.close()
    until(lambda: not responder.has_queue(address))


def test_declaring_the_pseudo_queue_is_harmless(ch):
    assert ch.declare(REPLY_TO, exclusive=True).queue == REPLY_TO
    assert listen(ch).startswith(REPLY_TO)


def test_a_reply_to_a_requester_that_has_left_is_confirmed_and_dropped(ch, responder):
    address = listen(ch)
    ch.cancel("replies")
    responder.put(address, "a")
    assert (ch.unread(), responder.unread()) == ([], [])


def test_a_mandatory_reply_to_a_made_up_address_is_returned(responder):
    responder.put(REPLY_TO + ".made-up", "a", mandatory=True)
    assert responder.expect(Basic.Return).body == "a"


def test_only_the_default_exchange_knows_the_address(ch, responder):
    responder.publish("amq.direct", listen(ch), "a", mandatory=True)
    assert responder.expect(Basic.Return).body == "a"


def test_a_reply_in_a_transaction_waits_for_the_commit(broker, ch):
    address, responder = listen(ch), broker.channel(confirms=False)
    responder.call(Tx.Select())
    responder.put(address, "a")
    responder.call(Tx.Rollback())
    responder.put(address, "b")
    responder.call(Tx.Commit())
    assert ch.delivery().body == "b"
