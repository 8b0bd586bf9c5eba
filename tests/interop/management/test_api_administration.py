"""Virtual hosts, users, permissions, policies and definitions over HTTP."""

import contextlib
import json
from pathlib import Path

import pytest
from api import until
from pika.exceptions import NackError

FIXTURES = Path(__file__).parents[2] / "fixtures/definitions"
RIGHTS = {"configure": "^a", "write": "^b", "read": "^c"}
SHORT = {"pattern": "^orders", "definition": {"max-length": 5}}
SHA256_OF_SESAME = "WldPLsR4D0+DQRYONJ2p29rqk2cKQOfzwxhlFW730TvW0KkH"


def test_a_virtual_host_is_made_described_and_deleted(api):
    assert api.status("PUT", "vhosts/shop") == 201
    profile = {"description": "The shop", "tags": "a, b", "default_queue_type": "quorum"}
    assert api.status("PUT", "vhosts/shop", profile) == 204
    shop, profile = api.get("vhosts/shop"), profile | {"tags": ["a", "b"]}
    assert shop["metadata"] == profile and shop.items() >= profile.items()
    assert [it["user"] for it in api.get("vhosts/shop/permissions")] == ["guest"]
    api.do("PUT", "queues/shop/orders", {"durable": True})
    assert api.get("queues/shop/orders")["type"] == "quorum"
    assert sorted(api.names("vhosts")) == ["/", "shop"]
    assert [api.status("DELETE", "vhosts/shop") for _ in range(2)] == [204, 404]
    assert api.status("GET", "vhosts/shop") == api.status("GET", "vhosts/shop/permissions") == 404
    api.do("PUT", "vhosts/shop")
    assert api.get("vhosts/shop")["tags"] == []


def test_a_user_is_made_with_a_password_or_a_hash_and_deleted(api):
    ann = api.as_user("ann:sesame")
    assert api.status("PUT", "users/ann", {"password": "other", "tags": "management"}) == 201
    assert ann.status("GET", "whoami") == 401
    hashed = {"password_hash": SHA256_OF_SESAME, "tags": ["management", "policymaker"]}
    assert api.status("PUT", "users/ann", hashed) == 204
    assert ann.get("whoami")["tags"] == hashed["tags"]
    algorithm = {"hashing_algorithm": "rabbit_password_hashing_sha256"}
    assert api.get("users/ann") == hashed | algorithm | {"name": "ann", "limits": {}}
    assert api.names("users/without-permissions") == ["ann"]
    for wrong in {}, hashed | {"password": "too"}:
        assert api.status("PUT", "users/ann", wrong) == 400
    api.do("PUT", "users/ann", {"password_hash": "", "tags": "management"})
    assert ann.status("GET", "whoami") == 401
    assert [api.status("DELETE", "users/ann") for _ in range(2)] == [204, 404]
    api.add_user("bob", "")
    assert api.status("POST", "users/bulk-delete", {"users": ["bob", "nobody"]}) == 204
    assert api.names("users") == ["guest"]


@pytest.mark.leveret_only
def test_a_change_of_tags_keeps_the_password_and_an_administrator_always_remains(api):
    ann = api.add_user("ann", "management")
    api.add_user("bob", "administrator")
    assert api.status("PUT", "users/cy", {"pasword": "sesame", "tags": ""}) == 400
    api.do("PUT", "users/ann", {"tags": "administrator"})
    assert ann.status("POST", "users/bulk-delete", {"users": ["ann", "bob"]}) == 400
    assert ann.names("users") == ["ann", "bob", "guest"]


def test_a_permission_is_set_listed_and_deleted(api):
    api.add_user("ann", "", pattern=None)
    target, expected = "permissions/%2F/ann", RIGHTS | {"user": "ann", "vhost": "/"}
    assert [api.status("PUT", target, RIGHTS) for _ in range(2)] == [201, 204]
    assert [api.get(target)] == api.get("users/ann/permissions") == [expected]
    assert expected in api.get("permissions") and expected in api.get("vhosts/%2F/permissions")
    for wrong in {"read": ".*"}, RIGHTS | {"read": "("}:
        assert api.status("PUT", target, wrong) == 400
    for missing in "permissions/nowhere/ann", "permissions/%2F/nobody":
        assert api.status("PUT", missing, RIGHTS) == 400
    assert [api.status(method, target) for method in ("DELETE", "DELETE", "GET")] == [204, 404, 404]
    assert api.get("topic-permissions") == []


@pytest.mark.parametrize("kind", ["policies", "operator-policies"])
def test_a_policy_is_set_listed_and_deleted(api, kind):
    target = f"{kind}/%2F/short"
    assert [api.status("PUT", target, SHORT) for _ in range(2)] == [201, 204]
    expected = SHORT | {"vhost": "/", "name": "short", "apply-to": "all", "priority": 0}
    assert [api.get(target)] == api.get(kind) == api.get(f"{kind}/%2F") == [expected]
    for wrong in {}, {"max-length": "5"}, {"colour": "red"}:
        assert api.status("PUT", target, SHORT | {"definition": wrong}) == 400
    assert api.status("PUT", target, SHORT | {"apply-to": "things"}) == 400
    assert api.status("PUT", f"{kind}/nowhere/short", SHORT) == 404
    assert [api.status(method, target) for method in ("DELETE", "DELETE", "GET")] == [204, 404, 404]


def test_a_queue_shows_its_policies_and_their_merged_definition(api):
    queue = api.declare("orders")
    keys = {"max-length": 5, "message-ttl": 9000, "overflow": "drop-head"}
    limits = {"max-length": 7, "message-ttl": 8000, "overflow": "reject-publish"}
    api.do("PUT", "policies/%2F/own", {"pattern": "", "definition": keys})
    api.do("PUT", "operator-policies/%2F/cap", {"pattern": "", "definition": limits})
    until(lambda: api.get(queue).get("operator_policy") == "cap")
    assert api.get(queue)["policy"] == api.get("exchanges/%2F/amq.topic")["policy"] == "own"
    assert api.get(queue)["effective_policy_definition"] == limits | {"max-length": 5}


@pytest.mark.leveret_only
def test_an_exchange_shows_the_alternate_that_its_policy_gives(api):
    api.do("PUT", "policies/%2F/p", {"pattern": "", "definition": {"alternate-exchange": "lost"}})
    exchange = api.get("exchanges/%2F/amq.topic")
    assert (exchange["arguments"], exchange["leveret"]["alternate"]) == ({}, "lost")


@pytest.mark.parametrize(
    ("arguments", "definition", "kept"),
    [
        ({"x_max_length": 1}, {"max-length": 2}, "c"),
        ({"x_max_length": 9}, {"max-length": 2}, "bc"),
        ({"x_max_length": 1, "x_overflow": "drop-head"}, {"overflow": "reject-publish"}, "c"),
        ({"x_max_length": 1}, {"overflow": "reject-publish"}, "a"),
        ({}, {"max-length": 1, "delivery-limit": 1}, "abc"),
        ({"x_queue_type": "quorum"}, {"max-length": 1, "queue-mode": "lazy"}, "abc"),
    ],
)
def test_a_policy_and_arguments_combine_as_in_rabbitmq(api, connect, arguments, definition, kept):
    api.do("PUT", "policies/%2F/p", {"pattern": "", "definition": definition})
    api.declare("orders", **arguments)
    channel = connect().channel()
    channel.confirm_delivery()
    for body in "abc":
        with contextlib.suppress(NackError):
            channel.basic_publish("", "orders", body)
    assert "".join(message["payload"] for message in api.take("orders")) == kept


def test_each_tag_reaches_only_its_own_part(api):
    api.do("PUT", "vhosts/other")
    api.do("PUT", "policies/other/secret", SHORT)
    maker, viewer = api.add_user("ann", "policymaker"), api.add_user("bob", "management")
    assert maker.status("PUT", "policies/%2F/short", SHORT) == 201
    assert viewer.names("policies") == ["short"] and viewer.names("vhosts") == ["/"]
    assert viewer.status("PUT", "policies/%2F/short", SHORT) == 401
    for method, target, body in [
        ("PUT", "policies/other/short", SHORT),
        ("PUT", "operator-policies/%2F/short", SHORT),
        ("PUT", "users/ann", {"tags": "administrator"}),
        ("PUT", "permissions/other/ann", RIGHTS),
        ("PUT", "vhosts/new", None),
        ("DELETE", "vhosts/other", None),
        ("DELETE", "users/bob", None),
        ("POST", "users/bulk-delete", {"users": ["bob"]}),
        ("POST", "definitions", {}),
    ]:
        assert maker.status(method, target, body) == 401, target
    for target in "users", "users/bob", "permissions", "definitions", "definitions/%2F":
        assert maker.status("GET", target) == 401, target
    for target in "policies/other", "policies/other/secret", "vhosts/other":
        assert maker.status("GET", target) == 401, target


def test_definitions_go_in_and_come_out_whole_or_by_virtual_host(api):
    whole = (FIXTURES / "rabbitmq-4.2-server.json").read_bytes()
    assert api.status("POST", "definitions", whole) == 204
    exported, given = api.get("definitions"), json.loads(whole)
    for section in "users", "permissions", "policies", "parameters", "exchanges", "bindings":
        assert all(entry in exported[section] for entry in given[section]), section
    shop = api.get("definitions/shop")
    assert api.status("POST", "definitions/copy", shop) == 404
    api.do("PUT", "vhosts/copy")
    assert api.status("POST", "definitions/copy", shop) == 204
    assert sorted(api.names("queues/copy")) == ["dead", "lost", "orders", "orders.eu", "résumés"]


@pytest.mark.leveret_only
def test_the_console_is_told_what_was_ignored_and_why_an_import_was_refused(api):
    def post(name):
        return api.request("POST", "definitions", (FIXTURES / name).read_bytes(), **console)

    console = {"x_leveret_console": "1"}
    lazy = SHORT | {"definition": {"queue-mode": "lazy"}}
    assert "queue-mode" in api.request("PUT", "policies/%2F/p", lazy, **console).json["notes"][0]
    refused = post("rabbitmq-4.2-plugins.json")
    assert refused.status == 400 and '\nthe shovel "archive"' in refused.reason
    summary = post("rabbitmq-3-shape.json").json
    assert summary["created"]["users"] == 2 and "amq.gen-Jz" in summary["notes"][0]
