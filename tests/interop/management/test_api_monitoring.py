"""The overview, connections, health checks, probes and metrics."""

import re

import leveret
import pika
import pytest
from api import path, until


@pytest.fixture
def busy(api, connect):
    """A connection that has published three, acked one and holds one."""
    api.declare("q")
    connection = connect(connection_name="<i>me</i>")
    channel, got = connection.channel(), []
    channel.confirm_delivery()
    channel.basic_qos(prefetch_count=1)
    for body in b"abc":
        channel.basic_publish("", "q", bytes([body]))
    channel.basic_consume("q", lambda _, method, *__: got.append(method), consumer_tag="t")
    until(lambda: connection.process_data_events() or got)
    channel.basic_ack(got[0].delivery_tag)
    until(lambda: connection.process_data_events() or len(got) == 2)
    return connection


def picked(whole, names):
    return [whole.get(name) for name in names.split()]


def test_a_queue_counts_its_depths_and_its_traffic(api, busy):
    def counts():
        queue = api.get("queues/%2F/q")
        return picked(queue, "messages messages_ready messages_unacknowledged consumers") + picked(
            queue.get("message_stats", {}), "publish deliver_get ack"
        )

    until(lambda: counts() == [2, 1, 1, 1, 3, 2, 1])
    totals = "messages messages_ready messages_unacknowledged"
    until(lambda: picked(api.get("overview")["queue_totals"], totals) == [2, 1, 1])
    objects = "connections channels consumers queues"
    until(lambda: picked(api.get("overview")["object_totals"], objects) == [1, 1, 1, 1])


@pytest.mark.leveret_only
def test_the_totals_follow_a_purge_and_a_deletion(api):
    for name, depth in {"kept": 1, "purged": 2, "deleted": 4}.items():
        api.declare(name)
        for _ in range(depth):
            api.publish(name)
    for target, left in ("purged/contents", 5), ("deleted", 1):
        api.do("DELETE", f"queues/%2F/{target}")
        assert api.get("overview")["queue_totals"]["messages"] == left


@pytest.mark.parametrize("target", ["queues/%2F/q", "overview"])
def test_samples_come_newest_first(api, busy, target):
    def samples():
        whole = api.get(f"{target}?lengths_age=60&lengths_incr=5&msg_rates_age=60&msg_rates_incr=5")
        return whole.get("queue_totals", whole).get("messages_details", {}).get("samples")

    times = [sample["timestamp"] for sample in until(samples)]
    assert times == [times[0] - 5000 * step for step in range(len(times))]


@pytest.mark.leveret_only
def test_a_rate_rises_with_traffic_and_the_past_keeps_its_depths(api, busy):
    target = "queues/%2F/q?lengths_age=60&msg_rates_age=60"
    assert 0 < api.get(target)["message_stats"]["publish_details"]["rate"] <= 3
    until(lambda: api.get(target)["messages_details"]["samples"][0]["sample"] == 2)
    api.do("DELETE", "queues/%2F/q/contents")
    queue = api.get(target)
    depths = [sample["sample"] for sample in queue["messages_details"]["samples"]]
    assert (queue["messages"], max(depths), depths[-1]) == (1, 2, 0)


def test_a_connection_is_listed_with_its_channel_and_consumer(api, busy):
    [connection] = until(lambda: [it for it in api.get("connections") if it.get("channels")])
    facts = "user vhost protocol state ssl channels peer_host user_provided_name"
    expected = ["guest", "/", "AMQP 0-9-1", "running", False, 1, "127.0.0.1", "<i>me</i>"]
    assert picked(connection, facts) == expected
    name = connection["name"]
    assert name == f"127.0.0.1:{connection['peer_port']} -> 127.0.0.1:{connection['port']}"
    assert api.names("vhosts/%2F/connections") == api.names("connections/username/guest") == [name]

    facts = "number confirm transactional prefetch_count consumer_count messages_unacknowledged"
    channel = path("channels", f"{name} (1)")
    until(lambda: api.names(path("connections", name, "channels")) == [f"{name} (1)"])
    until(lambda: picked(api.get(channel), facts) == [1, True, False, 1, 1, 1])
    assert api.get(channel)["messages_unconfirmed"] == 0

    [consumer] = until(lambda: api.get("consumers/%2F"))
    assert consumer["consumer_timeout"] >= 0  # rabbitmqadmin insists on it.
    facts = "consumer_tag ack_required active exclusive prefetch_count queue"
    assert picked(consumer, facts) == ["t", True, True, False, 1, {"name": "q", "vhost": "/"}]
    assert picked(consumer["channel_details"], "connection_name number") == [name, 1]


def test_closing_a_connection_tells_it_why_and_gives_back_what_it_held(api, busy):
    [name] = until(lambda: api.names("connections"))
    assert api.status("DELETE", path("connections", name), x_reason="enough") == 204
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="FORCED - enough"):
        until(busy.process_data_events)
    until(lambda: api.get("connections") == [])
    got = until(lambda: len(some := api.take("q", "ack_requeue_true")) == 2 and some)
    assert [it["payload"] for it in got] == ["b", "c"]


@pytest.mark.leveret_only
def test_a_grpc_connection_is_listed_and_closed_too(api, server):
    api.declare("q")
    with leveret.Client(server.url) as client:
        client.start_worker("q", print)
        [consumer] = until(lambda: api.get("consumers"))
        name = consumer["channel_details"]["connection_name"]
        connection = api.get(path("connections", name))
        assert picked(connection, "protocol user") == ["gRPC", "guest"]
        assert "grpc" in connection["client_properties"]["product"]
        api.do("DELETE", path("connections", name))
        until(lambda: name not in api.names("connections"))


@pytest.mark.parametrize(
    "check",
    ["alarms", "local-alarms", "virtual-hosts", "protocol-listener/amqp", "is-in-service"],
)
def test_a_healthy_server_passes_each_check(api, check):
    assert api.get(f"health/checks/{check}")["status"] == "ok"


def test_a_listener_that_is_not_there_fails_its_check(api):
    port = next(it["port"] for it in api.get("overview")["listeners"] if it["protocol"] == "amqp")
    assert api.get(f"health/checks/port-listener/{port}") == {"status": "ok", "port": port}
    for check, missing in {"port-listener/1": 1, "protocol-listener/mqtt": ["mqtt"]}.items():
        failed = api.request("GET", f"health/checks/{check}")
        assert failed.status == 503
        assert picked(failed.json, "status reason missing") == [
            "failed",
            "No active listener",
            missing,
        ]


def metrics(api):
    lines = api.request("GET", "/metrics").text.splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("leveret_"): float(value) for name, value in samples}


@pytest.mark.leveret_only
def test_an_alarm_shows_in_the_check_the_overview_and_the_metrics(api, server, request):
    assert metrics(api)['alarm{name="held"}'] == 0
    server.flags = ["--max-held", "1"]
    server.restart()
    request.getfixturevalue("busy")
    failed = api.request("GET", "health/checks/alarms")
    assert (failed.status, failed.json["alarms"][0]["resource"]) == (503, "held")
    assert [alarm["name"] for alarm in api.get("overview")["leveret"]["alarms"]] == ["held"]
    assert metrics(api)['alarm{name="held"}'] == 1
    assert api.as_user(None).status("GET", "/readyz") == 200


@pytest.mark.leveret_only
def test_the_metrics_count_what_happened(api, busy):
    api.publish("nowhere", exchange="amq.direct")
    api.declare('a"b\\', x_max_length=0)
    api.publish('a"b\\')
    found, queue = metrics(api.as_user(None)), 'vhost="/",queue="q"'
    expected = {
        f'queue_jobs{{{queue},state="waiting"}}': 1,
        f'queue_jobs{{{queue},state="running"}}': 1,
        f"queue_published_total{{{queue}}}": 3,
        f"queue_delivered_total{{{queue}}}": 2,
        f"queue_acked_total{{{queue}}}": 1,
        f"queue_consumers{{{queue}}}": 1,
        r'queue_discarded_total{vhost="/",queue="a\"b\\",reason="overflowed"}': 1,
        'exchange_unroutable_total{vhost="/",exchange="amq.direct"}': 1,
        "wait_seconds_count": 2,
        "run_seconds_count": 1,
        "connections": 1,
        "channels": 1,
    }
    assert {name: found.get(name) for name in expected} == expected
    for positive in "sync_seconds_sum", "disk_used_bytes", "disk_room_bytes", "memory_bytes":
        assert found[positive] > 0


@pytest.mark.leveret_only
def test_the_oldest_jobs_age_outlasts_a_restart_and_follows_the_head(api, server):
    name = 'queue_oldest_age_seconds{vhost="/",queue="q"}'
    api.declare("q")
    assert metrics(api)[name] == 0
    api.publish("q")
    until(lambda: metrics(api).get(name, 0) > 0.5)
    server.restart()
    api.publish("q")
    assert until(lambda: metrics(api).get(name)) > 0.5
    api.take("q", count=1)
    [job] = api.get("queues/%2F/q/jobs")["jobs"]
    queue = api.get("queues/%2F/q?lengths_age=5")
    tick = queue["messages_details"]["samples"][0]["timestamp"]
    assert 0 <= job["message"]["published_at"] + queue["leveret"]["oldest_age"] - tick + 2 < 5004
    api.take("q")
    assert (metrics(api)[name], api.get("queues/%2F/q")["leveret"]["oldest_age"]) == (0, None)


@pytest.mark.leveret_only
def test_the_probes_and_the_console_need_no_login(api):
    stranger = api.as_user(None)
    assert [stranger.request("GET", probe).text for probe in ("/healthz", "/readyz")] == [
        "ok\n"
    ] * 2
    page = stranger.request("GET", "/")
    assert re.search(
        "default-src 'none'.*frame-ancestors 'none'", page.headers["content-security-policy"]
    )
