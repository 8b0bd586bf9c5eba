"""Signals, exits and forks, in programs of their own."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from leveret.v1.jobs_pb2 import CountJobsRequest
from leveret.v1.jobs_pb2_grpc import JobsStub

BLOCKING = """
import leveret
def handle(job):
    print("started", flush=True)
    job.cancelled.wait()
leveret.Client().work("jobs", handle, shutdown_timeout={timeout})
print("ended")
"""
ASYNCIO = """
import asyncio, leveret
async def handle(job):
    print("started", flush=True)
    await asyncio.Event().wait()
async def main():
    async with leveret.aio.Client() as client:
        two = [client.work("jobs", handle, shutdown_timeout={timeout}) for _ in range(2)]
        await asyncio.gather(*two)
asyncio.run(main())
print("ended")
"""


@contextmanager
def python(code):
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as it:
        try:
            yield it
        finally:
            it.kill()


@pytest.mark.parametrize("code", [BLOCKING, ASYNCIO], ids=["blocking", "asyncio"])
@pytest.mark.parametrize(
    ("timeout", "signals"), [(0.1, [signal.SIGTERM]), (3600, [signal.SIGINT, signal.SIGTERM])]
)
def test_signals_stop_a_worker_and_its_job_goes_back(client, code, timeout, signals):
    job = client.enqueue("jobs", "")
    with python(code.format(timeout=timeout)) as worker:
        assert worker.stdout.readline() == "started\n"
        for number in signals:
            worker.send_signal(number)
        assert worker.wait() == 0
        assert worker.stdout.read().endswith("ended\n")
    assert (client.get(job).state, client.get(job).errors) == ("waiting", ())


def test_messages_in_flight_are_flushed_at_exit(client):
    with python("import leveret; leveret.Client().begin_enqueue('jobs', 'last words')") as program:
        assert program.wait() == 0
    assert JobsStub(client.channel).CountJobs(CountJobsRequest(queue="jobs")).waiting == 1


def test_a_client_made_before_a_fork_works_in_it_and_one_used_before_says_why_not(client):
    code = """
import os, leveret
client = leveret.Client()
for _ in range(2):
    if os.fork() == 0:
        try:
            print(client.enqueue("jobs", "").queue, flush=True)
        except leveret.ClosedError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    client.channel
"""
    with python(code) as program:
        before, after = program.stdout.read().splitlines()
    assert before == "jobs" and "before a fork" in after


def test_the_example_in_the_testing_guide_passes(leveret_server):
    guide = (Path(__file__).parents[3] / "docs" / "testing.md").read_text()
    example = {}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], example)
    example["test_a_job_outlives_a_crash"](leveret_server)


WAITING = "print('waiting', flush=True)"
INTERRUPTED = {
    "with": f"with leveret.Client() as c: f = c.begin_enqueue('q', ''); {WAITING}; sleep()",
    "bare": f"f = leveret.Client().begin_enqueue('q', ''); {WAITING}; sleep()",
    "asyncio": f"""async def main():
    async with leveret.aio.Client() as c: f = await c.begin_enqueue('q', ''); {WAITING}; await f
asyncio.run(main())""",
}


@pytest.mark.parametrize("program", INTERRUPTED.values(), ids=INTERRUPTED)
def test_ctrl_c_does_not_wait_out_an_outage(leveret_server, program):
    leveret_server.kill()
    start = """import asyncio, leveret, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def sleep():
    while True: time.sleep(0.01)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", start + program], **pipes) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
            assert "1 messages stay unconfirmed" in process.communicate(timeout=50)[1]
        finally:
            process.kill()
