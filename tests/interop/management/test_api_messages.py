"""Publishing and getting, and Leveret's own paths for jobs and schedules."""

import json

import leveret
import pytest
from api import until

PROPERTIES = {
    "headers": {"a": 1, "nested": {"list": [True, 2.5, "x"]}},
    "content_type": "text/plain",
    "delivery_mode": 2,
    "priority": 3,
    "timestamp": 5,
    "expiration": "999999",
    "type": "kind",
    "message_id": "id",
}


def test_a_message_comes_back_as_it_was_published(api):
    api.declare("q")
    assert api.publish("q", "héllo", **PROPERTIES)
    assert not api.publish("nowhere")
    assert api.take("q") == [
        {
            "exchange": "",
            "routing_key": "q",
            "properties": PROPERTIES,
            "payload": "héllo",
            "payload_encoding": "string",
            "payload_bytes": 6,
            "redelivered": False,
            "message_count": 0,
        }
    ]


def test_bytes_that_are_not_text_travel_as_base64(api, connect):
    api.declare("q")
    message = {"routing_key": "q", "properties": {}, "payload_encoding": "base64"}
    for _ in range(2):
        api.do("POST", "exchanges/%2F/amq.default/publish", message | {"payload": "/wD+"})
    assert connect().channel().basic_get("q", auto_ack=True)[2] == b"\xff\x00\xfe"
    [got] = api.take("q", truncate=1)
    assert (got["payload"], got["payload_encoding"], got["payload_bytes"]) == ("/w==", "base64", 3)


@pytest.mark.parametrize(
    ("ackmode", "left", "dead"),
    [
        ("ack_requeue_true", "abc", ""),
        ("reject_requeue_true", "abc", ""),
        ("ack_requeue_false", "c", ""),
        ("reject_requeue_false", "c", "ab"),
    ],
)
def test_a_get_settles_as_it_is_told(api, ackmode, left, dead):
    api.declare("grave")
    api.declare("q", x_dead_letter_exchange="", x_dead_letter_routing_key="grave")
    for letter in "abc":
        api.publish("q", letter)
    got = api.take("q", ackmode, count=2)
    assert [(it["payload"], it["message_count"]) for it in got] == [("a", 2), ("b", 1)]
    assert "".join(it["payload"] for it in api.take("q")) == left
    assert "".join(it["payload"] for it in api.take("grave")) == dead


@pytest.mark.parametrize(
    ("target", "body", "status"),
    [
        ("queues/%2F/q/get", {"count": 1}, 400),
        ("queues/%2F/q/get", {"count": 1, "ackmode": "x", "encoding": "auto"}, 400),
        ("queues/%2F/no/get", {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}, 404),
        ("exchanges/%2F/amq.direct/publish", {}, 400),
    ],
)
def test_a_bad_request_takes_nothing(api, target, body, status):
    api.declare("q")
    api.publish("q")
    assert api.status("POST", target, body) == status
    assert [it["redelivered"] for it in api.take("q")] == [False]


@pytest.mark.leveret_only
def test_a_full_queue_and_an_oversized_body_are_told(api):
    api.declare("q", x_max_length=0, x_overflow="reject-publish")
    with pytest.raises(AssertionError, match="is full"):
        api.publish("q")
    too_long = api.request("PUT", "queues/%2F/big", b"", content_length=str(2 << 20))
    assert (too_long.status, "limit of 1048576 bytes" in too_long.reason) == (413, True)


def jobs(api, state, more=""):
    return api.get(f"queues/%2F/q/jobs?state={state}{more}")


@pytest.mark.leveret_only
def test_jobs_are_paged_through_and_stay_as_they_were(api):
    api.declare("q")
    for letter in "abcde":
        api.publish("q", letter * 10)
    seen, page = [], {"next": ""}
    while page["next"] is not None:
        page = jobs(api, "waiting", f"&limit=2&truncate=1&from={page['next']}")
        seen += page["jobs"]
    assert "".join(job["message"]["payload"] for job in seen) == "abcde"
    one = api.get(f"queues/%2F/q/jobs/{seen[1]['id']}")
    assert (one["state"], one["attempts"], one["message"]["payload"]) == ("waiting", 0, "b" * 10)
    assert api.do("POST", f"queues/%2F/q/jobs/{one['id']}/cancel") == {"state": "cancelled"}
    assert [(it["payload"][0], it["redelivered"]) for it in api.take("q")] == [
        (letter, False) for letter in "acde"
    ]
    assert api.status("GET", "queues/%2F/q/jobs/1") == 404


@pytest.mark.leveret_only
def test_dead_jobs_show_their_errors_and_are_retried_or_deleted(api, server):
    def fail(job):
        raise leveret.NoRetry(f"<b>{job.text}</b> is wrong")

    with leveret.Client(server.url) as client:
        client.declare_queue("q")
        for letter in "abc":
            client.enqueue("q", letter)
        worker = client.start_worker("q", fail)
        until(lambda: api.get("queues/%2F/q")["leveret"]["dead"] == 3)
        worker.stop()
        first = jobs(api, "dead")["jobs"][0]
        assert [error["attempt"] for error in first["errors"]] == [1]
        assert "<b>a</b> is wrong" in first["errors"][0]["reason"]
        retried = api.do("POST", "queues/%2F/q/dead/retry", {"ids": [first["id"], "7"]})
        assert retried == {"done": 1, "skipped": 0, "not_found": ["7"], "full": False}
        assert api.do("POST", "queues/%2F/q/dead/delete", {"all": True})["done"] == 2
        client.start_worker("q", lambda job: "the result")
        done = until(lambda: api.get(f"queues/%2F/q/jobs/{first['id']}")["result"])
    assert done["payload"] == "the result"
    queue = api.get("queues/%2F/q")
    assert (queue["leveret"]["failed"], queue["message_stats"]["ack"]) == (3, 1)


@pytest.mark.leveret_only
def test_a_schedule_is_listed_run_paused_and_deleted(api, server):
    api.declare("q")
    server.cli("schedule", "put", "yearly", "q", "tick", "--cron", "0 0 1 1 *")
    [before] = api.get("schedules")
    assert (before["timing"], before["routing_key"], before["paused"]) == ("0 0 1 1 *", "q", False)
    for action in "run", "pause":
        api.do("POST", f"schedules/%2F/yearly/{action}")
    assert [it["payload"] for it in api.take("q")] == ["tick"]
    assert api.get("schedules/%2F") == [before | {"paused": True, "next_at": None}]
    api.do("DELETE", "schedules/%2F/yearly")
    assert json.loads(server.cli("--json", "schedule", "list")) == []


@pytest.mark.leveret_only
def test_a_dead_letter_with_more_targets_than_one_publish_may_have_is_kept(api, server):
    names = [f"q{number}" for number in range(40_001)]
    binding = {"source": "amq.fanout", "destination_type": "queue", "routing_key": ""}
    queues = [{"name": name, "durable": True} for name in names]
    bindings = [binding | {"destination": name} for name in names]
    api.do("POST", "definitions/%2F", {"queues": queues, "bindings": bindings})
    source = api.declare("source", x_message_ttl=1, x_dead_letter_exchange="amq.fanout")
    server.cli("publish", "source", "late", "--group", "acme")

    def ends():
        own = api.get(source)["leveret"]
        return own["dead"], own["discarded"]["expired"], own["discarded"]["dead_lettered"]

    until(lambda: any(ends()))
    assert ends() == (1, 0, 0)
