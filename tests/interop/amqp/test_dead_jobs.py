"""What RabbitMQ drops in silence, and Leveret keeps or counts."""

import grpc
import pytest
from channel import QUORUM, x
from leveret.v1.jobs_pb2 import RetryJobsRequest
from leveret.v1.jobs_pb2_grpc import JobsStub
from leveret.v1.topology_pb2 import GetQueueRequest
from leveret.v1.topology_pb2_grpc import TopologyStub
from wire import until

pytestmark = pytest.mark.leveret_only


@pytest.fixture
def api(server):
    with grpc.insecure_channel(server.grpc) as channel:
        yield channel


def look(api, queue):
    return TopologyStub(api).GetQueue(GetQueueRequest(name=queue)).queue


def revive(api, queue):
    until(lambda: look(api, queue).dead == 1)
    JobsStub(api).RetryJobs(RetryJobsRequest(queue=queue, all=True))


@pytest.mark.parametrize("overflow", ["reject-publish", "reject-publish-dlx"])
@pytest.mark.parametrize("rule", [x(message_ttl=0), x(max_length=0)], ids=["expired", "maxlen"])
def test_a_dead_letter_whose_target_is_full_stays_behind(api, ch, rule, overflow):
    full = ch.queue(x(max_length=0, overflow=overflow))
    queue = ch.queue(x(dead_letter_exchange="", dead_letter_routing_key=full) | rule)
    ch.put(queue, "a")
    until(lambda: look(api, queue).dead == 1)
    assert (ch.ready(queue), ch.poll(queue)) == (0, None)


def test_a_rejected_message_whose_target_is_full_can_be_retried(api, ch):
    full = ch.queue(x(max_length=0, overflow="reject-publish"))
    queue = ch.queue(x(dead_letter_exchange="", dead_letter_routing_key=full))
    ch.put(queue, "a")
    ch.reject(ch.get(queue))
    revive(api, queue)
    assert ch.get(queue).body == "a"


def test_a_message_out_of_deliveries_with_nowhere_to_go_can_be_retried(api, ch):
    queue = ch.queue(QUORUM | x(delivery_limit=0))
    ch.put(queue, "a")
    ch.requeue(ch.get(queue))
    revive(api, queue)
    assert ch.get(queue).body == "a"


def test_what_the_rules_drop_is_counted(api, ch):
    queue = ch.queue(x(max_length=1))
    ch.put(queue, "abcd")
    ch.reject(ch.get(queue))
    ch.put(queue, "e", expiration="0")
    ch.await_ready(queue, 0)
    discards = look(api, queue).discards
    assert (discards.overflowed, discards.rejected, discards.expired) == (3, 1, 1)
