"""Fixtures that pytest finds by itself once this package is installed."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from .testing import Server


@pytest.fixture
def leveret_server(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    """A running server for this test alone. A client with default settings connects to it."""
    with Server(tmp_path / "leveret") as server:
        # The developer's own settings are for another server.
        for name in ("USER", "PASSWORD", "PASSWORD_FILE", "CA_CERT", "CLIENT_CERT", "CLIENT_KEY"):
            monkeypatch.delenv(f"LEVERET_{name}", raising=False)
        monkeypatch.setenv("LEVERET_URL", server.url)
        yield server
