"""Celery with default settings. The worker's log tells what became of each task."""

import sys
from pathlib import Path

import pytest

CELERY = [sys.executable, "-m", "celery", "--app", "tasks"]
# The default is one process for each core, and the prefetch grows with it. On a large machine
# it would take in all the countdowns below without having to be raised.
WORKER = [*CELERY, "worker", "--concurrency", "2", "--loglevel", "INFO"]


@pytest.fixture(autouse=True)
def application(server, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "python")
    monkeypatch.setenv("CELERY_BROKER_URL", server.amqp_url)


@pytest.fixture
def worker(start):
    worker = start(*WORKER)
    worker.wait_for(r"celery@\S+ ready")
    return worker


@pytest.fixture
def call(run):
    return lambda code: run(sys.executable, "-c", f"from tasks import *\n{code}")


def results(worker, task, times=1):
    return worker.wait_for(rf"Task tasks\.{task}\S+ succeeded in \S+ (.*)\n", times)


def test_tasks_sent_before_and_after_a_worker_starts_all_run(start, call):
    call("for n in range(25): add.delay(n, 100)")
    worker = start(*WORKER)
    results(worker, "add", times=25)
    call("for n in range(25, 50): add.delay(n, 100)")
    assert sorted(map(int, results(worker, "add", times=50))) == list(range(100, 150))


def test_a_task_is_retried_until_it_succeeds(worker, call):
    call("fail_twice.delay()")
    assert results(worker, "fail_twice") == ["'done after 2 retries'"]


def test_a_task_runs_after_its_countdown(worker, call):
    call("seconds_since.apply_async([time.time()], countdown=1)")
    [waited] = results(worker, "seconds_since")
    assert float(waited) >= 1


def test_a_hundred_one_hour_countdowns_do_not_block_an_immediate_task(worker, call):
    call("for n in range(100): add.apply_async([n, 0], countdown=3600)\nadd.delay(500, 55)")
    assert results(worker, "add") == ["555"]


def test_a_late_acked_task_goes_to_another_worker_when_its_own_is_killed(worker, start, call):
    call("hang_the_first_time.delay()")
    worker.wait_for("hanging")
    worker.kill()
    assert results(start(*WORKER), "hang_the_first_time") == ["'redelivered'"]


def test_inspect_ping_gets_a_pong(worker, run):
    [name] = worker.wait_for(r"(celery@\S+) ready")
    # With a destination, it returns on the answer instead of waiting out the limit.
    lines = run(*CELERY, "inspect", "ping", "--destination", name, "--timeout", "30")
    assert " ".join(lines).split() == f"-> {name}: OK pong 1 node online.".split()


def test_a_result_comes_back_through_the_server(start, call, monkeypatch):
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "rpc://")
    start(*WORKER)
    assert call("print(add.delay(2, 3).get())") == ["5"]


def test_a_worker_carries_on_by_itself_after_a_server_restart(server, worker, call):
    server.kill()
    server.start()
    call("add.delay(2, 3)")
    assert results(worker, "add") == ["5"]
