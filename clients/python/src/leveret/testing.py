"""A throwaway server that a test can kill, and start again on the same ports."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Self

_PATIENCE_SECONDS = 60


class Server:
    """The real server, on loopback, with its data in `folder`. A `with` block starts and ends it.

    `flags` and `environment` apply at the next start. `grpc` and `amqp` are its addresses.
    """

    def __init__(self, folder: Path, binary: str | os.PathLike[str] | None = None) -> None:
        """`binary` defaults to `LEVERET_BINARY`, or else to `leveret` on the PATH."""
        wanted = os.fspath(binary or os.environ.get("LEVERET_BINARY") or "leveret")
        if not (found := shutil.which(wanted)):
            raise FileNotFoundError(
                f"cannot run {wanted!r}; put the server on the PATH, or name it in LEVERET_BINARY"
            )
        self.binary = os.path.abspath(found)
        self.folder = folder
        self.flags: list[str] = []
        self.environment = {
            name: text for name, text in os.environ.items() if not name.startswith("LEVERET_")
        }
        self.process: subprocess.Popen[bytes] | None = None
        self._reservations = [reserve_port() for _ in range(3)]
        addresses = (f"127.0.0.1:{it.getsockname()[1]}" for it in self._reservations)
        self.grpc, self.amqp, self.http = addresses

    @property
    def url(self) -> str:
        return f"http://{self.grpc}"

    @property
    def amqp_url(self) -> str:
        return f"amqp://guest:guest@{self.amqp}/%2F"

    def start(self) -> None:
        """Returns once the server is ready."""
        if self.process and self.process.poll() is None:
            raise RuntimeError("the server is already running")
        self.folder.mkdir(parents=True, exist_ok=True)
        ready = self.folder / "ready.json"
        ready.unlink(missing_ok=True)
        command = [self.binary, "serve", *self.flags]
        command += ["--grpc-addr", self.grpc, "--amqp-addr", self.amqp, "--http-addr", self.http]
        command += ["--data-dir", str(self.folder / "data"), "--ready-file", str(ready)]
        self.process = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not ready.exists():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError("the server did not start; its standard error says why")
            time.sleep(0.005)

    def kill(self) -> None:
        """As `kill -9` does. The data and the ports stay."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self) -> None:
        """A clean stop, by SIGTERM."""
        if self.process:
            self.process.terminate()
            self.process.wait(_PATIENCE_SECONDS)

    def restart(self) -> None:
        """A crash, and a start after it."""
        self.kill()
        self.start()

    def close(self) -> None:
        self.kill()
        for reservation in self._reservations:
            reservation.close()

    def cli(self, *arguments: str, input: str = "") -> str:
        """Runs a client command, which must succeed, and returns what it printed."""
        return subprocess.run(
            [self.binary, *arguments],
            env={"LEVERET_URL": self.url} | self.environment,
            input=input,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def reserve_port() -> socket.socket:
    """Bound but never listening: on Linux, the port stays ours while its server is down."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation
