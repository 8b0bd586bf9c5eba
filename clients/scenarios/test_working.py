from driver import until

MIB = 1024 * 1024
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_a_job_from_one_language_is_worked_in_another_with_all_that_it_carries(
    agent, start, another_library, onlooker
):
    worker = start(library=another_library)
    worker.begin("work", queue="jobs")
    headers = {"text": "naïve ✓", "number": -7, "flag": True}
    carried = {"group": "acme", "content_type": "text/plain"}
    carried |= {"traceparent": TRACEPARENT, "tracestate": "a=1"}
    job = agent.enqueue("echo héllo", headers=headers, keep_outcome=True, **carried)
    assert agent.do("wait", **job, timeout_ms=60_000) == "héllo"

    [seen] = worker.events("started", 1)
    expected = job | carried | {"body": "echo héllo", "size": 11, "attempt": 1}
    assert {name: seen[name] for name in expected} == expected
    assert {name: seen["headers"][name] for name in headers} == headers
    assert not seen.get("redelivered")

    # The largest body that the server takes.
    job = agent.enqueue("", pad=16 * MIB, keep_outcome=True)
    assert not agent.do("wait", **job, timeout_ms=60_000)
    assert worker.events("started", 2)[1]["size"] == 16 * MIB


def test_a_job_enqueued_by_a_handler_carries_its_trace_context_on(agent, onlooker):
    onlooker.declare_queue("next")
    agent.begin("work", queue="jobs")
    onlooker.wait(onlooker.job("forward next", traceparent=TRACEPARENT, tracestate="a=1"))
    onlooker.wait(onlooker.job("forward next"))
    traced, plain = [delivery.message.headers for delivery in onlooker.pull("next")]
    assert traced["traceparent"].string_value == TRACEPARENT
    assert traced["tracestate"].string_value == "a=1"
    assert "traceparent" not in plain


def test_raising_fails_the_job_with_the_error_as_its_reason(agent, onlooker):
    agent.begin("work", queue="jobs")
    for body, attempts, reason in [
        ("fail no such photo", 2, "no such photo"),
        ("panic out of ink", 2, "out of ink"),
        ("fatal bad address", 1, "bad address"),
        ("fail :" + "é" * 700_000, 2, "ééé"),
        ("big 65537", 1, "64 KiB"),
    ]:
        dead = onlooker.until_state(onlooker.job(body, max_attempts=2), "dead")
        assert (dead.attempts, len(dead.errors)) == (attempts, attempts), body[:20]
        assert reason in dead.errors[-1]
    assert [event["attempt"] for event in agent.events("started", 8)[:2]] == [1, 2]


def test_a_handler_chooses_the_wait_up_to_the_longest_that_the_server_takes(agent, onlooker):
    agent.begin("work", queue="jobs")
    year = 365 * 24 * 3600
    for asked, waited in (3600, 3600), (2 * year, 2 * year), (200 * year, 100 * year):
        later = onlooker.until_state(onlooker.job(f"later {asked * 1000}"), "delayed").raw
        assert abs(later.due_at.seconds - later.errors[0].at.seconds - waited) <= 1


def test_a_worker_holds_no_more_than_it_can_start(agent, onlooker, gate):
    jobs = [onlooker.job(f"gate {gate}") for _ in range(8)]
    agent.begin("work", queue="jobs", concurrency=3)
    agent.events("started", 3)
    assert (onlooker.queue().held, onlooker.queue().waiting) == (3, 5)
    gate.touch()
    assert [onlooker.wait(job) for job in jobs] == [b"opened"] * 8
    assert len(agent.events("started", 8)) == 8


def test_thousands_of_jobs_and_large_results_are_each_settled_once(agent, onlooker):
    bodies = ["big 65536"] * 100 + ["nothing"] * 3000
    jobs = [it.result() for it in [onlooker.begin_enqueue("jobs", body) for body in bodies]]
    agent.begin("work", queue="jobs", concurrency=50, prefetch=500)
    until(lambda: (queue := onlooker.queue()).waiting + queue.held == 0, "an empty queue")
    started = agent.events("started", len(jobs))
    assert sorted(int(event["id"]) for event in started) == [job.id for job in jobs]
    assert {len(onlooker.wait(job)) for job in jobs[:100]} == {65536}


def test_progress_is_stored_and_a_cancel_reaches_the_handler(agent, onlooker, gate):
    agent.begin("work", queue="jobs")
    job = onlooker.job(f"progress {gate}")
    until(lambda: onlooker.get(job).progress.done == 100, "the last report")
    progress = onlooker.get(job).progress
    assert (progress.total, progress.text) == (100, "step 100")

    agent.do("cancel", queue="jobs", id=str(job.id))
    assert agent.events("cancelled", 1)[0]["id"] == str(job.id)
    onlooker.until_state(job, "cancelled")
    assert onlooker.wait(onlooker.job("echo next")) == b"next"


def test_a_handler_that_returns_in_spite_of_a_cancel_completes_its_job(agent, onlooker, gate):
    onlooker.declare_queue("replies")
    job = onlooker.job(f"quit {gate}", reply_to="replies")
    agent.begin("work", queue="jobs")
    agent.events("started", 1)
    onlooker.cancel(job)
    assert onlooker.wait(job) == b"quit"
    assert [reply.message.body for reply in onlooker.pull("replies")] == [b"quit"]


def test_a_job_past_its_time_limit_has_its_handler_cancelled(agent, onlooker, gate):
    agent.begin("work", queue="jobs")
    onlooker.wait(onlooker.job("warm"))
    job = onlooker.job(f"gate {gate}", time_limit=1, max_attempts=1)
    assert agent.events("cancelled", 1)[0]["id"] == str(job.id)
    assert len(onlooker.until_state(job, "dead").errors) == 1
    assert onlooker.wait(onlooker.job("echo next")) == b"next"


def test_a_handler_that_is_stuck_past_its_time_limit_is_given_no_job_to_spoil(
    agent, onlooker, gate
):
    agent.begin("work", queue="jobs", concurrency=1)
    onlooker.wait(onlooker.job("warm"))
    stuck = onlooker.job(f"hog {gate}", time_limit=1, max_attempts=1)
    behind = onlooker.job("echo next")
    onlooker.until_state(stuck, "dead")
    assert (onlooker.queue().held, onlooker.queue().waiting) == (0, 1)
    gate.touch()
    assert onlooker.wait(behind) == b"next"


def test_a_worker_ends_with_a_typed_error_if_its_queue_is_missing_or_deleted(
    agent, server, onlooker, gate
):
    error = agent.refusal("work", queue="nowhere")
    assert (error["kind"], error["reason"]) == ("not_found", "QUEUE_NOT_FOUND")
    assert "nowhere" in error["message"]

    onlooker.job(f"gate {gate}")
    working = agent.begin("work", queue="jobs")
    agent.events("started", 1)
    server.cli("queue", "delete", "jobs")
    assert agent.error(working)["kind"] == "not_found"
    agent.events("cancelled", 1)
