"""What AMQP programs get of Leveret's jobs, under the names that they already use."""

import json
import time

import pytest
from channel import bodies, fresh, x
from wire import until

pytestmark = pytest.mark.leveret_only


def jobs(server, queue, state):
    return json.loads(server.cli("job", "list", queue, "--state", state, "--json"))


def delayed_queue(ch, arguments=None):
    exchange = ch.exchange("x-delayed-message", x(delayed_type="direct"), durable=True)
    return exchange, ch.subscriber(exchange, "k", arguments)


def test_a_delay_holds_through_a_kill_and_keeps_no_other_message_waiting(server, broker):
    ch = broker.channel()
    exchange, queue = delayed_queue(ch)
    start = time.time()
    ch.publish(exchange, "k", "z", headers={"x-delay": 3_600_000})
    ch.publish(exchange, "k", "b", headers={"x-delay": 500})
    ch.publish(exchange, "k", "a")
    server.kill()
    server.start()
    ch = broker.channel()
    ch.consume(queue)
    assert sorted(bodies(ch.deliveries(2))) == ["a", "b"]
    assert time.time() - start >= 0.5
    assert len(jobs(server, queue, "delayed")) == 1


def test_a_delayed_message_keeps_its_expiring_queue(broker, ch):
    exchange, queue = delayed_queue(ch, x(expires=1_000))
    ch.publish(exchange, "k", headers={"x-delay": 3_600_000})
    time.sleep(1.3)
    assert ch.has_queue(queue)


def test_a_deduplicating_queue_has_each_header_once_until_its_job_is_done(ch):
    queue = ch.queue(x(message_deduplication=True))
    for body, key in zip("abcd", ["one", "one", 1, 1], strict=True):
        ch.put(queue, body, headers={"x-deduplication-header": key})
    ch.put(queue, "ef")
    running = ch.get(queue)
    ch.put(queue, "g", headers={"x-deduplication-header": "one"})
    ch.ack(running)
    ch.put(queue, "h", headers={"x-deduplication-header": "one"})
    assert running.body + ch.drain(queue) == "acefh"


def test_a_requeue_waits_only_on_a_queue_that_has_been_given_a_backoff(server, broker):
    ch = broker.channel()
    prompt, patient = ch.queue(), ch.queue(x(retry_backoff=3_600_000))
    for queue in (prompt, patient):
        ch.put(queue, "a")
        ch.requeue(ch.get(queue))
    assert (ch.ready(prompt), ch.ready(patient)) == (1, 0)
    assert len(jobs(server, patient, "delayed")) == 1


def test_a_timed_out_delivery_keeps_its_slot_and_its_ack_still_counts(server, broker):
    ch = broker.channel()
    queue = ch.queue(x(consumer_timeout=50, retry_backoff=3_600_000))
    ch.put(queue, "ab")
    ch.qos(1)
    ch.consume(queue)
    late = ch.delivery()
    until(lambda: jobs(server, queue, "delayed"))
    assert (ch.unread(), ch.ready(queue)) == ([], 1)
    ch.ack(late)
    assert ch.delivery().body == "b"
    assert "a" not in [job["body"] for job in jobs(server, queue, "delayed")]


def test_pause_limits_and_cancel_work_on_a_queue_that_amqp_declared(server, broker):
    ch = broker.channel()
    queue = ch.queue()
    server.cli("queue", "update", queue, "--paused", "--max-running", "1")
    ch.put(queue, "abc")
    ch.consume(queue)
    assert ch.unread() == []
    a, b, _ = (job["id"] for job in jobs(server, queue, "waiting"))
    server.cli("job", "cancel", queue, b)
    server.cli("queue", "resume", queue)
    running = ch.delivery()
    assert (running.body, ch.unread()) == ("a", [])
    server.cli("job", "cancel", queue, a)
    ch.requeue(running)
    assert ch.delivery().body == "c"


def test_a_queue_from_the_command_line_can_be_declared_with_the_settings_that_it_has(
    server, broker
):
    ch, queue = broker.channel(), fresh()
    server.cli("queue", "declare", queue, "--message-ttl", "60s", "--max-length", "5")
    for same in (None, x(message_ttl=60_000), x(max_length=5, queue_type="quorum")):
        ch.declare(queue, same)
    with ch.refuses(406, "inequivalent arg for ..."):
        ch.declare(queue, x(message_ttl=60_001))
