"""amqp091-go and amqplib, with confirms. Each has the same two programs."""

import json

import pytest

QUEUE_LIMIT = 1000


@pytest.fixture
def program(server, run, built):
    def program(client, name, argument, input=""):
        command = {
            "amqp091-go": [built / "go" / "bin" / name],
            "amqplib": ["node", built / "node" / f"{name}.js"],
        }[client]
        return run(*command, str(argument), input=input, AMQP_URL=server.amqp_url)

    return program


@pytest.fixture(params=["amqp091-go", "amqplib"])
def client(request):
    return request.param


@pytest.fixture
def publish(program, client):
    return lambda bodies, key="jobs": program(client, "publish", key, input="\n".join(bodies))


@pytest.fixture
def consume(program, client):
    return lambda count, by=client: [json.loads(line) for line in program(by, "consume", count)]


def jobs(count):
    return [f"job {number}" for number in range(count)]


def test_confirmed_messages_outlive_a_killed_server(server, publish, consume):
    assert publish(jobs(500)) == ["confirmed"] * 500
    server.kill()
    server.start()
    assert [message["body"] for message in consume(500)] == jobs(500)


def test_acked_messages_are_gone_and_prefetched_ones_come_back(publish, consume):
    publish(jobs(30))
    assert [message["body"] for message in consume(12) + consume(18)] == jobs(30)


def test_a_full_queue_refuses_exactly_what_does_not_fit(publish):
    assert publish(jobs(QUEUE_LIMIT + 3)) == ["confirmed"] * QUEUE_LIMIT + ["refused"] * 3


def test_a_message_with_no_queue_is_returned_before_its_confirm(publish):
    assert publish(jobs(3), key="nowhere") == ["returned 312 NO_ROUTE"] * 3


def test_the_other_client_reads_the_same_properties_and_a_body_of_many_frames(
    client, publish, consume
):
    body = "".join(f"{number}é" for number in range(100_000))
    assert publish([body]) == ["confirmed"]
    [other] = {"amqp091-go", "amqplib"} - {client}
    headers = {"number": 0, "urgent": True, "tags": ["a", 1.5]}
    assert consume(1, by=other) == [
        {"id": "0", "type": "text/plain", "headers": headers, "body": body}
    ]
