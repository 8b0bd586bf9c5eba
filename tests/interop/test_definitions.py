"""Importing and exporting definitions, with exports that RabbitMQ made."""

import base64
import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pika
import pytest
from leveret.testing import Server
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker

FIXTURES = Path(__file__).parent.parent / "fixtures/definitions"
WHOLE = FIXTURES / "rabbitmq-4.2-server.json"


def run(server, *arguments, user=None):
    url = server.url.replace("//", f"//{user}:sesame@") if user else server.url
    command = [server.binary, "--url", url, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def saved(server, file):
    if isinstance(file, Path):
        return file
    path = server.folder / "definitions.json"
    path.write_bytes(file if isinstance(file, bytes) else json.dumps(file).encode())
    return path


def load(server, file, *options, user=None):
    done = run(server, "--json", "definitions", "import", saved(server, file), *options, user=user)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def export(server, *options, user=None):
    return json.loads(run(server, "definitions", "export", *options, user=user).stdout)


def refusal(server, file, *options):
    """What a refused import says. It must have changed nothing."""
    before = export(server)
    done = run(server, "definitions", "import", saved(server, file), *options)
    assert (done.returncode, export(server)) == (1, before)
    return done.stderr


def connect(server, user, vhost="shop", password="sesame"):
    host, port = server.amqp.split(":")
    credentials = pika.PlainCredentials(user, password)
    return pika.BlockingConnection(pika.ConnectionParameters(host, int(port), vhost, credentials))


def can_log_in(server, user, password="sesame"):
    try:
        connect(server, user, password=password).close()
    except AMQPConnectionError:
        return False
    return True


def depths(server, vhost):
    queues = json.loads(server.cli("--url", f"{server.url}/{vhost}", "--json", "queue", "list"))
    return {queue["name"]: queue["waiting"] for queue in queues if queue["waiting"]}


def test_rabbitmqs_users_routes_and_policies_work_after_an_import_and_a_crash(server):
    created = load(server, WHOLE)["created"]
    assert (created["users"], created["queues"], created["bindings"]) == (4, 7, 9)
    server.restart()
    users = "admin", "app", "old"
    assert all(can_log_in(server, user) and not can_log_in(server, user, "x") for user in users)
    with connect(server, "app") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        arguments = {"x-max-priority": 5, "x-message-ttl": 600000}
        channel.queue_declare("orders", durable=True, arguments=arguments)
        headers = pika.BasicProperties(headers={"kind": "cv", "pages": 2})
        for key in "order.eu.paid", "doc.new", "unknown":
            channel.basic_publish("events", key, b"", headers)
        with pytest.raises(ChannelClosedByBroker, match="ACCESS_REFUSED"):
            channel.queue_purge("lost")
    assert depths(server, "shop") == {"orders": 1, "orders.eu": 1, "résumés": 1, "lost": 1}
    shown = server.cli("--url", server.url + "/shop", "--json", "queue", "show", "orders")
    settings = json.loads(shown)["settings"]
    assert (settings["max_length"], settings["dead_letter_exchange"]) == (500, "dead")
    again = load(server, WHOLE)
    assert (again["created"], again["replaced"], len(depths(server, "shop"))) == ({}, {}, 4)


def test_a_virtual_hosts_default_queue_type_holds_for_programs_that_name_none(server):
    load(server, WHOLE)
    with connect(server, "admin", "billing") as connection:
        channel = connection.channel()
        for name in "invoices", "new":
            channel.queue_declare(name, durable=True)
        channel.queue_declare("passing", auto_delete=True)
    types = {
        queue["name"]: queue["type"] for queue in export(server, "--vhost", "billing")["queues"]
    }
    assert types == {"invoices": "quorum", "new": "quorum", "passing": "classic"}


def test_an_export_of_version_3_loads_and_names_what_it_leaves_out(server):
    notes = "\n".join(load(server, FIXTURES / "rabbitmq-3-shape.json")["notes"])
    assert "ha-mode, ha-params" in notes and "amq.gen-Jz" in notes
    assert export(server, user="admin")["users"][0]["tags"] == ["administrator", "management"]
    with connect(server, "app") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for _ in range(3):
            channel.basic_publish("events", "", b"")
    assert depths(server, "shop") == {"orders": 2}


def test_one_virtual_hosts_export_goes_where_it_came_from_or_where_it_is_told(server):
    file = FIXTURES / "rabbitmq-4.2-vhost.json"
    load(server, file)
    load(server, file, "--vhost", "copy")
    shop, copy = (export(server, "--vhost", name) for name in ("shop", "copy"))
    assert len(shop["queues"]) == 5 and shop == copy | {"original_vhost_name": "shop"}
    assert "several virtual hosts" in refusal(server, WHOLE, "--vhost", "one")
    assert 'goes into "/"' in load(server, {"queues": [{"name": "plain"}]})["notes"][0]


def test_everything_that_cannot_be_honoured_is_named_and_nothing_is_imported(server):
    said = refusal(server, FIXTURES / "rabbitmq-4.2-plugins.json")

    def named(kind):
        return sorted(re.findall(f'^{kind}: the (.*?")[ :]', said, re.MULTILINE))

    assert named("error") == [
        'binding to "lost"',
        'exchange "ring"',
        'policy "federate"',
        'queue "log"',
        'shovel "archive"',
        'topic permission of "app"',
    ]
    assert named("warning") == [
        'federation-upstream "west"',
        'policy "dead-letters"',
        'user "app"',
        'vhost-limits "limits"',
        'virtual host "billing"',
    ]
    assert "amqp://" not in said


def test_rabbitmqctls_export_lacks_only_its_internal_exchange(server):
    file = FIXTURES / "rabbitmq-4.2-rabbitmqctl.json"
    assert 'no exchange "inner"' in refusal(server, file)
    inner = {"vhost": "shop", "name": "inner", "type": "direct", "internal": True}
    load(server, {"vhosts": [{"name": "shop"}], "exchanges": [inner]})
    assert load(server, file)["created"]["bindings"] == 9


def test_each_mistake_is_named_however_many_there_are(server):
    server.cli("queue", "declare", "kept")
    costly = b"$argon2id$v=19$m=4000000,t=9,p=1$c29tZXNhbHQ$" + b"A" * 43
    argon2 = {"password_hash": base64.b64encode(costly).decode()}
    for file, cause in [
        (b"", "not a file of definitions"),
        ({"error": "not_authorized"}, "none of the sections"),
        ({"users": [], "queus": []}, 'did you mean "queues"'),
        (b'{"queues": [\n{"name": }]}', "line 2"),
        (b'{"queues": [], "queues": []}', "duplicate field"),
        ({"queues": [{"name": "q", "durable": "yes"}]}, '"durable" must be true or false'),
        ({"queues": [{"name": "q"}, {"name": "q", "durable": False}]}, "twice"),
        ({"queues": [{"name": "new"}, {"name": "kept", "durable": False}]}, "different"),
        ({"queues": [{"name": "q", "vhost": "nowhere"}]}, 'no virtual host "nowhere"'),
        ({"queues": [7]}, "the queue number 1"),
        ({"users": [{"name": "u", "password_hash": "AAAA"}]}, "does not fit its algorithm"),
        ({"users": [{"name": "u", "hashing_algorithm": "leveret_argon2"} | argon2]}, "costly"),
        ({"users": [{"name": "u", "limits": {"max-connections": 0}}]}, "shuts clients out"),
        ({"users": [{"name": "guest", "password": "guest", "tags": ""}]}, "last administrator"),
    ]:
        assert cause in refusal(server, file)
    assert "12345" not in refusal(server, {"users": [{"name": "u", "password": 12345}]})
    streams = [{"name": f"s{number}", "type": "stream"} for number in range(300)]
    assert refusal(server, {"queues": streams}).count("unsupported queue type") == 300


def test_an_importer_is_warned_of_its_own_password_its_rights_and_transient_queues(server):
    server.cli("user", "add", "ann", "--password-stdin", "--tag", "administrator", input="sesame")
    file = {
        "users": [{"name": "ann", "password": "other", "tags": "administrator"}],
        "vhosts": [{"name": "shop"}],
        "queues": [{"name": "brief", "vhost": "shop", "durable": False}],
    }
    transient, password, rights = load(server, file, user="ann")["notes"]
    assert "not durable" in transient and "password" in password and '"shop"' in rights


def test_a_dry_run_counts_and_changes_nothing(server):
    before = export(server)
    assert load(server, WHOLE, "--dry-run")["created"]["queues"] == 7
    assert export(server) == before


def test_only_an_administrator_imports_or_exports(server):
    load(server, WHOLE)
    for command in ["export"], ["export", "--vhost", "shop"], ["import", WHOLE]:
        assert "administrator tag" in run(server, "definitions", *command, user="old").stderr


def test_an_import_opens_no_door_that_was_shut(server):
    blank = base64.b64encode(b"salt" + hashlib.sha256(b"salt").digest()).decode()
    load(server, WHOLE)
    load(server, {"users": [{"name": "app", "password_hash": blank}]})
    assert not can_log_in(server, "app", "")
    run(server, "user", "delete", "guest", user="admin")
    assert "guest" in load(server, WHOLE, user="admin")["notes"][0]
    assert not can_log_in(server, "guest", "guest")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_has_saved_is_the_same_file(server, encoding):
    load(server, WHOLE)
    text = json.dumps(json.loads(WHOLE.read_bytes()), indent=2, ensure_ascii=False) + "\n"
    again = load(server, text.replace("\n", "\r\n").encode(encoding))
    assert (again["created"], again["replaced"]) == ({}, {})


def test_an_export_makes_an_empty_server_the_same_server(server, tmp_path):
    load(server, WHOLE)
    server.cli("user", "add", "ann", "--password-stdin", input="sesame")
    for command in [
        "permission set ann --vhost shop --all",
        "queue declare native --max-length 5 --rate 3/min --paused --dead-letter-exchange x",
        "queue update jobs --max-running 2",
        "exchange declare later --type headers --delays --alternate amq.fanout",
        "bind later native -H key:bytes=/wA= -H at:time=2030-01-31T12:00:00.5Z",
        "schedule put nightly native go --cron @daily --time-zone Europe/Berlin --missed skip",
        "schedule put tick native x --every 1h --time-limit 1500us --expiration 2s -H n:int=1",
        "schedule pause tick",
    ]:
        server.cli(*command.split())
    file = tmp_path / "export.json"
    server.cli("definitions", "export", str(file))
    assert file.stat().st_mode & 0o077 == 0 and file.read_bytes().isascii()
    with Server(tmp_path / "other") as other:
        load(other, file)
        assert export(other) == json.loads(file.read_bytes())
        for listing in "queue list", "exchange list", "binding list", "policy list":
            assert other.cli("--json", *listing.split()) == server.cli("--json", *listing.split())
        tick = [json.loads(it.cli("--json", "schedule", "show", "tick")) for it in (server, other)]
        assert tick[0] == tick[1] and can_log_in(other, "ann")


def test_a_start_imports_its_file_and_a_restart_undoes_no_change_of_access(server):
    file = saved(server, WHOLE.read_bytes())
    shop = "--url", server.url + "/shop"
    server.flags = ["--definitions", str(file)]
    server.restart()
    server.cli(*shop, "publish", "orders", "kept")
    server.cli(*shop, "queue", "delete", "lost")
    server.cli("user", "password", "app", "--password-stdin", input="rotated")
    server.cli("user", "delete", "old")
    server.restart()
    assert depths(server, "shop") == {"orders": 1} and "lost" in server.cli(*shop, "queue", "list")
    assert can_log_in(server, "app", "rotated") and not can_log_in(server, "old")
    server.cli(*shop, "exchange", "delete", "dead")
    server.cli(*shop, "exchange", "declare", "dead", "--type", "topic")
    server.restart()
    server.cli(*shop, "exchange", "delete", "dead")
    file.write_bytes(file.read_bytes() + b"\n")
    server.restart()
    assert can_log_in(server, "app") and can_log_in(server, "old")


def test_a_start_fails_on_a_file_that_cannot_be_honoured(server, capfd):
    server.flags = ["--definitions", str(FIXTURES / "rabbitmq-4.2-plugins.json")]
    with pytest.raises(RuntimeError):
        server.restart()
    assert 'the shovel "archive"' in capfd.readouterr().err
    server.flags = []
    server.start()
    assert [vhost["name"] for vhost in export(server)["vhosts"]] == ["/"]


def test_a_large_import_arrives_in_pieces_and_counts_against_the_limit_on_queues(server):
    names = [f"{number:0200}" for number in range(3000)]
    bound = {"source": "amq.topic", "destination_type": "queue"}
    file = {
        "queues": [{"name": name} for name in names],
        "bindings": [bound | {"destination": name, "routing_key": name} for name in names],
    }
    assert load(server, file)["created"] == {"queues": 3000, "bindings": 3000}
    server.flags = ["--max-queues", "3001"]
    server.restart()
    assert len(export(server)["bindings"]) == 3000
    assert "3001" in refusal(server, {"queues": [{"name": "a"}, {"name": "b"}]})


def test_a_backup_and_a_repair_keep_every_definition(server, tmp_path):
    load(server, WHOLE)
    before, data = export(server), server.folder / "data"
    server.cli("backup", str(tmp_path / "backup"))
    server.stop()
    shutil.rmtree(data / "checkpoint")
    assert "Check the policies" in run(server, "check", "--data-dir", data, "--repair").stdout
    server.start()
    assert export(server) == before
    server.stop()
    shutil.rmtree(data)
    server.cli("restore", str(tmp_path / "backup"), "--data-dir", str(data))
    server.start()
    assert export(server) == before
