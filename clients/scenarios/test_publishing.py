from driver import until

MIB = 1024 * 1024


def numbered(count, first=0, **options):
    return [{"queue": "jobs", "body": f"{n} ", **options} for n in range(first, first + count)]


def numbers(count):
    return [str(n) for n in range(count)]


def kinds(outcomes):
    return [it["error"]["kind"] if it.get("error") else "ok" for it in outcomes]


def test_many_messages_keep_their_order_and_close_flushes_them(agent, onlooker):
    outcomes = agent.do("publish", messages=numbered(12_000, pad=200), close=True)
    ids = [int(outcome["ok"]["id"]) for outcome in outcomes]
    assert ids == sorted(set(ids))
    assert onlooker.first_words() == numbers(12_000)


def test_a_refused_message_fails_only_its_own_caller(agent, onlooker):
    agent.do("declare_queue", queue="small", max_length=1)
    cases = [
        ({"queue": "small"}, "ok", None),
        ({"queue": "small"}, "queue_full", "QUEUE_FULL"),
        ({"queue": "nowhere"}, "not_found", "UNROUTABLE"),
        ({"queue": "nowhere", "allow_unroutable": True}, "ok", None),
        ({"queue": "nowhere"}, "not_found", "UNROUTABLE"),
        ({"exchange": "missing", "routing_key": "a"}, "not_found", "EXCHANGE_NOT_FOUND"),
        ({"queue": "jobs", "group": "g" * 256}, "invalid", "NAME_TOO_LONG"),
        ({"queue": "jobs", "headers": {"h": "x" * 300_000}}, "invalid", "HEADERS_TOO_LARGE"),
        ({"queue": "jobs", "pad": 16 * MIB}, "invalid", "BODY_TOO_LARGE"),
        # The server ends the stream at this one, without reading it.
        ({"queue": "jobs", "pad": 18 * MIB}, "invalid", "REQUEST_TOO_LARGE"),
    ]
    messages = numbered(1)
    for n, (message, _, _) in enumerate(cases):
        messages += [{"body": "odd ", **message}, *numbered(1, n + 1)]
    outcomes = agent.do("publish", messages=messages)

    odd = outcomes[1::2]
    reasons = [(it.get("error") or {}).get("reason") for it in odd]
    assert list(zip(kinds(odd), reasons, strict=True)) == [case[1:] for case in cases]
    assert set(kinds(outcomes[::2])) == {"ok"}
    assert onlooker.first_words() == numbers(len(cases) + 1)


def test_job_options_reach_the_server_and_a_repeated_key_is_a_duplicate(agent, onlooker):
    messages = [*numbered(2, unique_key="u"), *numbered(2, 2, idempotency_key="i")]
    jobs = [outcome["ok"] for outcome in agent.do("publish", messages=messages)]
    assert [bool(job.get("duplicate")) for job in jobs] == [False, True, False, True]
    assert jobs[0]["id"] == jobs[1]["id"] != jobs[2]["id"] == jobs[3]["id"]

    delayed = agent.enqueue("delayed", delay_ms=3_600_000)
    assert agent.do("get", **delayed)["state"] == "delayed"
    agent.enqueue("limited", time_limit_ms=90_500, max_attempts=7)
    *keyed, limited = [delivery.message for delivery in onlooker.pull()]
    assert [message.body for message in keyed] == [b"0 ", b"2 "]
    assert (limited.job.time_limit.ToMilliseconds(), limited.job.max_attempts) == (90_500, 7)


def test_killing_the_server_again_and_again_mid_publish_loses_and_doubles_nothing(
    agent, server, onlooker
):
    outcomes = []
    for round in range(3):
        publishing = agent.begin("publish", messages=numbered(5000, round * 5000, pad=1000))
        until(lambda: onlooker.queue().waiting > len(outcomes), "the first of this round")
        server.restart()
        outcomes.extend(agent.ok(publishing))
    assert set(kinds(outcomes)) == {"ok"}
    assert onlooker.first_words() == numbers(15_000)


def test_a_message_whose_confirmation_died_with_the_server_is_stored_once(
    start, server, relay, onlooker
):
    agent = start(LEVERET_URL=relay.url)
    agent.enqueue("0")
    relay.lose("responses")
    publishing = agent.begin("publish", messages=numbered(50, 1))
    until(lambda: onlooker.queue().waiting > 1, "an unconfirmed message")
    server.kill()
    relay.cut()
    relay.mend()
    server.start()

    jobs = [outcome["ok"] for outcome in agent.ok(publishing)]
    assert not any(job.get("duplicate") for job in jobs)
    stored = [(str(it.id), it.message.body.decode()) for it in onlooker.pull()[1:]]
    assert stored == [(job["id"], f"{n} ") for n, job in enumerate(jobs, 1)]


def test_a_repeated_key_is_still_a_duplicate_after_a_resend(start, relay, onlooker):
    onlooker.declare_queue("once", deduplicate=True)
    agent = start(LEVERET_URL=relay.url)
    message = {"queue": "once", "body": "again", "headers": {"x-deduplication-header": "key"}}
    agent.do("publish", messages=[message])
    relay.lose("requests")
    publishing = agent.begin("publish", messages=[message])
    until(lambda: b"again" in relay.lost, "the lost message")
    relay.cut()
    relay.mend()
    assert agent.ok(publishing)[0]["ok"]["duplicate"]


def test_a_publish_that_runs_out_of_time_says_whether_it_may_be_stored(
    start, server, relay, onlooker
):
    relay.cut()
    agent = start(publish_timeout_ms=2000, LEVERET_URL=relay.url)
    assert kinds(agent.do("publish", messages=[{"queue": "jobs", "body": "never"}])) == [
        "unavailable"
    ]

    relay.mend()
    until(lambda: kinds(agent.do("publish", messages=numbered(1))) == ["ok"], "a connection")
    relay.lose("responses")
    assert kinds(agent.do("publish", messages=numbered(1, 1))) == ["outcome_unknown"]

    relay.cut()
    relay.mend()
    until(lambda: kinds(agent.do("publish", messages=numbered(1, 2))) == ["ok"], "a connection")
    words = onlooker.first_words()
    assert (set(words), words.count("1")) == ({"0", "1", "2"}, 1)


def test_calls_made_while_the_server_is_down_wait_for_it(agent, server, onlooker):
    job = onlooker.job("late")
    agent.do("declare_queue", queue="jobs")
    waiting = agent.begin("wait", queue="jobs", id=str(job.id), timeout_ms=60_000)
    server.kill()
    declaring = agent.begin("declare_queue", queue="other")
    publishing = agent.begin("publish", messages=numbered(1))
    server.start()
    agent.ok(declaring)
    assert kinds(agent.ok(publishing)) == ["ok"]
    assert onlooker.queue("other").durable
    onlooker.cancel(job)
    assert agent.error(waiting)["kind"] == "job_failed"
