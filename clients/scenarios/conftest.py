"""Each scenario has a server of its own, with a queue `jobs`, and runs once for each library."""

import os
from contextlib import closing

import pytest
from driver import Agent, until
from relay import Relay

import leveret
from leveret.v1 import broker_pb2, topology_pb2
from leveret.v1.broker_pb2_grpc import BrokerStub
from leveret.v1.topology_pb2_grpc import TopologyStub

LIBRARIES = os.environ["LANGUAGES"].replace("python", "python python-asyncio").split()


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture
def another_library(library):
    """The next in a ring, so that each library is tried on both sides."""
    return LIBRARIES[(LIBRARIES.index(library) + 1) % len(LIBRARIES)]


@pytest.fixture
def server(leveret_server):
    return leveret_server


class Onlooker(leveret.Client):
    """The test's own client, which sets the scene and sees what came of it."""

    def job(self, body, **options):
        return self.enqueue("jobs", body, keep_outcome=True, **options)

    def queue(self, name="jobs"):
        request = topology_pb2.GetQueueRequest(name=name)
        return TopologyStub(self.channel).GetQueue(request, wait_for_ready=True).queue

    def pull(self, queue="jobs", seconds=0, **options):
        """All that waits. One call returns only what is in memory, if any is."""
        request = broker_pb2.PullRequest(
            queue=queue, max_messages=10_000, wait={"seconds": seconds}, **options
        )
        taken = []
        while some := BrokerStub(self.channel).Pull(request, wait_for_ready=True).deliveries:
            taken += some
            request.ClearField("wait")
        return taken

    def first_words(self):
        """Takes all that waits in `jobs`."""
        deliveries = self.pull(lease={"seconds": 3600}, max_response_bytes=64 << 20)
        return [delivery.message.body[:20].decode().split()[0] for delivery in deliveries]

    def until_state(self, job, state):
        until(lambda: self.get(job).state == state, f"the state {state}")
        return self.get(job)


@pytest.fixture
def onlooker(server):
    with Onlooker() as onlooker:
        onlooker.declare_queue("jobs", backoff=0.01)
        yield onlooker


@pytest.fixture
def start(library, onlooker):
    """Starts an agent, which ends with the test."""
    agents = []

    def start(publish_timeout_ms=None, library=library, **environment):
        arguments = [str(publish_timeout_ms)] if publish_timeout_ms else []
        agents.append(Agent(library, arguments, environment))
        return agents[-1]

    yield start
    for agent in agents:
        agent.kill()


@pytest.fixture
def agent(start):
    return start()


@pytest.fixture
def relay(server):
    with closing(Relay(server.grpc)) as relay:
        yield relay


@pytest.fixture
def gate(tmp_path):
    """A file that handlers wait for."""
    return tmp_path / "gate"
