import subprocess
from urllib.parse import quote

import pytest

import leveret

USER, PASSWORD, VHOST = "ann@work", "sëcret/:@ +%1", "/café shop"
MESSAGE = {"queue": "jobs", "body": "hi"}


def url(server, login):
    return f"http://{login}@{server.grpc}/{quote(VHOST, safe='')}"


@pytest.fixture
def ann(server):
    server.cli("vhost", "declare", VHOST)
    server.cli("user", "add", USER, "--password-stdin", input=PASSWORD)
    rights = ["--configure", "^jobs$", "--write", "^amq.default$", "--read", "^jobs$"]
    server.cli("permission", "set", USER, "--vhost", VHOST, *rights)


def works_a_job(agent):
    agent.do("declare_queue", queue="jobs")
    agent.begin("work", queue="jobs")
    job = agent.enqueue("echo inside", keep_outcome=True)
    return agent.do("wait", **job, timeout_ms=60_000) == "inside"


def test_a_url_carries_the_login_and_the_virtual_host(start, server, ann, onlooker):
    agent = start(LEVERET_URL=url(server, f"{quote(USER)}:{quote(PASSWORD, safe='')}"))
    assert works_a_job(agent)
    assert onlooker.queue().consumers == 0
    with leveret.Client(url(server, "guest:guest")) as guest:
        guest.declare_queue("private")

    denied = agent.refusal("declare_queue", queue="private")
    assert (denied["kind"], denied["reason"]) == ("denied", "ACCESS_DENIED")
    foreign = {"exchange": "amq.topic", "routing_key": "a", "body": "hi"}
    refused, stored = agent.do("publish", messages=[foreign, MESSAGE])
    assert refused["error"]["kind"] == "denied" and stored["ok"]


def test_a_wrong_password_fails_every_kind_of_call_and_is_not_shown(start, server, ann):
    agent = start(LEVERET_URL=url(server, f"{quote(USER)}:hunter2"))
    errors = [agent.refusal("declare_queue", queue="jobs"), agent.refusal("work", queue="jobs")]
    errors += [outcome["error"] for outcome in agent.do("publish", messages=[MESSAGE] * 2)]
    assert {(it["kind"], it["reason"]) for it in errors} == {("unauthenticated", "LOGIN_REFUSED")}
    assert "hunter2" not in str(errors)


def certificate(folder, name, *signing):
    pem, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command = [*command.split(), "-subj", f"/CN={name}", "-out", pem, "-keyout", key]
    if signing:
        command += ["-CA", signing[0], "-CAkey", signing[1]]
        command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return pem, key


def test_tls_checks_the_server_and_shows_a_client_certificate(start, server, ann, tmp_path):
    authority, stranger = certificate(tmp_path, "ca"), certificate(tmp_path, "stranger")
    own, client = (certificate(tmp_path, name, *authority) for name in ("server", "client"))
    server.flags = ["--tls-cert", own[0], "--tls-key", own[1], "--tls-client-ca", authority[0]]
    server.restart()
    settings = {
        "LEVERET_URL": url(server, quote(USER)).replace("http", "https", 1),
        "LEVERET_PASSWORD": PASSWORD,
        "LEVERET_CLIENT_CERT": client[0],
        "LEVERET_CLIENT_KEY": client[1],
    }
    wary = start(publish_timeout_ms=2000, LEVERET_CA_CERT=stranger[0], **settings)
    assert works_a_job(start(LEVERET_CA_CERT=authority[0], **settings))
    [outcome] = wary.do("publish", messages=[MESSAGE])
    assert outcome.get("error"), outcome


def test_a_server_with_no_room_for_a_connection_is_waited_for(start, server, onlooker):
    job = onlooker.job("echo at last")
    server.flags = ["--max-connections", "1"]
    server.restart()
    onlooker.queue()
    agent = start(publish_timeout_ms=2000)
    working = agent.begin("work", queue="jobs")
    declaring = agent.begin("declare_queue", queue="other")
    [outcome] = agent.do("publish", messages=[MESSAGE])
    assert outcome["error"]["kind"] == "unavailable"
    assert not {working, declaring} & agent.answers.keys()

    server.flags = []
    server.restart()
    agent.ok(declaring)
    assert onlooker.wait(job) == b"at last"
