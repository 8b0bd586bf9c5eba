"""Each test can have a real server, from the Python package's fixture."""

import contextlib
import os

import pika
import pytest
from api import Api


def pytest_runtest_setup(item):
    if "AMQP_URL" in os.environ and item.get_closest_marker("leveret_only"):
        pytest.skip("AMQP_URL names another server")


@pytest.fixture
def server(leveret_server):
    return leveret_server


@pytest.fixture
def api(request):
    """The management API of `server`, or of the throwaway RabbitMQ at MANAGEMENT_ADDRESS."""
    if "MANAGEMENT_ADDRESS" not in os.environ:
        return Api(request.getfixturevalue("server").http)
    api = Api(os.environ["MANAGEMENT_ADDRESS"])
    api.reset()
    return api


@pytest.fixture
def connect(request, api):
    """Opens an AMQP connection to the server behind `api`."""
    url = os.environ.get("AMQP_URL") or request.getfixturevalue("server").amqp_url
    opened = []

    def connect(credentials="guest:guest", **client_properties):
        parameters = pika.URLParameters(url.replace("guest:guest", credentials))
        parameters.client_properties = client_properties
        opened.append(pika.BlockingConnection(parameters))
        return opened[-1]

    yield connect
    for connection in opened:
        with contextlib.suppress(pika.exceptions.AMQPError):
            connection.close()
