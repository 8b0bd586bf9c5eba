"""The scenarios' end of an agent. README.md has the protocol."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

BUILT = Path(__file__).resolve().parents[2] / "target" / "clients"
PATIENCE_SECONDS = 60

T = TypeVar("T")


def until(condition: Callable[[], T | None], what: str = "the condition") -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return value


class Agent:
    def __init__(self, library: str, arguments: list[str], environment: dict[str, str]) -> None:
        """`library` is a language, or a language and an interface, such as `python-asyncio`."""
        language, dash, interface = library.partition("-")
        self.process = subprocess.Popen(
            [BUILT / language / f"agent{dash}{interface}", *arguments],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            process_group=0,
        )
        self._numbers = count(1)
        self.answers: dict[int, Any] = {}
        self._events: list[Any] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in map(json.loads, lines):
                if "event" in line:
                    self._events.append(line)
                else:
                    self.answers[line["n"]] = line

    def _until(self, condition: Callable[[], T | None], what: str) -> T:
        def while_alive() -> T | None:
            is_alive, value = self._reader.is_alive(), condition()
            assert value or is_alive, f"the agent ended before {what}"
            return value

        return until(while_alive, what)

    def begin(self, op: str, **fields: Any) -> int:
        assert self.process.stdin
        n = next(self._numbers)
        print(json.dumps({"n": n, "op": op, **fields}), file=self.process.stdin, flush=True)
        return n

    def answer(self, n: int) -> Any:
        return self._until(lambda: self.answers.get(n), f"the answer to command {n}")

    def ok(self, n: int) -> Any:
        assert not (error := self.answer(n).get("error")), error
        return self.answer(n).get("ok")

    def error(self, n: int) -> Any:
        assert self.answer(n).get("error"), self.answer(n)
        return self.answer(n)["error"]

    def do(self, op: str, **fields: Any) -> Any:
        return self.ok(self.begin(op, **fields))

    def refusal(self, op: str, **fields: Any) -> Any:
        return self.error(self.begin(op, **fields))

    def enqueue(self, body: str, queue: str = "jobs", **options: Any) -> dict[str, str]:
        """Returns the fields by which `wait`, `get` and `cancel` name the job."""
        [outcome] = self.do("publish", messages=[{"queue": queue, "body": body, **options}])
        assert outcome.get("ok"), outcome
        return {"queue": outcome["ok"]["queue"], "id": outcome["ok"]["id"]}

    def events(self, kind: str, at_least: int = 0) -> list[Any]:
        def so_far() -> list[Any]:
            return [event for event in self._events if event["event"] == kind]

        self._until(lambda: len(so_far()) >= at_least, f"{at_least} {kind} events")
        return so_far()

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
        self.process.wait()
        self._reader.join()
        assert self.process.stdin
        self.process.stdin.close()
