"""The Java amqp-client, as user heima in virtual host /itcast."""

import pytest

PASSWORD = "itcast-heima-1"


@pytest.fixture
def program(server, run, java):
    server.cli("vhost", "declare", "/itcast")
    server.cli("user", "add", "heima", "--password-stdin", input=PASSWORD)
    server.cli("permission", "set", "heima", "--vhost", "/itcast", "--all")
    settings = [f"-Dport={server.amqp.split(':')[1]}", f"-Dpassword={PASSWORD}"]
    return lambda name, *args: run(*java("amqp-client"), *settings, f"patterns.{name}", *args)


def by_receiver(lines):
    received = {}
    for line in lines:
        receiver, body = line.split(": ")
        received.setdefault(receiver, []).append(body)
    return received


def test_a_message_with_null_properties_waits_for_a_consumer_that_acks_automatically(program):
    program("Send")
    assert program("Receive") == [
        "body: 你好, Leveret",
        "routing key: simple_queue",
        "no properties: true",
        "left: 0",
    ]


@pytest.mark.parametrize("acks", ["auto-ack", "manual-ack"])
def test_two_workers_take_turns_and_get_five_of_ten_messages_each(program, acks):
    assert sorted(by_receiver(program("WorkQueue", acks)).values()) == [
        ["1", "3", "5", "7", "9"],
        ["2", "4", "6", "8", "10"],
    ]


def test_a_fanout_exchange_reaches_every_subscriber(program):
    assert by_receiver(program("Fanout")) == {"mail": ["rain", "goal"], "sms": ["rain", "goal"]}


def test_a_direct_exchange_routes_by_the_exact_key(program):
    assert by_receiver(program("Direct")) == {
        "pager": ["error"],
        "console": ["info", "error", "warning"],
    }


def test_a_topic_exchange_routes_by_pattern_and_once_to_each_queue(program):
    assert by_receiver(program("Topic")) == {
        "search": ["item.insert", "item.delete"],
        "audit": ["item", "item.insert", "item.price.update", "item.delete", "user.delete"],
    }


def test_a_headers_exchange_routes_by_all_or_any_of_the_headers(program):
    assert by_receiver(program("Headers")) == {
        "all": ["2024.pdf"],
        "any": ["2023.pdf", "2024.pdf", "2024.zip"],
    }


def test_each_reply_carries_the_id_of_its_request(program):
    assert program("RequestReply", "3", "12", "7") == [
        "square-3: 9",
        "square-12: 144",
        "square-7: 49",
    ]
