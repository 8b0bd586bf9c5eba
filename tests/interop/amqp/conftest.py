"""The tests share one Leveret, or use the server at AMQP_URL.

All but those marked `leveret_only` pass on RabbitMQ 4.2.5 too: they are the record of what it does.
"""

import os
from collections.abc import Iterator
from typing import Any

import pytest
from channel import QUORUM, Channel, Declared
from fields import Table
from leveret.testing import Server
from pika.spec import Exchange, Queue
from wire import CAPABILITIES, Connection


class Broker:
    """Makes a test's connections, and cleans up after them."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.connections: list[Connection] = []
        self.declared = Declared()

    def dial(self) -> Connection:
        """A connection on which nothing has been said."""
        self.connections.append(Connection(self.url))
        return self.connections[-1]

    def channel(
        self, confirms: bool = True, capabilities: tuple[str, ...] = CAPABILITIES, **tuning: Any
    ) -> Channel:
        """A channel on a new connection."""
        connection = self.dial()
        connection.open(connection.log_in(capabilities), **tuning)
        return Channel(connection, self.declared, confirms)

    def hang_up(self) -> None:
        for connection in self.connections:
            connection.socket.close()

    def remove_declared(self) -> None:
        channel = self.channel(confirms=False)
        for queue in self.declared.queues:
            channel.call(Queue.Delete(queue=queue))
        for exchange in self.declared.exchanges:
            channel.call(Exchange.Delete(exchange=exchange))
        channel.connection.close()


@pytest.fixture(scope="session")
def shared_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    if "AMQP_URL" in os.environ:
        yield os.environ["AMQP_URL"]
    else:
        with Server(tmp_path_factory.mktemp("amqp")) as server:
            yield server.amqp_url


@pytest.fixture
def broker(request: pytest.FixtureRequest, shared_url: str) -> Iterator[Broker]:
    """A test that also asks for `server` talks to that one, and may restart it."""
    own = "server" in request.fixturenames
    broker = Broker(request.getfixturevalue("server").amqp_url if own else shared_url)
    yield broker
    broker.hang_up()
    if not own:
        broker.remove_declared()


@pytest.fixture
def ch(broker: Broker) -> Channel:
    """It has confirms, so a message is in its queues when `publish` returns."""
    return broker.channel()


@pytest.fixture(params=[{}, QUORUM], ids=["classic", "quorum"])
def either_type(request: pytest.FixtureRequest) -> Table:
    return request.param
