"""Runs the programs that `run` has built."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

PATIENCE_SECONDS = 60


class Program:
    """A program in the background, with its output and its errors in one file."""

    def __init__(self, command, env, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command,
                env=os.environ | env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def type(self, *lines):
        self.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.stdin.flush()

    def wait_for(self, pattern, times=1):
        """Returns all matches since the program began, once there are enough."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(found := re.findall(pattern, self.output())) < times:
            assert self.process.poll() is None, f"the program ended before {pattern!r}"
            assert time.monotonic() < deadline, f"{pattern!r} came {len(found)} of {times} times"
            time.sleep(0.02)
        return found

    def kill(self):
        """Kills the program's children too."""
        if not self.process.stdin.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process.stdin.close()


@pytest.fixture
def server(leveret_server):
    return leveret_server


@pytest.fixture
def start(tmp_path):
    """Starts a `Program`, which ends with the test. A failing test shows its output."""
    programs = []

    def start(*command, **env):
        programs.append(Program(command, env, tmp_path / f"program-{len(programs)}.log"))
        return programs[-1]

    yield start
    for program in programs:
        program.kill()
        print(program.output())


@pytest.fixture
def run():
    """Runs a program to a successful end, and returns the lines that it printed."""

    def run(*command, input="", **env):
        return subprocess.run(
            command,
            env=os.environ | env,
            input=input,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
            check=True,
        ).stdout.splitlines()

    return run


@pytest.fixture
def built():
    return Path(os.environ["BUILT_CLIENTS"])


@pytest.fixture
def java(built):
    """The start of the command that runs a class of a Maven module."""

    def java(module):
        folder = built / "java" / module
        classpath = f"{folder / 'classes'}:{(folder / 'classpath').read_text()}"
        utf8 = ["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]
        # The optimising compiler only slows a short run.
        return ["java", "-XX:TieredStopAtLevel=1", *utf8, "-classpath", classpath]

    return java
