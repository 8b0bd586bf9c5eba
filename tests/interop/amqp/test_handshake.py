"""Logging in, tuning, heartbeats and closing."""

import time

import pika
import pytest
from fields import entries
from pika import spec
from wire import HEARTBEAT, HungUp, Refusal, frame, until

LOGIN_REFUSED = (
    "Login was refused using authentication mechanism PLAIN. For details see the broker logfile."
)


def test_the_greeting_offers_what_clients_look_for(broker):
    start = broker.dial().greet()
    assert (start.version_major, start.version_minor, start.locales) == (0, 9, b"en_US")
    assert {b"PLAIN", b"AMQPLAIN"} <= set(start.mechanisms.split())
    assert {"product", "version", "platform"} <= start.server_properties.keys()
    offered = {name for name, on in start.server_properties["capabilities"].items() if on is True}
    assert offered == {
        "authentication_failure_close",
        "basic.nack",
        "connection.blocked",
        "consumer_cancel_notify",
        "consumer_priorities",
        "direct_reply_to",
        "exchange_exchange_bindings",
        "per_consumer_qos",
        "publisher_confirms",
    }


def test_the_offered_tuning(broker):
    tune = broker.dial().log_in()
    assert (tune.channel_max, tune.frame_max, tune.heartbeat) == (2047, 131072, 60)


def test_amqplain_is_a_table_without_its_length(broker):
    connection = broker.dial()
    login = connection.target.credentials
    response = entries({"LOGIN": login.username, "PASSWORD": login.password})
    connection.open(connection.log_in(mechanism="AMQPLAIN", response=response))
    connection.close()


@pytest.mark.parametrize("response", ["\0guest\0wrong", "\0nobody\0guest"])
def test_a_wrong_password_and_an_unknown_user_get_the_same_answer(broker, response):
    connection = broker.dial()
    with connection.fails(403, LOGIN_REFUSED):
        connection.log_in(response=response)


def test_an_unknown_virtual_host_is_not_allowed(broker):
    connection = broker.dial()
    connection.target.virtual_host = "nowhere"
    with connection.fails(530, "vhost nowhere not found"):
        connection.open(connection.log_in())


@pytest.mark.parametrize("greeting", [b"AMQP\x00\x00\x09\x02", b"GET / HTTP/1.1\r\n\r\n"])
def test_another_protocol_is_answered_with_a_greeting_and_a_close(broker, greeting):
    connection = broker.dial()
    connection.write(greeting)
    assert connection.socket.recv(8).startswith(b"AMQP")
    with pytest.raises(HungUp):
        connection.expect(0, spec.Connection.Start)


def test_channel_max_counts_the_open_channels(broker):
    first = broker.channel(channel_max=2)
    first.sibling().close()
    first.sibling(number=2)
    with first.connection.fails(530):
        first.sibling(number=3)


def test_the_highest_channel_number_works(ch):
    last = ch.sibling(number=2047)
    queue = last.queue()
    last.put(queue, "a")
    assert last.drain(queue) == "a"


def test_the_server_keeps_to_a_smaller_frame_max(broker, ch):
    queue = ch.queue()
    ch.put(queue, ["x" * 50_000])
    small = broker.channel(frame_max=8192)
    assert small.get(queue).body == "x" * 50_000
    assert small.connection.largest_frame <= 8192


def test_a_silent_client_gets_heartbeats_and_is_then_dropped(broker, ch):
    queue = ch.queue()
    ch.put(queue, "a")
    silent = broker.channel(heartbeat=1)
    start = time.monotonic()
    silent.get(queue)
    with pytest.raises((HungUp, Refusal)):
        silent.delivery()
    assert time.monotonic() - start > 1.9
    assert silent.connection.heartbeats >= 1
    assert ch.get(queue).method.redelivered


def test_a_heartbeat_may_come_between_the_frames_of_a_message(ch):
    queue = ch.queue()
    ch.connection.write(frame(HEARTBEAT, 0, b"").join(ch.frames("", queue, "a")))
    assert ch.get(queue).body == "a"


@pytest.mark.parametrize(
    "goodbye",
    [
        "answered",
        pytest.param("unanswered", marks=pytest.mark.leveret_only),
        pytest.param("none", marks=pytest.mark.leveret_only),
    ],
)
def test_a_publisher_that_leaves_at_once_loses_nothing(broker, ch, goodbye):
    queue = ch.queue()
    hasty = broker.channel(confirms=False)
    sent = [str(number) for number in range(200)]
    hasty.connection.write(b"".join(f for body in sent for f in hasty.frames("", queue, body)))
    if goodbye == "answered":
        hasty.close()
        hasty.connection.close()
    elif goodbye == "unanswered":
        hasty.connection.send(0, spec.Connection.Close(200, "", 0, 0))
    hasty.connection.socket.close()
    ch.consume(queue, no_ack=True)
    assert [message.body for message in ch.deliveries(200)] == sent


def test_stock_pika_publishes_consumes_and_sees_a_return(broker, ch):
    queue = ch.queue()
    with pika.BlockingConnection(pika.URLParameters(broker.url)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.basic_publish("", queue, b"hello")
        with pytest.raises(pika.exceptions.UnroutableError):
            channel.basic_publish("", queue + "-missing", b"lost", mandatory=True)
        method, _, body = next(channel.consume(queue))
        channel.basic_ack(method.delivery_tag)
    assert body == b"hello"
    until(lambda: ch.declare(queue, passive=True).consumer_count == 0)
    assert ch.ready(queue) == 0
