"""Queues, exchanges and bindings. All but those marked `leveret_only` pass on RabbitMQ 4.2.5."""

import pytest
from api import path, until

AWKWARD = ["a/b", "50%", "a b+c", "what?#", "日本語", '<img src=x onerror="alert(1)">']


def test_a_queue_is_created_once_and_must_be_declared_alike(api):
    queue, wanted = "queues/%2F/q", {"durable": True, "arguments": {"x-max-length": 50}}
    assert [api.status("PUT", queue, wanted) for _ in range(2)] == [201, 204]
    refusal = api.request("PUT", queue, {"durable": True})
    assert (refusal.status, refusal.json["error"]) == (400, "bad_request")
    assert refusal.reason.startswith("inequivalent arg 'x-max-length' for queue 'q' in vhost '/'")
    shown = api.get(queue)
    assert shown["arguments"] == {"x-max-length": 50, "x-queue-type": "classic"}
    facts = ["name", "vhost", "type", "durable", "auto_delete", "exclusive"]
    assert [shown[fact] for fact in facts] == ["q", "/", "classic", True, False, False]
    assert [api.status("DELETE", queue) for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("body", "durable"),
    [(b"", False), ({"durable": "true", "auto_delete": "false"}, True), ({"arguments": []}, False)],
)
def test_a_declaration_is_read_as_tools_write_it(api, body, durable):
    assert api.status("PUT", "queues/%2F/q", body) == 201
    assert api.get("queues/%2F/q")["durable"] is durable


@pytest.mark.parametrize(
    ("target", "body", "status"),
    [
        ("queues/%2F/q", b"{x", 400),
        ("queues/%2F/q", {"durable": 3}, 400),
        ("queues/%2F/q", {"arguments": {"x-max-length": "a"}}, 400),
        ("queues/%2F/amq.q", {}, 401),
        ("queues/nowhere/q", {}, 404),
        ("exchanges/%2F/x", {"type": "no"}, 400),
    ],
)
def test_a_bad_declaration_is_refused(api, target, body, status):
    response = api.request("PUT", target, body)
    assert response.status == status
    assert response.reason
    assert api.get("queues") == []


def test_a_queue_made_here_is_the_one_that_amqp_declares(api, connect):
    api.declare("q", x_queue_type="quorum", x_max_length=5)
    arguments = {"x-queue-type": "quorum", "x-max-length": 5}
    assert connect().channel().queue_declare("q", durable=True, arguments=arguments)
    assert api.get("queues/%2F/q")["type"] == "quorum"


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_name_survives_a_path(api, name):
    assert api.get(api.declare(name))["name"] == name
    pair = path("bindings", "/", "e", "amq.direct", "q", name)
    location = api.request("POST", pair, {"routing_key": name}).headers["location"]
    target = f"{pair}/{location.split('/')[-1]}"
    assert api.get(target)["routing_key"] == name
    assert [api.status("DELETE", target) for _ in range(2)] == [204, 404]


def test_a_queue_in_use_or_with_messages_can_be_kept(api, connect):
    queue = api.declare("q")
    api.publish("q")
    assert api.status("DELETE", f"{queue}?if-empty=true") == 400
    assert api.status("DELETE", f"{queue}/contents") == 204
    assert api.take("q") == []
    connect().channel().basic_consume("q", print)
    assert api.status("DELETE", f"{queue}?if-unused=true") == 400
    assert api.status("DELETE", f"{queue}?if-empty=true") == 204


def test_an_exchange_is_declared_shown_and_deleted(api):
    exchange = "exchanges/%2F/x"
    wanted = {"type": "topic", "durable": True, "arguments": {"alternate-exchange": "amq.fanout"}}
    assert [api.status("PUT", exchange, wanted) for _ in range(2)] == [201, 204]
    assert api.request("PUT", exchange, wanted | {"type": "direct"}).reason == (
        "inequivalent arg 'type' for exchange 'x' in vhost '/': "
        "received 'direct' but current is 'topic'"
    )
    assert api.get(exchange).items() >= (wanted | {"name": "x", "internal": False}).items()
    assert api.get("exchanges/%2F/amq.default")["name"] == ""
    assert {"", "amq.direct", "amq.topic", "x"} <= set(api.names("exchanges/%2F/"))
    assert [api.status("DELETE", exchange) for _ in range(2)] == [204, 404]
    assert api.status("DELETE", "exchanges/%2F/amq.topic") == 401


def test_bindings_are_listed_from_each_end(api):
    queue = api.declare("q")
    for key in "a.#", "", "a~b/c d%é_*":
        assert api.status("POST", "bindings/%2F/e/amq.topic/q/q", {"routing_key": key}) == 201
    api.do("POST", "bindings/%2F/e/amq.topic/e/amq.fanout", {"routing_key": "k"})

    def keys(target):
        return sorted(binding["properties_key"] for binding in api.get(target))

    assert keys("bindings/%2F/e/amq.topic/q/q") == ["a%7Eb%2Fc+d%25%C3%A9_%2A", "a.%23", "~"]
    assert keys(f"{queue}/bindings") == ["a%7Eb%2Fc+d%25%C3%A9_%2A", "a.%23", "q", "~"]
    assert keys("exchanges/%2F/amq.default/bindings/source") == ["q"]
    assert len(keys("exchanges/%2F/amq.topic/bindings/source")) == 4
    assert len(keys("bindings")) == len(keys("bindings/%2F")) == 5
    assert api.get("exchanges/%2F/amq.fanout/bindings/destination") == [
        {
            "vhost": "/",
            "source": "amq.topic",
            "destination": "amq.fanout",
            "destination_type": "exchange",
            "routing_key": "k",
            "arguments": {},
            "properties_key": "k",
        }
    ]


def test_bindings_that_differ_only_in_arguments_are_deleted_apart(api):
    api.declare("q")
    pair = "bindings/%2F/e/amq.headers/q/q"
    for number in 1, 2:
        api.do("POST", pair, {"arguments": {"x-match": "all", "a": number}})
    first = next(it for it in api.get(pair) if it["arguments"]["a"] == 1)
    api.do("DELETE", f"{pair}/{path(first['properties_key'])}")
    assert [api.publish("", exchange="amq.headers", headers={"a": a}) for a in (1, 2)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("pair", "status"), [("no/q/q", 404), ("amq.topic/q/no", 404), ("amq.default/q/q", 401)]
)
def test_a_binding_needs_both_ends(api, pair, status):
    api.declare("q")
    assert api.status("POST", f"bindings/%2F/e/{pair}", {}) == status


def test_a_list_is_searched_sorted_and_paged(api):
    for name, depth in {"Alpha": 1, "beta": 3, "gamma": 2, "a.z": 0}.items():
        api.declare(name)
        for _ in range(depth):
            api.publish(name)
    by_depth = "queues?sort=messages&sort_reverse=true"
    until(lambda: api.names(by_depth) == ["beta", "gamma", "Alpha", "a.z"])
    assert api.get(f"{by_depth}&page=2&page_size=3&columns=name,messages") == {
        "items": [{"name": "a.z", "messages": 0}],
        "page": 2,
        "page_size": 3,
        "page_count": 2,
        "item_count": 1,
        "filtered_count": 4,
        "total_count": 4,
    }

    def found(search):
        return [it["name"] for it in api.get(f"queues/%2F?page=1&sort=name&{search}")["items"]]

    assert found("name=ALP") == ["Alpha"]
    assert found("name=a.") == ["a.z"]
    assert found("name=%5E(b%7Cg)&use_regex=true") == ["beta", "gamma"]
    assert found("name=nothing") == []
    for bad in "page=0", "page=9", "page=1&page_size=501":
        assert api.status("GET", f"queues?{bad}") == 400


@pytest.mark.leveret_only
def test_a_page_can_be_sorted_by_a_setting(api):
    for name, most in {"a": 10, "b": 2, "d": 10}.items():
        api.declare(name, x_max_length=most)
    api.declare("c")
    by_limit = "queues?page=1&page_size=3&sort=arguments.x-max-length"
    assert [it["name"] for it in api.get(by_limit)["items"]] == list("cba")
    assert [it["name"] for it in api.get(f"{by_limit}&sort_reverse=true")["items"]] == list("adb")


@pytest.mark.leveret_only
def test_a_list_longer_than_one_step_has_each_item_once(api, connect):
    channel, names = connect().channel(), [f"q{number:03}" for number in range(512)]
    for name in names:
        channel.queue_declare(name)
        channel.queue_bind(name, "amq.direct")
    assert api.names("queues") == names
    bindings = api.get("exchanges/%2F/amq.direct/bindings/source")
    assert [binding["destination"] for binding in bindings] == names
    assert api.add_user("ann", "management", "^q(001|511)$").names("queues") == ["q001", "q511"]


@pytest.mark.leveret_only
def test_a_key_is_tried_on_the_routes_and_nothing_is_published(api):
    for name, key in {"all": "#", "eu": "eu.*", "us": "us.*"}.items():
        api.declare(name)
        api.do("POST", f"bindings/%2F/e/amq.topic/q/{name}", {"routing_key": key})
    reached = api.do("POST", "exchanges/%2F/amq.topic/route", {"routing_key": "eu.fr"})
    assert reached == {"queues": ["all", "eu"]}
    assert api.get("overview")["queue_totals"]["messages"] == 0


@pytest.mark.leveret_only
def test_every_setting_is_read_back_as_it_was_given(api, server):
    queue = "queues/%2F/q"
    api.do("PUT", queue, {"leveret": {"settings": {"max_length": 9}}})
    before = api.get(queue)
    assert (before["durable"], before["leveret"]["settings"]["overflow"]) == (
        True,
        "reject-publish",
    )
    flags = dict.fromkeys(["single_active_consumer", "paused", "deduplicate"], True)
    special = {
        "overflow": "drop-head",
        "dead_letter_exchange": "amq.fanout",
        "dead_letter_routing_key": "late",
        "rate": {"count": 5, "period": 1000},
    }
    wanted = {name: at + 100 for at, name in enumerate(before["leveret"]["settings"])}
    wanted |= flags | special
    api.do("PATCH", f"{queue}/settings", wanted)
    server.restart()
    assert api.get(queue)["leveret"]["settings"] == wanted
    api.do("PATCH", f"{queue}/settings", dict.fromkeys(wanted) | {"max_length": 9})
    assert api.get(queue)["leveret"]["settings"] == before["leveret"]["settings"]
    assert "no setting" in api.request("PATCH", f"{queue}/settings", {"max_lenght": 1}).reason
    again = api.request("PUT", queue, {"leveret": {"settings": {"max_length": 10}}})
    assert "different max_length" in again.reason
