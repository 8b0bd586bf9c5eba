"""Policies, set on the command line and seen by an AMQP client. The precedence is RabbitMQ's."""

import json
import subprocess

import pytest
from channel import QUORUM, x
from wire import until

pytestmark = pytest.mark.leveret_only


def policy(server, *arguments):
    return json.loads(server.cli("--json", "policy", "set", *arguments))


def shown(server, queue):
    return json.loads(server.cli("--json", "queue", "show", queue))


def setting(server, queue, name):
    return shown(server, queue)["settings"].get(name)


def refusal(server, *arguments, user=""):
    url = server.url.replace("//", f"//{user}:sesame@") if user else server.url
    command = [server.binary, "--url", url, *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    return run.stderr


def test_a_limit_trims_a_queue_at_once_and_goes_with_its_policy(server, ch):
    ch.declare("orders")
    ch.declare("other")
    for queue in "orders", "other":
        ch.put(queue, "abcde")
    policy(server, "short", "^ord", "max-length=2")
    ch.put("orders", "f")
    assert (ch.drain("orders"), ch.drain("other")) == ("ef", "abcde")
    server.cli("policy", "delete", "short")
    ch.put("orders", "abcde")
    assert ch.drain("orders") == "abcde"


def test_messages_that_already_wait_expire_to_the_policys_exchange(server, ch):
    ch.declare("orders")
    grave = ch.subscriber("amq.fanout")
    ch.put("orders", "ab")
    policy(server, "stale", "^orders$", "message-ttl=1ms", "dead-letter-exchange=amq.fanout")
    assert ch.drain(grave, at_least=2) == "ab"


def test_an_unused_queue_expires_by_a_policy(server, ch):
    ch.declare("idle")
    policy(server, "tidy", "", "expires=10ms")
    until(lambda: server.cli("--json", "queue", "list").strip() == "[]")


def test_a_policy_pauses_a_queue_until_it_is_deleted(server, ch):
    ch.declare("orders")
    server.cli("queue", "resume", "orders")
    policy(server, "hold", "", "paused=true")
    ch.consume("orders")
    ch.put("orders", "a")
    with pytest.raises(subprocess.CalledProcessError, match="status 4"):
        server.cli("queue", "resume", "orders")
    assert ch.ready("orders") == 1
    server.cli("policy", "delete", "hold")
    assert ch.delivery().body == "a"


def test_an_update_says_where_a_policy_stays_in_effect(server, ch, capfd):
    ch.declare("orders")
    policy(server, "short", "", "max-length=5")
    server.cli("queue", "update", "orders", "--max-length", "9", "--lease", "1m")
    warnings = [line for line in capfd.readouterr().err.splitlines() if line.startswith("warning")]
    assert warnings == ["warning: the new max_length is kept, but a policy's is in effect"]


@pytest.mark.parametrize(("is_policy_first", "kept"), [(True, "cd"), (False, "ab")])
def test_a_limit_of_its_own_keeps_the_overflow_in_effect(server, ch, is_policy_first, kept):
    ch.declare("orders")
    policy(server, "short", "" if is_policy_first else "^other", "max-length=5")
    server.cli("queue", "update", "orders", "--max-length", "2")
    policy(server, "short", "", "max-length=5")
    assert [ch.offer("", "orders", body) for body in "abcd"][2:] == [is_policy_first] * 2
    assert ch.drain("orders") == kept


def test_the_lower_limit_wins_and_otherwise_the_queues_own_argument(server, ch):
    own = x(max_length=3, max_length_bytes=900, dead_letter_exchange="own")
    ch.declare("orders", own)
    keys = "max-length=5 max-length-bytes=100 dead-letter-exchange=other dead-letter-routing-key=k"
    policy(server, "all", "", *keys.split())
    names = "max_length", "max_bytes", "dead_letter_exchange", "dead_letter_routing_key"
    assert [setting(server, "orders", name) for name in names] == [3, 100, "own", "k"]
    ch.declare("orders", own)
    server.cli("queue", "update", "orders", "--max-length", "4")
    server.cli("policy", "delete", "all")
    assert [setting(server, "orders", name) for name in names] == [4, 900, "own", None]


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        (x(max_length=1), "a"),
        (x(max_length=1, overflow="drop-head"), "b"),
        (x(max_length=1, overflow="drop-head") | QUORUM, "a"),
    ],
)
def test_a_policys_overflow_gives_way_only_to_a_classic_queues_own(server, ch, arguments, kept):
    policy(server, "refuse", "", "overflow=reject-publish")
    queue = ch.queue(arguments)
    ch.put(queue, "a")
    assert ch.offer("", queue, "b") == (kept == "b")
    assert ch.drain(queue) == kept


def test_a_limit_refuses_and_drops_nothing_on_a_queue_that_grpc_made(server, ch):
    server.cli("queue", "declare", "native")
    policy(server, "short", "", "max-length=1")
    assert [ch.offer("", "native", body) for body in "ab"] == [True, False]


def test_a_delivery_limit_replaces_the_default_and_is_for_quorum_queues_alone(server, ch):
    own = [{}, x(delivery_limit=2), x(delivery_limit=-1)]
    queues = [ch.queue(QUORUM | arguments) for arguments in own]
    classic = ch.queue()
    policy(server, "rest", "", "max-length=7")
    notes = policy(server, "tries", "", "delivery-limit=50", "--priority", "1")["notes"]
    assert notes == ["as in RabbitMQ, a policy with delivery-limit passes over classic queues"]
    assert [setting(server, queue, "max_attempts") for queue in queues] == [51, 3, 51]
    assert shown(server, classic)["policy"] == "rest"


def test_only_the_highest_policy_that_fits_applies_with_one_operator_policy(server, ch):
    ch.declare("orders")
    policy(server, "low", "", "max-length=9", "max-running=4", "--priority", "-1")
    policy(server, "high", "rde", "max-length=5", "rate=10/s")
    for kind in "exchanges", "quorum_queues":
        policy(server, kind, "", "max-length=1", "--priority", "9", "--apply-to", kind)
    policy(server, "high", "", "max-length=7", "rate=60/min", "--operator")
    queue = shown(server, "orders")
    assert (queue["policy"], queue["operator_policy"]) == ("high", "high")
    assert (queue["settings"]["max_length"], queue["settings"].get("max_running")) == (5, None)
    assert queue["settings"]["rate"]["count"] == 60
    policy(server, "high", "^elsewhere", "max-length=5")
    assert [setting(server, "orders", name) for name in ("max_length", "max_running")] == [7, 4]


def test_an_exchange_without_an_alternate_of_its_own_takes_its_policys(server, ch):
    lost, own = ch.exchange("fanout", name="lost"), ch.exchange("fanout", name="own")
    lost_queue, own_queue = ch.subscriber(lost), ch.subscriber(own)
    ch.exchange("direct", name="x-before")
    ch.exchange("direct", {"alternate-exchange": own}, name="x-with")
    policy(server, "catch", "^x-", "alternate-exchange=lost")
    ch.exchange("direct", name="x-after")
    ch.exchange("direct", name="x-before")
    for name, body in ("x-before", "a"), ("x-with", "b"), ("x-after", "c"):
        ch.publish(name, "nowhere", body)
    server.cli("policy", "delete", "catch")
    ch.publish("x-before", "nowhere", "d")
    assert (ch.drain(lost_queue), ch.drain(own_queue)) == ("ac", "b")


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_policies_and_what_they_did_outlast_a_restart(server, broker, end):
    ch = broker.channel()
    ch.declare("orders")
    policy(server, "gone", "", "max-length=1", "--priority", "5")
    policy(server, "urgent", "", "max-priority=5", "max-length=3")
    server.cli("policy", "delete", "gone")
    ch.put("orders", "ab")
    ch.put("orders", "c", priority=3)
    getattr(server, end)()
    server.start()
    ch = broker.channel()
    assert ch.drain("orders") == "cab"
    ch.put("orders", "abcd")
    assert ch.drain("orders") == "bcd"


def test_keys_are_refused_or_named_as_ignored(server):
    for definition, cause in [
        ("max-lenght=1", 'no policy key "max-lenght"; did you mean "max-length"?'),
        ("max-length=-1", "max-length must be a whole number"),
        ("overflow=spill", "overflow must be drop-head,"),
        ("message-ttl=60000", "write a duration as"),
        ('{"expires": 0}', "expires must be more than zero"),
        ('{"max-bytes": 1, "max-length-bytes": 2}', "another key has set"),
        ("{}", "at least one key"),
        ("federation-upstream-set=all", "federation-upstream-set cannot be honoured"),
    ]:
        assert cause in refusal(server, "policy", "set", "p", "", definition)
    assert "regular expression" in refusal(server, "policy", "set", "p", "(", "paused=true")
    assert "only limits" in refusal(server, "policy", "set", "p", "", "lease=1s", "--operator")
    assert server.cli("--json", "policy", "list").strip() == "[]"
    notes = policy(server, "ha", "", '{"ha-mode": "all", "queue-mode": "lazy"}')["notes"]
    assert "ignored" in notes[0] and notes[0].endswith("ha-mode, queue-mode")


def test_a_policymaker_sets_ordinary_policies_in_its_own_virtual_hosts(server):
    server.cli("user", "add", "ann", "--password-stdin", "--tag", "policymaker", input="sesame")
    server.cli("user", "add", "bob", "--password-stdin", input="sesame")
    server.cli("permission", "set", "bob", "--all")
    setting = "policy", "set", "p", "", "max-length=1"
    assert "policymaker" in refusal(server, *setting, user="bob")
    assert "no permission" in refusal(server, *setting, user="ann")
    assert "no permission" in refusal(server, "policy", "list", user="ann")
    server.cli("permission", "set", "ann", "--read", "^a")
    assert "administrator" in refusal(server, *setting, "--operator", user="ann")
    server.cli("--url", server.url.replace("//", "//ann:sesame@"), *setting)
    assert "policymaker" in refusal(server, "policy", "delete", "p", user="bob")


def test_a_virtual_host_takes_its_policies_with_it(server):
    shop = "--url", server.url + "/shop"
    server.cli("vhost", "declare", "shop")
    server.cli(*shop, "policy", "set", "p", "", "max-length=1")
    server.cli("vhost", "delete", "shop")
    server.cli("vhost", "declare", "shop")
    assert server.cli(*shop, "--json", "policy", "list").strip() == "[]"


def test_no_job_or_consumer_lifts_an_operator_policys_limits(server, ch):
    ch.declare("orders")
    policy(server, "cap", "", "max-attempts=1", "time-limit=20ms", "--operator")
    server.cli("publish", "orders", "a", "--max-attempts", "9", "--time-limit", "1h")
    ch.put("orders", "b")
    ch.consume("orders", x(consumer_timeout=3_600_000))
    until(lambda: shown(server, "orders")["dead"] == 2)
