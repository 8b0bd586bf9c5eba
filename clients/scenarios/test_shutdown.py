from driver import until


def test_a_shutdown_gives_back_what_has_not_started_and_waits_for_the_rest(agent, onlooker, gate):
    running, *_ = [onlooker.job(f"gate {gate}") for _ in range(4)]
    working = agent.begin("work", queue="jobs", prefetch=3)
    agent.events("started", 1)
    until(lambda: onlooker.queue().held == 3, "the prefetch")
    agent.begin("stop")
    until(lambda: onlooker.queue().waiting == 3, "the release")
    assert working not in agent.answers

    gate.touch()
    agent.ok(working)
    assert onlooker.get(running).result == b"opened"
    assert [delivery.attempt for delivery in onlooker.pull()] == [1, 1, 1]
    assert (len(agent.events("started")), agent.events("cancelled")) == (1, [])


def test_a_shutdown_cancels_what_outlasts_it_and_uses_up_no_attempt(agent, onlooker, gate):
    jobs = [onlooker.job(f"gate {gate}", max_attempts=1) for _ in range(2)]
    working = agent.begin("work", queue="jobs", concurrency=2, shutdown_ms=200)
    agent.events("started", 2)
    agent.begin("stop")
    agent.ok(working)
    agent.events("cancelled", 2)
    assert [onlooker.get(job).errors for job in jobs] == [(), ()]
    assert [delivery.attempt for delivery in onlooker.pull()] == [1, 1]


def test_a_handler_that_returns_after_a_shutdown_cancelled_it_completes_nothing(
    agent, onlooker, gate
):
    onlooker.declare_queue("replies")
    jobs = [onlooker.job(f"quit {gate}", max_attempts=1, reply_to=to) for to in ("", "replies")]
    working = agent.begin("work", queue="jobs", concurrency=2, shutdown_ms=200)
    agent.events("started", 2)
    agent.begin("stop")
    agent.ok(working)
    agent.events("cancelled", 2)
    agent.do("publish", messages=[], close=True)
    assert [(it.id, it.attempt) for it in onlooker.pull()] == [(job.id, 1) for job in jobs]
    assert not onlooker.pull("replies")


def test_a_shutdown_ends_while_the_server_is_down_and_says_what_may_run_again(
    start, server, onlooker, gate, capfd
):
    agent, opened = start(), gate.with_name("opened")
    jobs = [onlooker.job(f"gate {path}") for path in (gate, opened)]
    working = agent.begin("work", queue="jobs", concurrency=2, shutdown_ms=1500, grace_ms=500)
    agent.events("started", 2)
    server.kill()
    opened.touch()
    agent.begin("stop")
    said = [str(agent.answer(working))]
    until(lambda: said.append(capfd.readouterr().err) or "run again" in "".join(said), "a warning")
    agent.events("cancelled", 1)
    server.start()
    assert [onlooker.until_state(job, "waiting").errors for job in jobs] == [(), ()]
