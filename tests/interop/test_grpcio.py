"""Python with nothing but grpcio and stubs made from the .proto files, on default settings."""

from queue import SimpleQueue

import grpc
import pytest
from leveret.v1 import broker_pb2 as pb
from leveret.v1 import topology_pb2
from leveret.v1.broker_pb2_grpc import BrokerStub
from leveret.v1.message_pb2 import Message, Properties, Value
from leveret.v1.topology_pb2_grpc import TopologyStub

MIB = 1024 * 1024


class Client:
    def __init__(self, server, options=()):
        channel = grpc.insecure_channel(server.grpc, options)
        self.broker = BrokerStub(channel)
        self.topology = TopologyStub(channel)

    def publish(self, *bodies):
        return self.broker.Publish(publish_request(*bodies)).ids

    def pull(self, **options):
        return self.broker.Pull(pb.PullRequest(queue="jobs", max_messages=100, **options))

    def counts(self):
        queue = self.topology.GetQueue(topology_pb2.GetQueueRequest(name="jobs")).queue
        return queue.waiting, queue.held


class Consumer:
    def __init__(self, client, **subscribe):
        self.requests = SimpleQueue()
        self.send(subscribe=pb.Subscribe(**subscribe))
        self.responses = client.broker.Consume(iter(self.requests.get, None))
        self.queue = next(self.responses).subscribed.queue
        self.deliveries, self.oversized, self.outcomes = [], [], []

    def send(self, **request):
        self.requests.put(pb.ConsumeRequest(**request))

    def read_until(self, condition):
        while not condition():
            self.record(next(self.responses))

    def take(self, count):
        self.read_until(lambda: len(self.deliveries) >= count)
        taken, self.deliveries = self.deliveries[:count], self.deliveries[count:]
        return taken

    def close(self):
        self.send(close=pb.Close())
        self.requests.put(None)
        for response in self.responses:
            self.record(response)

    def record(self, response):
        self.deliveries += response.deliveries
        self.oversized += response.oversized
        self.outcomes += response.settled.outcomes


def publish_request(*bodies, queue="jobs"):
    return pb.PublishRequest(messages=[Message(routing_key=queue, body=body) for body in bodies])


def settle(deliveries, **action):
    settlements = [pb.Settlement(receipt=delivery.receipt, **action) for delivery in deliveries]
    return pb.SettleRequest(settlements=settlements)


def bodies(deliveries):
    return [delivery.message.body for delivery in deliveries]


@pytest.fixture
def client(server):
    client = Client(server)
    client.topology.DeclareQueue(topology_pb2.DeclareQueueRequest(name="jobs"))
    return client


def test_a_message_is_routed_delivered_intact_and_acked(client):
    binding = topology_pb2.BindRequest(exchange="amq.topic", queue="jobs", routing_key="order.#")
    client.topology.Bind(binding)
    message = Message(
        exchange="amq.topic",
        routing_key="order.eu.created",
        body=bytes(range(256)),
        headers={"tenant": Value(string_value="café"), "size": Value(int_value=-3)},
        properties=Properties(content_type="application/octet-stream", priority=0),
    )
    (published,) = client.broker.Publish(pb.PublishRequest(messages=[message])).ids

    consumer = Consumer(client, queue="jobs")
    (delivery,) = consumer.take(1)
    assert (delivery.id, delivery.attempt, delivery.redelivered) == (published, 1, False)
    assert delivery.message == message
    consumer.send(settle=settle([delivery], ack=pb.Ack()))
    consumer.close()
    assert consumer.outcomes == [pb.SETTLE_OUTCOME_APPLIED]
    assert client.counts() == (0, 0)


def test_a_failed_job_comes_back_as_its_next_attempt(client):
    client.publish(b"job")
    client.broker.Settle(settle(client.pull().deliveries, fail=pb.Fail()))
    (again,) = client.pull(wait={"seconds": 60}).deliveries
    assert (again.message.body, again.attempt, again.redelivered) == (b"job", 2, True)


def test_an_ephemeral_subscriber_hears_an_exchange(client):
    consumer = Consumer(client, ephemeral={"bindings": [{"exchange": "amq.fanout"}]})
    client.broker.Publish(pb.PublishRequest(messages=[Message(exchange="amq.fanout", body=b"hi")]))
    assert bodies(consumer.take(1)) == [b"hi"]
    consumer.close()


def test_a_refusal_ends_a_publish_stream_after_the_answers_before_it(client):
    requests = [publish_request(b"a"), publish_request(b"b", queue="gone"), publish_request(b"c")]
    responses = client.broker.PublishStream(iter(requests))
    assert len(next(responses).ids) == 1
    with pytest.raises(grpc.RpcError) as refusal:
        next(responses)
    assert 'there is no queue "gone"' in refusal.value.details()
    assert b"UNROUTABLE" in dict(refusal.value.trailing_metadata())["grpc-status-details-bin"]
    assert bodies(client.pull().deliveries) == [b"a"]


def test_confirmed_messages_and_acks_survive_a_kill(server, client):
    client.publish(b"acked")
    client.broker.Settle(settle(client.pull().deliveries, ack=pb.Ack()))
    client.publish(b"first", b"second")
    server.kill()
    server.start()
    assert bodies(Client(server).pull().deliveries) == [b"first", b"second"]


def test_a_backlog_larger_than_one_response_is_split_to_fit(client):
    sent = [bytes([number]) * MIB for number in range(12)]
    client.publish(*sent)
    pulled = client.pull().deliveries
    assert 1 <= len(pulled) <= 3
    consumer = Consumer(client, queue="jobs", prefetch=100)
    assert bodies([*pulled, *consumer.take(12 - len(pulled))]) == sent
    consumer.close()


def test_a_message_over_4_mib_waits_for_a_client_that_takes_it(server, client):
    large = b"x" * (5 * MIB)
    large_id, _ = client.publish(large, b"small")

    consumer = Consumer(client, queue="jobs")
    small = consumer.take(1)
    assert bodies(small) == [b"small"]
    consumer.send(settle=settle(small, ack=pb.Ack()))
    consumer.read_until(lambda: consumer.oversized)
    (notice,) = consumer.oversized
    assert notice.id == large_id
    assert "max_response_bytes" in notice.explanation
    assert [notice.id for notice in client.pull().oversized] == [large_id]

    limit = notice.needs_response_bytes
    roomy = Client(server, [("grpc.max_receive_message_length", limit)])
    (delivery,) = roomy.pull(max_response_bytes=limit).deliveries
    assert (delivery.message.body == large, delivery.redelivered) == (True, False)
    consumer.close()


def test_no_size_near_4_mib_breaks_a_default_client(client):
    delivered = []
    for short_by in [65536, 8192, 4400, 4200, 4096, 100, 0]:
        client.publish(b"x" * (4 * MIB - short_by))
        response = client.pull()
        assert len(response.deliveries) + len(response.oversized) == 1
        delivered.append(bool(response.deliveries))
        client.topology.PurgeQueue(topology_pb2.PurgeQueueRequest(name="jobs"))
    assert delivered[0] and not delivered[-1]


def test_a_body_over_the_limit_is_refused_with_the_limit(client):
    with pytest.raises(grpc.RpcError) as refusal:
        client.publish(b"x" * (16 * MIB + 1))
    assert str(16 * MIB) in refusal.value.details()
    assert client.counts() == (0, 0)
