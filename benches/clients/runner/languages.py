"""What each library is timed on, and against what."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import servers


@dataclass(frozen=True)
class Setting:
    """How both sides work. Each count makes for a run of some seconds."""

    concurrency: int
    prefetch: int
    jobs: int
    peer_jobs: int = 0


@dataclass(frozen=True)
class Peer:
    name: str
    server: Callable[[Path], AbstractContextManager[str]]
    goal: int


@dataclass(frozen=True)
class Language:
    interfaces: dict[str, str]
    """The name of each row, by the SYSTEM that its program takes."""
    peer: Peer | None
    settings: list[Setting]
    """The first is for speed, and has the goal. The others leave the prefetch at its default."""


DEFAULTS = Setting(1, 1, 5_000, 2_000)

LANGUAGES = {
    "python": Language(
        {"leveret": "Python", "leveret-asyncio": "Python, asyncio"},
        Peer("Celery", servers.rabbitmq, goal=10),
        [Setting(16, 1024, 150_000, 10_000), Setting(16, 16, 20_000, 5_000), DEFAULTS],
    ),
    "typescript": Language(
        {"leveret": "TypeScript"},
        Peer("BullMQ", servers.valkey, goal=5),
        # BullMQ holds as many jobs as it runs, and is at its fastest with 100.
        [Setting(100, 100, 300_000, 50_000), DEFAULTS],
    ),
    "go": Language(
        {"leveret": "Go"},
        Peer("amqp091-go", servers.rabbitmq, goal=3),
        [
            # RabbitMQ gains a little up to here, and nothing beyond.
            Setting(100, 4000, 1_000_000, 200_000),
            Setting(100, 100, 200_000, 50_000),
            DEFAULTS,
        ],
    ),
    "java": Language(
        {"leveret": "Java"},
        Peer("amqp-client", servers.rabbitmq, goal=3),
        # RabbitMQ's client runs one delivery of a channel at a time.
        [Setting(1, 4000, 1_000_000, 200_000), DEFAULTS],
    ),
    "rust": Language(
        {"leveret": "Rust"},
        None,
        [Setting(100, 4000, 1_000_000), Setting(100, 100, 200_000), DEFAULTS],
    ),
}
