"""Tools that were written for RabbitMQ's management API."""

import json
import sys
import urllib.request
from pathlib import Path

import pytest
from leveret.testing import reserve_port


def test_rabbit_hole_provisions_describes_and_dismantles_a_virtual_host(server, run, built):
    manage = built / "go" / "bin" / "manage"
    assert run(manage, f"http://{server.http}", AMQP_URL=server.amqp_url) == [
        "queue quorum short 2 1 3 worker",
        "queues 1 1",
        "exchange topic 7",
        "bindings 2 2",
        "connection ann shop/eu 1 1",
        "channel 1",
        "consumer orders",
        "overview 3 1",
        "node true",
        "vhost the shop 2",
        "user guest [management] 2",
        "permission .* 1",
        "policy map[max-length:5] 1",
        "health true false",
        "closed with 320",
        "then 404",
    ]


@pytest.mark.parametrize("vhost", ["", "//"])
def test_flower_shows_the_length_of_celerys_queue(server, start, run, monkeypatch, vhost):
    monkeypatch.chdir(Path(__file__).parent / "python")
    monkeypatch.setenv("CELERY_BROKER_URL", f"amqp://guest:guest@{server.amqp}{vhost}")
    run(sys.executable, "-c", "from tasks import *\nfor n in range(7): add.delay(n, 1)")
    with reserve_port() as reserved:
        host, port = reserved.getsockname()
        flower = start(
            *[sys.executable, "-m", "celery", "--app", "tasks", "flower"],
            *[f"--address={host}", f"--port={port}", f"--broker-api=http://{server.http}/api/"],
            FLOWER_UNAUTHENTICATED_API="true",
        )
        flower.wait_for("Connected to")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lengths = json.load(direct.open(f"http://{host}:{port}/api/queues/length"))
    assert [(it["name"], it["messages"]) for it in lengths["active_queues"]] == [("celery", 7)]
