from driver import until


def test_a_job_is_finished_across_a_kill_of_the_server(agent, server, onlooker, gate):
    jobs = [onlooker.job(f"gate {gate}") for _ in range(3)]
    agent.begin("work", queue="jobs", concurrency=2, prefetch=3)
    agent.events("started", 2)
    for end in (server.kill, server.stop):
        end()
        server.start()
        until(lambda: onlooker.queue().consumers, "the worker's return")
    gate.touch()
    assert [onlooker.wait(job) for job in jobs] == [b"opened"] * 3
    assert onlooker.wait(onlooker.job("echo next")) == b"next"
    assert [event["attempt"] for event in agent.events("started", 4)] == [1] * 4
    assert not agent.events("cancelled")


def test_an_ack_that_died_with_the_server_is_sent_again(start, server, relay, onlooker, gate):
    agent = start(LEVERET_URL=relay.url)
    job = onlooker.job(f"gate {gate}")
    agent.begin("work", queue="jobs")
    agent.events("started", 1)
    relay.lose("requests")
    gate.touch()
    until(lambda: b"opened" in relay.lost, "the ack")
    server.kill()
    relay.cut()
    relay.mend()
    server.start()
    assert onlooker.wait(job) == b"opened"
    assert len(agent.events("started")) == 1


def test_the_job_of_a_killed_worker_goes_to_another(agent, start, onlooker, gate):
    job = onlooker.job(f"gate {gate}")
    agent.begin("work", queue="jobs", grace_ms=300)
    agent.events("started", 1)
    agent.kill()
    gate.touch()
    heir = start()
    heir.begin("work", queue="jobs")
    assert onlooker.wait(job, timeout=25) == b"opened"  # Sooner than the default grace.
    [seen] = heir.events("started", 1)
    assert (seen["attempt"], seen["redelivered"]) == (2, True)


def test_a_handler_that_hogs_the_cpu_keeps_its_job_past_its_grace_and_across_a_restart(
    agent, server, onlooker, gate
):
    job = onlooker.job(f"hog {gate}")
    agent.begin("work", queue="jobs", grace_ms=2000)
    agent.events("started", 1)
    assert not onlooker.pull(seconds=3)
    server.restart()
    until(lambda: onlooker.queue().consumers, "the worker's return")
    assert not onlooker.pull(seconds=3)
    gate.touch()
    assert onlooker.wait(job) == b"hogged"
    assert (onlooker.get(job).attempts, len(agent.events("started"))) == (1, 1)


def test_a_worker_that_was_cut_off_stops_what_it_has_lost_or_was_cancelled(
    start, relay, onlooker, gate
):
    agent = start(LEVERET_URL=relay.url)
    lost = [onlooker.job(f"gate {gate}") for _ in range(2)]
    working = agent.begin("work", queue="jobs", prefetch=2, grace_ms=200)
    agent.events("started", 1)
    until(lambda: onlooker.queue().held == 2, "both deliveries")
    relay.cut()
    taken = []
    while len(taken) < 2:
        taken += onlooker.pull(seconds=5, lease={"seconds": 3600})
    relay.mend()
    assert agent.events("cancelled", 1)[0]["id"] == str(lost[0].id)
    onlooker.wait(onlooker.job("next"))
    assert [event["body"] for event in agent.events("started", 2)[1:]] == ["next"]
    assert [onlooker.get(job).state for job in lost] == ["running"] * 2
    agent.begin("stop")
    agent.ok(working)

    cancelled = onlooker.job(f"gate {gate}")
    agent.begin("work", queue="jobs", grace_ms=3_600_000)
    agent.events("started", 3)
    relay.cut()
    until(lambda: not onlooker.queue().consumers, "the break")
    onlooker.cancel(cancelled)
    relay.mend()
    assert agent.events("cancelled", 2)[1]["id"] == str(cancelled.id)
    onlooker.until_state(cancelled, "cancelled")
