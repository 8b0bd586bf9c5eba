import time

import pytest

import leveret


@pytest.fixture
def client(leveret_server):
    with leveret.Client() as client:
        client.declare_queue("jobs", backoff=0.01)
        yield client


@pytest.fixture
def until():
    def until(condition):
        while not condition():  # The test's timeout ends this.
            time.sleep(0.01)

    return until
