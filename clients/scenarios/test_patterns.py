from driver import until

from leveret.v1 import topology_pb2
from leveret.v1.topology_pb2_grpc import TopologyStub


def publish(agent, *routing_keys):
    messages = [{"exchange": "events", "routing_key": key, "body": key} for key in routing_keys]
    return agent.do("publish", messages=messages)


def test_bindings_and_subscriptions_get_what_matches_and_outlive_a_restart(agent, server, onlooker):
    agent.do("declare_exchange", exchange="events")
    agent.do("bind", exchange="events", queue="jobs", pattern="user.*")
    agent.do("subscribe", exchange="events", pattern="order.#")
    publish(agent, "order.paid", "user.new", "order.sent.eu")
    assert {event["body"] for event in agent.events("started", 2)} == {
        "order.paid",
        "order.sent.eu",
    }
    assert onlooker.first_words() == ["user.new"]

    server.restart()
    request = topology_pb2.ListBindingsRequest(exchange="events")
    bindings = TopologyStub(onlooker.channel).ListBindings
    until(lambda: len(bindings(request, wait_for_ready=True).bindings) == 2, "a new subscription")
    publish(agent, "order.late")
    assert [event["body"] for event in agent.events("started", 3)[2:]] == ["order.late"]

    assert agent.refusal("subscribe", exchange="missing", pattern="#")["kind"] == "not_found"


def test_a_subscriber_gets_each_message_once_and_in_order_whatever_it_does(agent, onlooker):
    onlooker.declare_exchange("events")
    agent.do("subscribe", exchange="events", pattern="#")
    bodies = ["fail a", "panic b", "fatal c", "later 1", "big 65537", "echo d"]
    for body in bodies:
        onlooker.publish("events", "key", body, reply_to="jobs")
    private = agent.events("started", len(bodies))[0]["queue"]

    def left():
        queue = onlooker.queue(private)
        return queue.waiting + queue.held + queue.delayed + queue.dead

    until(lambda: not left(), "an empty queue")
    assert [event["body"] for event in agent.events("started")] == bodies
    assert not onlooker.pull(), "a subscriber does not reply"


def test_each_request_gets_its_own_reply_from_a_worker_in_another_language(
    agent, start, another_library, server, onlooker
):
    worker = start(library=another_library)
    worker.begin("work", queue="jobs", concurrency=4)
    asked = [
        agent.begin("request", queue="jobs", body=f"echo {n}", timeout_ms=60_000) for n in range(20)
    ]
    assert [agent.ok(n) for n in asked] == [str(n) for n in range(20)]
    # A reply may be larger than a result.
    assert len(agent.do("request", queue="jobs", body="big 65537", timeout_ms=60_000)) == 65537

    # The reply queue dies with the server. A request that races with that may fail.
    server.restart()
    again = {"queue": "jobs", "body": "echo again", "timeout_ms": 3000}
    until(lambda: agent.answer(agent.begin("request", **again)).get("ok") == "again", "a reply")

    # Nobody waits for this one's reply, and it is still acked.
    onlooker.wait(onlooker.job("echo unheard", reply_to="gone"))


def test_a_reply_that_is_too_large_to_send_fails_its_job_for_good(agent, server, onlooker):
    server.flags = ["--max-body-bytes", "64KiB"]
    server.restart()
    onlooker.declare_queue("replies")
    agent.begin("work", queue="jobs")
    dead = onlooker.until_state(onlooker.job("big 70000", reply_to="replies"), "dead")
    assert dead.attempts == 1 and "cannot send the reply" in dead.errors[0]


def test_a_request_or_a_wait_that_cannot_succeed_raises_a_typed_error(agent, onlooker):
    onlooker.declare_queue("idle")
    missing = agent.refusal("request", queue="nowhere", body="hi", timeout_ms=60_000)
    assert missing["kind"] == "not_found"
    assert agent.refusal("request", queue="idle", body="hi", timeout_ms=200)["kind"] == "timeout"

    job = agent.enqueue("fatal no such photo", keep_outcome=True)
    assert agent.refusal("wait", **job, timeout_ms=200)["kind"] == "timeout"
    assert agent.do("get", **job)["state"] == "waiting"
    agent.begin("work", queue="jobs")
    failed = agent.refusal("wait", **job, timeout_ms=60_000)
    assert failed["kind"] == "job_failed" and "no such photo" in failed["message"]

    unknown = agent.refusal("get", queue="jobs", id="999999")
    assert (unknown["kind"], unknown["reason"]) == ("not_found", "JOB_NOT_FOUND")
