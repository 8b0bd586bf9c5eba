"""Fresh servers on loopback, each syncing before it confirms. Each yields its URL."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from leveret.testing import Server, reserve_port

PATIENCE_SECONDS = 120


@contextmanager
def leveret(folder: Path, binary: Path) -> Iterator[str]:
    with Server(folder, binary) as server:
        yield server.url


@contextmanager
def valkey(folder: Path) -> Iterator[str]:
    with ExitStack() as stack:
        port = free_port(stack)
        command = ["valkey-server", "--bind", "127.0.0.1", "--port", port, "--dir", str(folder)]
        # The append-only file holds everything, so snapshots would only cost it time.
        command += ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        stack.enter_context(listening(command, port, folder, {}))
        yield f"redis://127.0.0.1:{port}"


@contextmanager
def rabbitmq(folder: Path) -> Iterator[str]:
    with ExitStack() as stack:
        epmd, amqp, distribution = (free_port(stack) for _ in range(3))
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{amqp}\n")
        # Left to itself, Erlang starts a name server that outlives the benchmark.
        command = ["epmd", "-address", "127.0.0.1", "-port", epmd]
        stack.enter_context(listening(command, epmd, folder, {}))
        files = {
            "ERL_CRASH_DUMP": "crash.dump",
            "RABBITMQ_CONF_ENV_FILE": "rabbitmq-env.conf",
            "RABBITMQ_CONFIG_FILE": "rabbitmq.conf",
            "RABBITMQ_CONFIG_FILES": "conf.d",
            "RABBITMQ_ADVANCED_CONFIG_FILE": "advanced.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": "data",
            "RABBITMQ_LOG_BASE": "logs",
        }
        environment = {name: str(folder / file) for name, file in files.items()} | {
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": epmd,
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "bench@localhost",
            "RABBITMQ_DIST_PORT": distribution,
            # With this and -noinput, the script becomes the server.
            "RABBITMQ_ALLOW_INPUT": "true",
        }
        stack.enter_context(listening(["rabbitmq-server", "-noinput"], amqp, folder, environment))
        yield f"amqp://guest:guest@127.0.0.1:{amqp}/"


def free_port(stack: ExitStack) -> str:
    return str(stack.enter_context(reserve_port()).getsockname()[1])


@contextmanager
def listening(
    command: list[str], port: str, folder: Path, environment: dict[str, str]
) -> Iterator[None]:
    log = folder / f"{command[0]}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not accepts(int(port)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
