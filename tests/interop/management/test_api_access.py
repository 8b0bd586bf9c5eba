"""Who may log in, what each user is shown, and how other sites are kept out."""

import pytest
from api import path, until

CONSOLE = {"x_leveret_console": "1"}


def test_a_login_and_a_tag_are_needed(api):
    anonymous = api.as_user(None).request("GET", "whoami")
    assert (anonymous.status, anonymous.headers["www-authenticate"][:5]) == (401, "Basic")
    assert api.as_user("guest:wrong").status("GET", "whoami") == 401
    assert api.add_user("worker", "").status("GET", "overview") == 401
    whoami = api.add_user("ann", "management").get("whoami")
    assert (whoami["name"], whoami["tags"]) == ("ann", ["management"])


def test_a_user_stays_within_its_virtual_hosts_and_its_rights(api):
    queue = api.declare("q")
    api.publish("q")
    outsider, ann = (
        api.add_user("bob", "management", None),
        api.add_user("ann", "management", "^ann"),
    )
    assert outsider.get("queues") == []
    assert [outsider.status("GET", it) for it in ("queues/%2F", queue, "nodes")] == [401] * 3
    get = {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}
    message = {"routing_key": "q", "payload": "", "payload_encoding": "string", "properties": {}}
    for method, target, body in [
        ("PUT", "queues/%2F/other", {}),
        ("DELETE", queue, None),
        ("DELETE", f"{queue}/contents", None),
        ("POST", f"{queue}/get", get),
        ("POST", "bindings/%2F/e/amq.topic/q/q", {}),
        ("PUT", "exchanges/%2F/x", {"type": "topic"}),
    ]:
        assert ann.status(method, target, body) == 401, target
    assert ann.status("POST", "exchanges/%2F/amq.default/publish", message) in (400, 401)
    assert len(api.take("q")) == 1


@pytest.mark.leveret_only
def test_a_user_is_shown_only_the_names_that_its_patterns_cover(api, connect):
    ann = api.add_user("ann", "management", "^(ann|amq.topic)")
    for name in "ann-1", "secret":
        api.declare(name)
        api.do("POST", f"bindings/%2F/e/amq.topic/q/{name}", {"routing_key": "#"})
        connect().channel().basic_consume(name, print)
    api.publish("k", exchange="amq.topic")
    assert ann.names("queues") == ["ann-1"]
    for target in "queues", "exchanges", "bindings", "consumers", "overview", "connections":
        assert "secret" not in ann.request("GET", target).text
    assert ann.do("POST", "exchanges/%2F/amq.topic/route", {"routing_key": "k"})["queues"] == [
        "ann-1"
    ]
    for name in "secret", "missing":
        for part in "", "/jobs", "/bindings":
            assert ann.status("GET", f"queues/%2F/{name}{part}") == 401
    overview = ann.get("overview?lengths_age=60")
    assert (overview["queue_totals"]["messages"], overview["message_stats"]["publish"]) == (1, 1)
    assert overview["leveret"]["server"] is None
    assert ann.status("GET", "/metrics") == 401


@pytest.mark.leveret_only
def test_a_monitor_sees_every_count_but_no_message(api):
    api.declare("q")
    api.publish("q")
    monitor = api.add_user("prometheus", "monitoring", None)
    assert monitor.get("queues/%2F/q")["messages"] == 1
    assert 'queue="q"' in monitor.request("GET", "/metrics").text
    assert monitor.status("GET", "queues/%2F/q/jobs") == 401
    assert monitor.status("DELETE", "queues/%2F/q") == 401


def test_others_connections_are_for_monitors_to_see_and_administrators_to_close(api, connect):
    ann, monitor = api.add_user("ann", "management"), api.add_user("max", "monitoring")
    connect(), connect("ann:sesame")
    until(lambda: len(monitor.get("connections")) == 2)
    names = {it["user"]: path("connections", it["name"]) for it in monitor.get("connections")}
    assert [it["user"] for it in ann.get("connections")] == ["ann"]
    assert ann.status("DELETE", names["guest"]) in (401, 404)
    assert monitor.status("DELETE", names["guest"]) == 401
    assert ann.status("DELETE", names["ann"]) == 204
    until(lambda: [it["user"] for it in api.get("connections")] == ["guest"])


def log_in(api, user, password):
    credentials = {"username": user, "password": password}
    response = api.as_user(None).request("POST", "session", credentials, **CONSOLE)
    assert response.status == 204
    assert "HttpOnly; SameSite=Strict" in response.headers["set-cookie"]
    return CONSOLE | {"cookie": response.headers["set-cookie"].split(";")[0]}


@pytest.mark.leveret_only
def test_a_session_counts_only_beside_the_consoles_header_and_until_its_logout(api):
    browser, session = api.as_user(None), log_in(api, "guest", "guest")
    assert browser.status("GET", "whoami", **session) == 200
    assert browser.status("GET", "whoami", cookie=session["cookie"]) == 401
    assert browser.status("DELETE", "session", **session) == 204
    after = browser.request("GET", "whoami", **session)
    assert (after.status, after.headers["www-authenticate"]) == (401, None)


@pytest.mark.leveret_only
@pytest.mark.parametrize(
    ("method", "change", "status"),
    [
        ("PUT", {"password": "another", "tags": "management"}, 401),
        ("PUT", {"tags": ""}, 403),
        ("DELETE", None, 401),
    ],
)
def test_a_session_ends_with_its_password_its_tag_or_its_user(api, method, change, status):
    api.add_user("ann", "management")
    session = log_in(api, "ann", "sesame")
    api.do(method, "users/ann", change)
    assert api.as_user(None).status("GET", "queues", **session) == status


@pytest.mark.leveret_only
@pytest.mark.parametrize(
    "headers",
    [
        {"sec_fetch_site": "cross-site"},
        {"sec_fetch_site": "same-site"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
)
def test_another_sites_page_changes_nothing_even_with_a_password(api, headers):
    refusal = api.request("PUT", "queues/%2F/q", {}, **headers)
    assert (refusal.status, "another site" in refusal.reason) == (403, True)
    assert api.get("queues") == []
    assert api.status("PUT", "queues/%2F/q", {}, origin=f"http://{api.address}") == 201


@pytest.mark.leveret_only
def test_a_loopback_listener_answers_only_to_its_own_names(api, server):
    ann = api.add_user("ann", "administrator")
    for target in "/", "/healthz", "/metrics", "whoami":
        refusal = ann.request("GET", target, host="rebound.example:15672")
        assert (refusal.status, "--http-host" in refusal.reason) == (403, True)
    for host in "localhost:15672", "[::1]:15672", "LOCALHOST":
        assert api.status("GET", "whoami", host=host) == 200
    server.flags = ["--http-host", "queues.example"]
    server.restart()
    assert ann.status("GET", "whoami", host="queues.example") == 200
    assert ann.status("GET", "whoami", host="rebound.example") == 403
    assert api.status("GET", "whoami", host="queues.example") == 401


@pytest.mark.leveret_only
def test_guest_does_not_work_through_a_proxy(api):
    proxied, stranger = {"x_forwarded_for": "203.0.113.7"}, api.as_user(None)
    assert api.status("GET", "whoami", **proxied) == 401
    assert stranger.status("GET", "/metrics", **proxied) == 401
    guest = {"username": "guest", "password": "guest"}
    assert stranger.status("POST", "session", guest, **proxied) == 401
