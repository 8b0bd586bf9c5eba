"""Which queues get a message."""

import pytest
from channel import fresh, x
from fields import number, only_headers
from pika.spec import Basic, Exchange

KEYS = ["", "a", "b", "a.b", "a.b.c", "a.c", "b.a", "a.", ".a", "a..c", ".", "*", "A"]
TOPICS = {
    "": [""],
    "a": ["a"],
    "#": KEYS,
    "#.#": KEYS,
    "*": ["a", "b", "*", "A"],
    "*.#": KEYS[1:],
    "*.*": ["a.b", "a.c", "b.a", "a.", ".a", "."],
    "a.*": ["a.b", "a.c", "a."],
    "a.#": ["a", "a.b", "a.b.c", "a.c", "a.", "a..c"],
    "#.a": ["a", "b.a", ".a"],
    "a.*.c": ["a.b.c", "a..c"],
    "a.#.c": ["a.b.c", "a.c", "a..c"],
    "#.b.#": ["b", "a.b", "a.b.c", "b.a"],
    "a.": ["a."],
    "a*": [],
    "a#": [],
}

HEADERS = {
    "all is the default": ({"a": 1, "b": 2}, {"a": 1, "b": 2, "c": 3}, True),
    "all needs every pair": ({"a": 1, "b": 2}, {"a": 1}, False),
    "any needs one pair": (x(match="any") | {"a": 1, "b": 2}, {"a": 9, "b": 2}, True),
    "any needs the value too": (x(match="any") | {"a": 1}, {"a": 9}, False),
    "all of nothing": (x(match="all"), {}, True),
    "any of nothing": (x(match="any"), {"a": 1}, False),
    "all skips x- pairs": (x(match="all", k=1), {}, True),
    "any skips x- pairs": (x(match="any", k=1), x(k=1), False),
    "all-with-x needs them": (x(match="all-with-x", k=1), {}, False),
    "all-with-x skips x-match": (x(match="all-with-x", k=1), x(k=1), True),
    "any-with-x counts them": (x(match="any-with-x", k=1), x(k=1), True),
    "void asks for presence": ({"a": None}, {"a": "anything"}, True),
    "void fails on absence": ({"a": None}, {"b": 1}, False),
    "widths do not matter": ({"a": number("b", 1)}, {"a": number("l", 1)}, True),
    "a number is not its text": ({"a": 1}, {"a": "1"}, False),
    "an integer is not a float": ({"a": 1}, {"a": number("d", 1)}, False),
    "float widths do not matter": ({"a": number("f", 0.5)}, {"a": number("d", 0.5)}, True),
    "true is not one": ({"a": True}, {"a": 1}, False),
    "names have case": ({"a": 1}, {"A": 1}, False),
}


def alternate(exchange):
    return {"alternate-exchange": exchange}


def test_the_default_exchange_routes_by_queue_name(ch):
    queue, other = ch.queue(), ch.queue()
    ch.publish("", queue, "a")
    method = ch.get(queue).method
    assert (method.exchange, method.routing_key, ch.ready(other)) == ("", queue, 0)


def test_direct_compares_whole_keys(ch):
    exchange = ch.exchange("direct")
    queues = [ch.subscriber(exchange, key) for key in ["a.b", "a.b", "a.*", ""]]
    for key, body in [("a.b", "1"), ("a", "2"), ("a.*", "3"), ("", "4")]:
        ch.publish(exchange, key, body)
    assert [ch.drain(queue) for queue in queues] == ["1", "1", "3", "4"]


def test_fanout_gives_each_queue_its_own_copy(ch):
    exchange = ch.exchange("fanout")
    first, second = ch.subscriber(exchange, "one"), ch.subscriber(exchange, "two")
    ch.bind(first, exchange, "three")
    ch.publish(exchange, "other", "a")
    ch.requeue(ch.get(first))
    assert not ch.get(second).method.redelivered
    assert ch.drain(first, at_least=1) == "a"


def test_topic_patterns(ch):
    exchange = ch.exchange("topic")
    queues = {pattern: ch.subscriber(exchange, pattern) for pattern in TOPICS}
    for key in KEYS:
        ch.publish(exchange, key)
    for pattern, queue in queues.items():
        keys = [ch.get(queue).method.routing_key for _ in range(ch.ready(queue))]
        assert keys == TOPICS[pattern], pattern


def test_overlapping_patterns_give_one_copy(ch):
    exchange = ch.exchange("topic")
    queue = ch.bind(ch.subscriber(exchange, "a.*"), exchange, "#")
    ch.publish(exchange, "a.b", "a")
    assert ch.drain(queue) == "a"


@pytest.mark.parametrize("case", HEADERS)
def test_headers_matching(ch, case):
    binding, headers, matches = HEADERS[case]
    exchange = ch.exchange("headers")
    queue = ch.subscriber(exchange, "ignored", binding)
    ch.publish(exchange, "", encoded=only_headers(headers))
    assert ch.ready(queue) == int(matches)


def test_x_match_is_checked_on_a_headers_exchange_only(ch):
    queue = ch.subscriber(ch.exchange("direct"), "", x(match="most"))
    text = 'Invalid x-match field value <<"most">>; expected all, any, all-with-x, or any-with-x'
    with ch.refuses(406, text):
        ch.bind(queue, "amq.headers", "", x(match="most"))
    with ch.refuses(406, "Invalid x-match field ..."):
        ch.bind(queue, "amq.headers", "", x(match=1))


def test_each_exchange_on_the_way_applies_its_own_type(ch):
    topic, headers = ch.exchange("topic"), ch.exchange("headers")
    ch.forward(topic, headers, "eu.#")
    queue = ch.subscriber(headers, "", {"size": "big"})
    ch.publish(topic, "us.1", "a", headers={"size": "big"})
    ch.publish(topic, "eu.1", "b", headers={"size": "small"})
    ch.publish(topic, "eu.1", "c", headers={"size": "big"})
    ch.call(Exchange.Unbind(source=topic, destination=headers, routing_key="eu.#"))
    ch.publish(topic, "eu.1", "d", headers={"size": "big"})
    message = ch.get(queue)
    assert (message.body, message.method.exchange, message.method.message_count) == ("c", topic, 0)


def test_loops_and_diamonds_give_one_copy(ch):
    top, left, right = (ch.exchange("fanout") for _ in range(3))
    for source, destination in [(top, top), (top, left), (top, right), (left, top), (left, right)]:
        ch.forward(source, destination)
    queue = ch.bind(ch.subscriber(left), right)
    ch.publish(top, "", "a")
    assert ch.drain(queue) == "a"


def test_the_alternate_exchange_gets_what_no_binding_matches(ch):
    spare = ch.exchange("fanout", internal=True)
    exchange = ch.exchange("direct", alternate(spare))
    wanted, rest = ch.subscriber(exchange, "k"), ch.subscriber(spare)
    ch.publish(exchange, "k", "a", mandatory=True)
    ch.publish(exchange, "other", "b", mandatory=True)
    stray = ch.get(rest)
    assert (stray.body, stray.method.exchange, stray.method.routing_key) == ("b", exchange, "other")
    assert (ch.drain(wanted), ch.unread()) == ("a", [])


def test_an_alternate_may_be_missing_at_first_and_alternates_may_loop(ch):
    second = fresh()
    first = ch.exchange("direct", alternate(second))
    ch.publish(first, "k", "a", mandatory=True)
    ch.exchange("direct", alternate(first), second)
    ch.publish(first, "k", "b", mandatory=True)
    queue = ch.subscriber(second, "k")
    ch.publish(first, "k", "c", mandatory=True)
    assert [ch.expect(Basic.Return).body for _ in range(2)] == ["a", "b"]
    assert ch.drain(queue) == "c"


def test_a_binding_to_a_dead_end_still_counts_as_a_match(ch):
    spare = ch.exchange("fanout")
    exchange, rest = ch.exchange("fanout", alternate(spare)), ch.subscriber(spare)
    ch.forward(exchange, ch.exchange("fanout"))
    ch.publish(exchange, "", "a", mandatory=True)
    assert (ch.expect(Basic.Return).body, ch.ready(rest)) == ("a", 0)


def test_an_inner_exchange_uses_its_alternate_though_the_outer_one_found_a_queue(ch):
    spare, outer = ch.exchange("fanout"), ch.exchange("fanout")
    ch.forward(outer, ch.exchange("direct", alternate(spare)))
    direct, rest = ch.subscriber(outer), ch.subscriber(spare)
    ch.publish(outer, "", "a")
    assert (ch.drain(direct), ch.drain(rest)) == ("a", "a")


def test_an_empty_alternate_is_none_and_not_the_default_exchange(ch):
    queue = ch.queue()
    ch.publish(ch.exchange("direct", alternate("")), queue, "a", mandatory=True)
    assert (ch.expect(Basic.Return).body, ch.ready(queue)) == ("a", 0)


def test_the_alternate_must_be_a_string(ch):
    name = fresh()
    where = ch.describe("exchange", name)
    with ch.refuses(406, f"invalid type 'signedint' for arg 'alternate-exchange' in {where}"):
        ch.exchange("direct", alternate(1), name)


@pytest.mark.parametrize("kind", ["direct", "topic"])
def test_cc_and_bcc_add_keys_and_no_one_sees_bcc(ch, kind):
    exchange = ch.exchange(kind)
    queues = [ch.subscriber(exchange, key) for key in ["to", "cc", "bcc"]]
    ch.bind(queues[0], exchange, "cc")
    ch.publish(exchange, "to", headers={"CC": ["cc", "to"], "BCC": ["bcc"], "k": 1})
    for queue in queues:
        message = ch.get(queue)
        assert (message.method.routing_key, message.method.message_count) == ("to", 0)
        assert message.headers == {"CC": ["cc", "to"], "k": 1}


def test_cc_names_queues_on_the_default_exchange_and_skips_what_is_no_string(ch):
    queue = ch.queue()
    ch.publish("", fresh(), "a", headers={"CC": [7, queue]}, mandatory=True)
    ch.publish("", fresh(), "b", headers={"cc": [queue]})
    assert (ch.drain(queue), ch.unread()) == ("a", [])


@pytest.mark.parametrize("header", ["CC", "BCC"])
def test_cc_and_bcc_must_be_arrays(ch, header):
    with ch.refuses(406, f'invalid message: {{unacceptable_type_in_header,"{header}",longstr}}'):
        ch.publish("", "k", headers={header: "other"})
