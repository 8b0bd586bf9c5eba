import os
import re
import subprocess
from contextlib import suppress

import pytest
from driver import until

import leveret
from leveret.v1.broker_pb2 import SETTLE_OUTCOME_DISK_FULL, SettleRequest
from leveret.v1.broker_pb2_grpc import BrokerStub

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounting a disk needs root")

MIB = 1024 * 1024
# A ConsumeResponse whose "settled" has a few outcomes, of which the last is DISK_FULL.
REFUSAL = re.compile(rb"\x1a[\x03-\x09]\x0a[\x01-\x07][\x01\x06]*\x06")


@pytest.fixture
def disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def server(disk, leveret_server):
    leveret_server.kill()
    leveret_server.folder = disk
    leveret_server.start()
    return leveret_server


def fill(disk, onlooker):
    """Returns once the server refuses failures. Deleting the file that it returns makes room."""
    onlooker.declare_queue("probes", max_attempts=60_000, backoff=0.001, max_backoff=0.001)
    onlooker.enqueue("probes", "probe")
    # Messages first, so that the server has no space of its own left to free.
    onlooker.declare_queue("bulk")
    with suppress(leveret.ExhaustedError):
        while True:
            onlooker.enqueue("bulk", bytes(MIB))
    filler, free = disk / "filler", os.statvfs(disk)
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, free.f_bavail * free.f_frsize - 5 * MIB)

    def is_refused():
        [probe] = onlooker.pull("probes", seconds=60)
        request = SettleRequest(settlements=[{"receipt": probe.receipt, "fail": {}}])
        return SETTLE_OUTCOME_DISK_FULL in BrokerStub(onlooker.channel).Settle(request).outcomes

    until(is_refused, "a full disk")
    return filler


def test_an_outcome_that_a_full_disk_refuses_is_sent_again_even_during_a_shutdown(
    start, relay, disk, onlooker
):
    def until_refused():
        relay.responses.clear()
        until(lambda: REFUSAL.search(relay.responses), "a refusal")

    done, failed = onlooker.job("echo kept"), onlooker.job("fatal no such photo")
    filler = fill(disk, onlooker)
    agent = start(LEVERET_URL=relay.url)
    [refused] = agent.do("publish", messages=[{"queue": "jobs", "body": "more"}])
    assert refused["error"]["reason"] == "DISK_FULL"

    working = agent.begin("work", queue="jobs", concurrency=2)
    agent.events("started", 2)
    until_refused()
    relay.cut()
    until(lambda: not onlooker.queue().consumers, "the break")
    relay.mend()
    until(lambda: onlooker.queue().consumers, "the worker's return")
    # The second shows that it knows it is back. A shutdown does not wait long for a lost server.
    for _ in range(2):
        until_refused()
    agent.begin("stop")
    for _ in range(2):
        until_refused()
    assert [onlooker.get(job).state for job in (done, failed)] == ["running"] * 2

    filler.unlink()
    agent.ok(working)
    assert onlooker.get(done).result == b"kept"
    [error] = onlooker.until_state(failed, "dead").errors
    assert "no such photo" in error
    assert (len(agent.events("started")), agent.events("cancelled")) == (2, [])
