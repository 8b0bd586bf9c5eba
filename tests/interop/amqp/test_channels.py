"""A channel's life, and the frames that end a connection."""

import pytest
from channel import fresh
from pika import spec
from pika.spec import Basic, Confirm, Exchange, Queue
from wire import BODY, HEARTBEAT, METHOD, frame, header_frame, method_frame

PUBLISH = method_frame(1, Basic.Publish(routing_key="nowhere"))
QOS = method_frame(1, Basic.Qos())
NO_METHOD = "expected method frame, got non method frame instead"
NO_HEADER = "expected content header for class 60, got non content header frame instead"
NO_BODY = "expected content body, got non content body frame instead"

FATAL = {
    "a second open": (method_frame(1, spec.Channel.Open()), 504, "second 'channel.open' seen"),
    "an unopened channel": (method_frame(9, Basic.Qos()), 504, "expected 'channel.open'"),
    "a channel's method on channel 0": (method_frame(0, Basic.Qos()), 504, "..."),
    "a header with no method": (header_frame(1, 1), 505, NO_METHOD),
    "a body with no method": (frame(BODY, 1, b"a"), 505, NO_METHOD),
    "a method for a header": (PUBLISH + QOS, 505, NO_HEADER),
    "a body for a header": (PUBLISH + frame(BODY, 1, b"a"), 505, NO_HEADER),
    "a method for a body": (PUBLISH + header_frame(1, 1) + QOS, 505, NO_BODY),
    "a heartbeat on a channel": (frame(HEARTBEAT, 1, b""), 505, "..."),
    "an unknown frame type": (frame(7, 1, b""), 501, "..."),
    "a wrong end mark": (QOS[:-1] + b"\0", 501, "..."),
    "a frame over frame-max": (b"\x03\x00\x01\x00\x10\x00\x00\0", 501, "..."),
    "a method cut short": (frame(METHOD, 1, Basic.Qos.INDEX.to_bytes(4) + b"\0"), 501, "..."),
    "a method that only servers send": (method_frame(1, Basic.QosOk()), 503, "..."),
    "immediate": (
        method_frame(1, Basic.Publish(immediate=True)) + header_frame(1, 0),
        540,
        "immediate=true",
    ),
    "a prefetch size": (method_frame(1, Basic.Qos(prefetch_size=9)), 540, "prefetch_size!=0 (9)"),
    "recover without requeue": (method_frame(1, Basic.Recover(False)), 540, "requeue=false"),
    "pausing with flow": (method_frame(1, spec.Channel.Flow(False)), 540, "active=false"),
}


@pytest.mark.parametrize("mistake", FATAL)
def test_a_hard_error_closes_that_connection_alone(broker, ch, mistake):
    frames, code, text = FATAL[mistake]
    connection = broker.channel().connection
    with connection.fails(code, text):
        connection.write(frames)
    assert ch.unread() == []


def test_a_soft_error_names_its_method_and_spares_other_channels(ch):
    queue, other = ch.queue(), ch.sibling()
    other.consume(queue)
    with ch.refuses(404):
        ch.poll(fresh())
    assert ch.refusal.cause == Basic.Get.INDEX
    ch.put(queue, "a")
    assert other.delivery().body == "a"


def test_a_soft_error_ends_the_consumers_and_returns_their_messages(ch):
    queue = ch.queue()
    ch.put(queue, "a")
    ch.consume(queue)
    ch.delivery()
    with ch.refuses(404):
        ch.poll(fresh())
    assert ch.get(queue).method.redelivered
    assert ch.declare(queue, passive=True).consumer_count == 0


def test_what_precedes_an_error_counts_and_what_follows_does_not(broker):
    ch = broker.channel(confirms=False)
    queue, never = ch.queue(), fresh()
    frames = ch.frames("", queue, "a") + ch.frames(fresh(), "", "b") + ch.frames("", queue, "c")
    with ch.refuses(404):
        ch.connection.write(b"".join(frames) + method_frame(ch.number, Queue.Declare(queue=never)))
    assert ch.drain(queue, at_least=1) == "a"
    assert not ch.has_queue(never)


def test_closes_that_cross_are_both_answered(ch):
    ch.send(Basic.Get(queue=fresh()))
    assert ch.expect(spec.Channel.Close).reply_code == 404
    ch.close()
    ch.send(spec.Channel.CloseOk())
    assert ch.sibling().unread() == []


def test_a_reopened_channel_remembers_nothing(ch):
    queue = ch.queue()
    ch.put(queue, "abc")
    ch.qos(1)
    ch.consume(queue, consumer_tag="mine")
    ch.delivery()
    ch.close()
    ch.open()
    ch.await_ready(queue, 3)
    ch.consume(queue, consumer_tag="mine")
    assert [message.tag for message in ch.deliveries(3)] == [1, 2, 3]


def test_the_frames_of_different_channels_may_interleave(ch):
    queue, other = ch.queue(), ch.sibling()
    pairs = zip(ch.frames("", queue, "a"), other.frames("", queue, "b"), strict=True)
    ch.connection.write(b"".join(mine + theirs for mine, theirs in pairs))
    assert sorted(ch.drain(queue, at_least=2)) == ["a", "b"]


def test_frames_may_arrive_a_byte_at_a_time(ch):
    queue = ch.queue()
    for byte in b"".join(ch.frames("", queue, "slow", headers={"k": "v"})):
        ch.connection.write(bytes([byte]))
    assert ch.get(queue).body == "slow"


def test_requests_sent_together_are_answered_in_order(ch):
    names = [fresh() for _ in range(20)]
    requests = [Queue.Declare(queue=name, exclusive=True) for name in names]
    ch.connection.write(b"".join(method_frame(ch.number, request) for request in requests))
    assert [ch.expect(Queue.DeclareOk).queue for _ in names] == names


def test_nowait_does_the_work_and_says_nothing(broker):
    ch = broker.channel(confirms=False)
    queue, outer, inner = fresh(), fresh(), fresh()
    for method in [
        Exchange.Declare(exchange=outer, nowait=True),
        Exchange.Declare(exchange=inner, nowait=True),
        Exchange.Bind(source=outer, destination=inner, nowait=True),
        Queue.Declare(queue=queue, exclusive=True, nowait=True),
        Queue.Bind(queue=queue, exchange=inner, nowait=True),
        Queue.Purge(queue=queue, nowait=True),
        Basic.Consume(queue=queue, consumer_tag="quiet", nowait=True),
        Confirm.Select(nowait=True),
    ]:
        ch.send(method)
    ch.publish(outer, "", "a")
    assert ch.expect(Basic.Ack).delivery_tag == 1
    assert ch.delivery().method.consumer_tag == "quiet"
    for method in [
        Basic.Cancel("quiet", nowait=True),
        Exchange.Unbind(source=outer, destination=inner, nowait=True),
        Queue.Delete(queue=queue, nowait=True),
        Exchange.Delete(exchange=outer, nowait=True),
        Exchange.Delete(exchange=inner, nowait=True),
    ]:
        ch.send(method)
    assert ch.unread() == []
    assert not ch.has_queue(queue) and not ch.has_exchange(outer)


def test_nowait_does_not_hide_an_error(ch):
    with ch.refuses(404):
        ch.send(Queue.Declare(queue=fresh(), passive=True, nowait=True))


def test_a_long_reply_text_is_cut_to_fit(ch):
    with ch.refuses(404, "no queue 'qqq..."):
        ch.poll("q" * 255)
    assert len(ch.refusal.text) == 255 and ch.refusal.text.endswith("q...")
