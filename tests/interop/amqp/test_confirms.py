"""Publisher confirms and mandatory returns."""

from channel import QUORUM, fresh, x
from pika.spec import Basic, Confirm


def outcomes(ch):
    """For each publish so far, whether it was acked. None may be answered twice."""
    acked = {}
    while len(acked) < ch.published:
        confirm = ch.expect(Basic.Ack, Basic.Nack)
        last = confirm.delivery_tag
        assert last not in acked and 1 <= last <= ch.published
        for tag in range(1 if confirm.multiple else last, last + 1):
            acked.setdefault(tag, isinstance(confirm, Basic.Ack))
    return [acked[tag] for tag in sorted(acked)]


def test_numbering_starts_at_select_and_survives_a_second_select(broker):
    ch = broker.channel(confirms=False)
    queue = ch.queue()
    ch.put(queue, "ab")
    for expected in [1, 2]:
        ch.call(Confirm.Select())
        ch.put(queue, "c")
        assert ch.expect(Basic.Ack).delivery_tag == expected


def test_each_channel_numbers_its_own_publishes(ch):
    queue, other = ch.queue(), ch.sibling()
    ch.put(queue, "ab")
    other.connection.write(b"".join(other.frames("", queue)))
    assert other.expect(Basic.Ack).delivery_tag == 1


def test_a_burst_to_every_kind_of_target_is_answered_once_each(ch):
    full = ch.queue(x(max_length=0, overflow="reject-publish"))
    targets = [ch.queue(), ch.queue(durable=False), ch.queue(QUORUM), fresh(), full] * 60
    ch.connection.write(b"".join(f for to in targets for f in ch.frames("", to, delivery_mode=2)))
    assert outcomes(ch) == [target != full for target in targets]
    assert [ch.ready(queue) for queue in targets[:3]] == [60, 60, 60]


def test_a_return_carries_the_message_and_precedes_its_ack(ch):
    exchange = ch.exchange("direct")
    frames = ch.frames(exchange, "key", "x" * 200_000, mandatory=True, message_id="7")
    ch.connection.write(b"".join(frames))
    returned = ch.expect(Basic.Return, Basic.Ack)
    method = returned.method
    assert (method.reply_code, method.reply_text) == (312, "NO_ROUTE")
    assert (method.exchange, method.routing_key) == (exchange, "key")
    assert (returned.body, returned.properties.message_id) == ("x" * 200_000, "7")
    assert outcomes(ch) == [True]


def test_a_return_needs_no_confirms_and_hides_bcc(broker):
    ch = broker.channel(confirms=False)
    ch.publish("", fresh(), mandatory=True, headers={"CC": ["c"], "BCC": ["b"]})
    assert ch.expect(Basic.Return).headers == {"CC": ["c"]}


def test_only_a_mandatory_message_with_no_queue_is_returned(ch):
    ch.publish("", fresh())
    ch.put(ch.queue(), "a", mandatory=True)
    ch.put(ch.queue(x(max_length=0)), "a", mandatory=True)
    assert not ch.offer("", ch.queue(x(max_length=0, overflow="reject-publish")), mandatory=True)
    assert ch.unread() == []
