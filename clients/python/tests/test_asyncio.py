import asyncio

import pytest

import leveret


def test_cancelling_work_waits_for_the_running_job(client):
    job = client.enqueue("jobs", "", keep_outcome=True)
    started, go_on = asyncio.Event(), asyncio.Event()

    async def handle(job):
        started.set()
        await go_on.wait()
        return "finished"

    async def main():
        async with leveret.aio.Client() as aio:
            working = asyncio.create_task(aio.work("jobs", handle))
            await started.wait()
            working.cancel()
            asyncio.get_running_loop().call_soon(go_on.set)
            await asyncio.wait([working])
            assert working.cancelled()
            assert client.get(job).result == b"finished"

    asyncio.run(main())


def test_callers_wait_in_order_while_too_much_is_unconfirmed(client, leveret_server):
    async def main():
        async with leveret.aio.Client() as aio:
            leveret_server.kill()
            body = bytes(1024 * 1024)
            calls = [asyncio.create_task(aio.begin_enqueue("jobs", body)) for _ in range(40)]
            await asyncio.sleep(0)
            assert sum(call.done() for call in calls) == 32
            leveret_server.start()
            ids = [(await (await call)).id for call in calls]
            assert ids == sorted(set(ids))

    asyncio.run(main())


def test_one_client_serves_one_event_loop_after_another(client):
    aio = leveret.aio.Client()
    first, second = (asyncio.run(aio.enqueue("jobs", "")) for _ in range(2))
    assert first.id < second.id
    asyncio.run(aio.close())


def test_a_loop_that_ends_under_its_worker_gives_the_job_back(client, until):
    job = client.enqueue("jobs", "", max_attempts=1)
    aio, started = leveret.aio.Client(), asyncio.Event()

    async def handle(job):
        started.set()
        await asyncio.Event().wait()

    async def main():
        aio.start_worker("jobs", handle)
        await started.wait()

    asyncio.run(main())
    until(lambda: client.get(job).state != "running")
    assert (client.get(job).state, client.get(job).errors) == ("waiting", ())
    asyncio.run(aio.close())


def test_a_plain_handler_is_refused_and_a_lambda_that_is_plain_runs_once(client):
    def plain(job):
        pass

    async def main():
        async with leveret.aio.Client() as aio:
            with pytest.raises(TypeError, match="async def"):
                aio.start_worker("jobs", plain)
            job = await aio.enqueue("jobs", "", keep_outcome=True)
            aio.start_worker("jobs", lambda job: str(job.attempt))
            return await aio.wait(job)

    assert asyncio.run(main()) == b"1"
