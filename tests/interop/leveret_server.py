"""A real server, on a folder and ports of its own. It is a pytest plugin."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest


class Server:
    """`grpc` and `amqp` are its addresses. `flags` and `environment` apply at the next start."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.flags: list[str] = []
        self.environment = {
            name: text for name, text in os.environ.items() if not name.startswith("LEVERET_")
        }
        self.process: subprocess.Popen[bytes] | None = None
        self.grpc = ""
        # Bound but never listening: the port stays ours while clients wait out a restart.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.amqp = "{}:{}".format(*self.reservation.getsockname())

    @property
    def amqp_url(self) -> str:
        return f"amqp://guest:guest@{self.amqp}/%2F"

    def start(self) -> None:
        """Returns once the server is ready. Only the AMQP address outlives a restart."""
        ready = self.folder / "ready.json"
        ready.unlink(missing_ok=True)
        command = [os.environ["LEVERET_BINARY"], "serve", *self.flags]
        command += ["--grpc-addr", "127.0.0.1:0", "--amqp-addr", self.amqp]
        command += ["--data-dir", str(self.folder / "data"), "--ready-file", str(ready)]
        self.process = subprocess.Popen(command, env=self.environment)
        while not ready.exists():
            assert self.process.poll() is None, "the server ended while starting"
            time.sleep(0.005)
        addresses = json.loads(ready.read_text())
        self.grpc, self.amqp = addresses["grpc"], addresses["amqp"]

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def cli(self, *arguments: str, input: str | None = None) -> str:
        """Runs a client command, which must succeed, and returns what it printed."""
        return subprocess.run(
            [os.environ["LEVERET_BINARY"], *arguments],
            env=self.environment | {"LEVERET_URL": f"http://{self.grpc}"},
            input=input or "",
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout


@contextmanager
def running(folder: Path) -> Iterator[Server]:
    server = Server(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()
        server.reservation.close()


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with running(tmp_path) as server:
        yield server
