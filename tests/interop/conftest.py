"""Each test can have a real server, from the Python package's fixture."""

import pytest


@pytest.fixture
def server(leveret_server):
    return leveret_server
