"""A real server for each test, on a folder and a port of its own."""

import json
import os
import subprocess
import time

import pytest


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.process = None
        self.address = None

    def start(self):
        """Returns once the server is ready. The address is new each time."""
        ready = self.folder / "ready.json"
        ready.unlink(missing_ok=True)
        command = [os.environ["LEVERET_BINARY"], "serve", "--grpc-addr", "127.0.0.1:0"]
        command += ["--amqp-addr", "127.0.0.1:0"]
        command += ["--data-dir", self.folder / "data", "--ready-file", ready]
        clean = {name: text for name, text in os.environ.items() if not name.startswith("LEVERET_")}
        self.process = subprocess.Popen(command, env=clean)
        while not ready.exists():
            assert self.process.poll() is None, "the server ended while starting"
            time.sleep(0.005)
        self.address = json.loads(ready.read_text())["grpc"]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    try:
        server.start()
        yield server
    finally:
        server.kill()
