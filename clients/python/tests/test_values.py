import time
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue

import pytest

import leveret
from leveret import options
from leveret.v1 import message_pb2, topology_pb2
from leveret.v1.topology_pb2_grpc import TopologyStub


def fields(*messages):
    return {name for message in messages for name in message.DESCRIPTOR.fields_by_name}


def test_the_typed_options_are_the_fields_of_the_protos():
    extra = {"headers", "traceparent", "tracestate", "allow_unroutable"}
    message = fields(message_pb2.JobOptions, message_pb2.Properties) | extra
    assert options.MessageOptions.__optional_keys__ == message
    queue = fields(topology_pb2.QueueSettings, topology_pb2.DeclareQueueRequest)
    assert options.QueueOptions.__optional_keys__ == queue - {"name", "settings"}
    exchange = fields(topology_pb2.DeclareExchangeRequest)
    assert options.ExchangeOptions.__optional_keys__ == exchange - {"name", "type"}


def test_every_kind_of_header_comes_back_and_a_message_is_frozen_when_accepted(client):
    headers = {"none": None, "bytes": b"\xff", "float": 0.5, "at": datetime(2030, 1, 2, tzinfo=UTC)}
    headers |= {"nested": [1, True, [], {"a": {}, "b": None}]}
    body = bytearray(b"before")
    client.begin_enqueue("jobs", body, headers=headers, priority=0)
    body[:] = b"after"
    jobs = SimpleQueue()
    client.start_worker("jobs", jobs.put)
    job = jobs.get()
    assert (job.body, job.headers) == (b"before", headers)
    assert job.properties.HasField("priority")


def test_a_time_without_a_zone_is_local(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-9")
        time.tzset()
        job = client.enqueue("jobs", "", run_at=datetime(2100, 1, 1, 9))
    time.tzset()
    assert client.get(job).raw.due_at.ToDatetime() == datetime(2100, 1, 1)


@pytest.mark.parametrize(
    ("body", "given", "cause"),
    [
        (object(), {}, "not JSON serializable"),
        ("\ud800", {}, "surrogates"),
        ("", {"headers": {"h": {1, 2}}}, "header 'h'"),
        ("", {"headers": {"h": 2**64}}, "header 'h'"),
        ("", {"delay": "soon"}, "delay"),
        ("", {"delay": float("inf")}, "delay"),
        ("", {"delay": -1}, "delay"),
        ("", {"max_attempts": -1}, "max_attempts"),
        ("", {"delay": 1, "run_at": datetime.now()}, "not both"),
    ],
)
def test_a_bad_value_is_refused_by_name(client, body, given, cause):
    with pytest.raises(leveret.InvalidError, match=cause):
        client.enqueue("jobs", body, **given)


def test_a_misspelt_option_or_the_wrong_kind_of_handler_is_a_type_error(client):
    async def coroutine(job): ...

    with pytest.raises(TypeError, match="dealy"):
        client.enqueue("jobs", "", dealy=1)
    with pytest.raises(TypeError, match="concurency"):
        client.start_worker("jobs", print, concurency=2)
    with pytest.raises(TypeError, match=r"leveret\.aio"):
        client.start_worker("jobs", coroutine)


def test_queue_settings_take_plain_values_and_a_difference_is_logged(client, caplog):
    given = {"rate": (5, timedelta(minutes=1)), "overflow": "drop_head", "backoff": 0.25}
    client.declare_queue("other", max_length=0, **given)
    request = topology_pb2.GetQueueRequest(name="other")
    settings = TopologyStub(client.channel).GetQueue(request).queue.settings
    assert (settings.rate.count, settings.rate.period.seconds) == (5, 60)
    assert (settings.overflow, settings.backoff.nanos) == (topology_pb2.OVERFLOW_DROP_HEAD, 25e7)
    assert settings.HasField("max_length")
    client.declare_queue("other", max_length=9)
    assert "another max_length" in caplog.text


def test_a_result_that_cannot_be_sent_fails_the_job_for_good(client):
    client.start_worker("jobs", lambda job: object())
    with pytest.raises(leveret.JobFailedError, match="not JSON serializable") as raised:
        client.wait(client.enqueue("jobs", "", keep_outcome=True))
    assert (raised.value.state, len(raised.value.errors)) == ("dead", 1)


def test_a_reply_may_be_larger_than_a_result(client):
    client.start_worker("jobs", lambda job: ["x" * 100_000])
    assert client.request("jobs", "").json() == ["x" * 100_000]


def test_a_value_of_the_wrong_kind_is_refused_with_the_right_one(client):
    for call, hint in [
        (lambda: client.enqueue("jobs", "", delay="5s"), "number of seconds"),
        (lambda: client.enqueue("jobs", "", group=7), "must be text"),
        (lambda: client.declare_queue("other", rate="10/s"), "a count and a period"),
        (lambda: client.wait(123), "JobRef"),
        (lambda: client.wait(client.publish("amq.topic", "", "", allow_unroutable=True)), "JobRef"),
    ]:
        with pytest.raises((TypeError, leveret.InvalidError), match=hint):
            call()
