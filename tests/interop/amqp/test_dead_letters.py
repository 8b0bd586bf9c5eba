"""Where a dead letter goes, and the history that it carries."""

import time

import pytest
from channel import fresh, x
from fields import entry, number
from pika.spec import Basic, Queue


def into(queue):
    return x(dead_letter_exchange="", dead_letter_routing_key=queue)


def history(message):
    return [(d["queue"], d["reason"], d["count"]) for d in message.headers["x-death"]]


def test_a_rejected_message_says_where_and_why_it_died(ch, either_type):
    source, cemetery = ch.exchange("topic"), ch.exchange("direct")
    queue = ch.bind(ch.queue(either_type | x(dead_letter_exchange=cemetery)), source, "#")
    grave = ch.subscriber(cemetery, "a.b")
    ch.publish(source, "a.b", "body", headers={"mine": 1}, message_id="7", delivery_mode=2)
    ch.reject(ch.get(queue))
    dead = ch.get(grave)
    method, headers = dead.method, dead.headers
    assert (method.exchange, method.routing_key, method.redelivered) == (cemetery, "a.b", False)
    assert (dead.body, dead.properties.message_id, dead.properties.delivery_mode) == (
        "body",
        "7",
        2,
    )
    assert abs(headers["x-death"][0].pop("time").timestamp() - time.time()) < 60
    where = {"queue": queue, "reason": "rejected", "exchange": source}
    assert headers == {
        "mine": 1,
        "x-death": [where | {"count": 1, "routing-keys": ["a.b"]}],
        **{f"x-{end}-death-{key}": where[key] for end in ["first", "last"] for key in where},
    }
    # Java programs cast it to Long.
    assert entry("count", number("l", 1)) in dead.encoded_properties


def test_a_nack_of_several_dead_letters_them_in_order(ch):
    queue, grave = ch.queue_and_grave()
    ch.put(queue, "abc")
    ch.consume(queue)
    ch.send(Basic.Nack(ch.deliveries(3)[2].tag, multiple=True, requeue=False))
    assert ch.drain(grave, at_least=3) == "abc"


@pytest.mark.parametrize("reason", ["expired", "rejected"])
def test_expiration_moves_into_the_history_so_that_it_applies_once(ch, reason):
    queue, grave = ch.queue_and_grave()
    expiration = "1" if reason == "expired" else "600000"
    ch.put(queue, "a", expiration=expiration)
    if reason == "rejected":
        ch.reject(ch.get(queue))
    dead = ch.get(grave)
    (death,) = dead.headers["x-death"]
    assert (death["reason"], death["original-expiration"]) == (reason, expiration)
    assert dead.properties.expiration is None


def test_a_new_routing_key_replaces_the_old_one_except_in_the_history(ch):
    grave = ch.queue()
    queue = ch.queue(into(grave) | x(message_ttl=0))
    ch.put(queue, "a")
    dead = ch.get(grave)
    (death,) = dead.headers["x-death"]
    assert (dead.method.exchange, dead.method.routing_key) == ("", grave)
    assert death["routing-keys"] == [queue] and "original-expiration" not in death


def test_an_empty_new_routing_key_is_a_key(ch):
    cemetery = ch.exchange("direct")
    grave = ch.subscriber(cemetery, "")
    ch.put(
        ch.queue(x(dead_letter_exchange=cemetery, dead_letter_routing_key="", max_length=0)), "a"
    )
    assert ch.get(grave).method.routing_key == ""


def test_a_retry_loop_counts_each_queue_and_reason_with_the_newest_first(ch, either_type):
    work, wait = fresh(), fresh()
    ch.declare(work, either_type | into(wait))
    ch.declare(wait, into(work) | x(message_ttl=1))
    ch.put(work, "a")
    for _ in range(3):
        ch.reject(ch.get(work))
    message = ch.get(work)
    assert history(message) == [(wait, "expired", 3), (work, "rejected", 3)]
    headers = message.headers
    assert (headers["x-first-death-queue"], headers["x-first-death-reason"]) == (work, "rejected")
    assert (headers["x-last-death-queue"], headers["x-last-death-reason"]) == (wait, "expired")


def test_a_repeated_death_keeps_the_details_of_the_first(ch):
    queue = fresh()
    ch.declare(queue, into(queue))
    ch.bind(queue, "amq.direct", queue + "-key")
    ch.publish("amq.direct", queue + "-key", expiration="600000")
    for _ in range(2):
        ch.reject(ch.get(queue))
    headers = ch.get(queue).headers
    (death,) = headers["x-death"]
    assert (death["count"], death["exchange"]) == (2, "amq.direct")
    assert (death["routing-keys"], death["original-expiration"]) == ([queue + "-key"], "600000")
    assert (headers["x-first-death-exchange"], headers["x-last-death-exchange"]) == (
        "amq.direct",
        "",
    )


def test_two_reasons_in_one_queue_are_two_entries(ch):
    first, second = fresh(), fresh()
    ch.declare(first, into(second))
    ch.declare(second, into(first))
    ch.put(first, "a", expiration="0")
    for queue in [second, first]:
        ch.reject(ch.get(queue))
    assert history(ch.get(second)) == [
        (first, "rejected", 1),
        (second, "rejected", 1),
        (first, "expired", 1),
    ]


def test_a_history_that_a_client_publishes_is_carried_but_not_continued(ch):
    queue, grave = ch.queue_and_grave()
    forged = {"x-death": [{"queue": queue, "reason": "rejected", "count": 7}]}
    ch.put(queue, "a", headers=forged | x(first_death_queue="elsewhere"))
    message = ch.get(queue)
    assert history(message) == [(queue, "rejected", 7)]
    ch.reject(message)
    dead = ch.get(grave)
    assert history(dead) == [(queue, "rejected", 1)]
    assert dead.headers["x-first-death-queue"] == queue


def test_an_x_death_of_the_wrong_type_is_replaced(ch):
    queue, grave = ch.queue_and_grave(x(max_length=0))
    ch.put(queue, "a", headers={"x-death": "nonsense"})
    assert history(ch.get(grave)) == [(queue, "maxlen", 1)]


def test_cc_and_bcc_route_a_dead_letter_but_only_cc_is_in_its_history(ch):
    cemetery = ch.exchange("direct")
    queue = ch.queue(x(dead_letter_exchange=cemetery, max_length=0))
    graves = [ch.subscriber(cemetery, key) for key in [queue, "cc", "bcc"]]
    ch.put(queue, "a", headers={"CC": ["cc"], "BCC": ["bcc"]})
    for grave in graves:
        dead = ch.get(grave)
        assert (dead.method.routing_key, dead.headers["CC"]) == (queue, ["cc"])
        assert dead.headers["x-death"][0]["routing-keys"] == [queue, "cc"]
        assert b"bcc" not in dead.encoded_properties


def test_a_new_routing_key_turns_cc_and_bcc_off(ch):
    cemetery = ch.exchange("direct")
    queue = ch.queue(x(dead_letter_exchange=cemetery, dead_letter_routing_key="new", max_length=0))
    new, cc, bcc = (ch.subscriber(cemetery, key) for key in ["new", "cc", "bcc"])
    ch.put(queue, "a", headers={"CC": ["cc"], "BCC": ["bcc"]})
    assert ch.get(new).headers["CC"] == ["cc"]
    assert (ch.ready(cc), ch.ready(bcc)) == (0, 0)


@pytest.mark.parametrize("rule", [x(message_ttl=0), x(max_length=0)], ids=["expired", "maxlen"])
def test_a_cycle_with_no_rejection_is_cut_for_that_queue_alone(ch, rule):
    cemetery = ch.exchange("fanout")
    queue = ch.bind(ch.queue(x(dead_letter_exchange=cemetery) | rule), cemetery)
    grave = ch.subscriber(cemetery)
    ch.put(queue, "ab")
    assert (ch.drain(grave, at_least=2), ch.ready(queue)) == ("ab", 0)


def test_a_rejection_before_the_cycle_does_not_keep_it_going(ch):
    first, second, exchange = fresh(), fresh(), ch.exchange("fanout")
    entrance, witness = ch.queue(into(first)), ch.subscriber(exchange)
    ch.declare(first, into(second) | x(message_ttl=0))
    ch.declare(second, x(dead_letter_exchange=exchange, message_ttl=0))
    ch.bind(first, exchange)
    ch.put(entrance, "ab")
    for body in "ab":
        ch.reject(ch.get(entrance))
        message = ch.get(witness)
        assert message.body == body
        assert [queue for queue, _, _ in history(message)] == [second, first, entrance]
    assert ch.ready(witness) == 0


def test_a_dead_letter_may_push_another_out_of_its_new_queue(ch):
    middle, last = ch.queue_and_grave(x(max_length=1))
    first = ch.queue(into(middle) | x(max_length=1))
    ch.put(first, "abc")
    dead = ch.get(last)
    assert (dead.body, history(dead)) == ("a", [(middle, "maxlen", 1), (first, "maxlen", 1)])
    assert (ch.drain(middle), ch.drain(first)) == ("b", "c")


def test_the_new_queue_applies_its_own_ttl_from_the_arrival(ch):
    middle, last = ch.queue_and_grave(x(message_ttl=60))
    first = ch.queue(into(middle) | x(message_ttl=60))
    start = time.monotonic()
    ch.put(first, "a")
    assert history(ch.get(last)) == [(middle, "expired", 1), (first, "expired", 1)]
    assert time.monotonic() - start > 0.117


def test_the_exchange_is_looked_up_at_each_death_and_may_be_missing(ch):
    cemetery = fresh()
    queue = ch.queue(x(dead_letter_exchange=cemetery))
    ch.put(queue, "ab")
    ch.reject(ch.get(queue))
    b = ch.get(queue)
    grave = ch.subscriber(ch.exchange("fanout", name=cemetery))
    ch.reject(b)
    assert (ch.drain(grave, at_least=1), ch.ready(queue)) == ("b", 0)


def test_the_exchange_may_be_internal_and_have_an_alternate(ch):
    spare = ch.exchange("fanout")
    cemetery = ch.exchange("direct", {"alternate-exchange": spare}, internal=True)
    grave = ch.subscriber(spare)
    ch.put(ch.queue(x(dead_letter_exchange=cemetery, max_length=0)), "a")
    assert ch.get(grave).method.exchange == cemetery


def test_a_headers_exchange_can_sort_dead_letters_by_reason(ch):
    cemetery = ch.exchange("headers")
    queue = ch.queue(x(dead_letter_exchange=cemetery))
    expired, rejected = (
        ch.subscriber(cemetery, "", x(match="all-with-x", first_death_reason=reason))
        for reason in ["expired", "rejected"]
    )
    ch.put(queue, "a")
    ch.reject(ch.get(queue))
    ch.put(queue, "b", expiration="0")
    assert (ch.drain(rejected, at_least=1), ch.drain(expired, at_least=1)) == ("a", "b")


def test_acks_purges_and_deletes_make_no_dead_letters(ch):
    queue, grave = ch.queue_and_grave()
    ch.put(queue, "ab")
    ch.ack(ch.get(queue))
    ch.call(Queue.Purge(queue=queue))
    ch.put(queue, "c")
    ch.call(Queue.Delete(queue=queue))
    assert ch.ready(grave) == 0
