"""Each client library's enqueue and work rate, beside what its users would otherwise pick."""

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import servers

ROOT = Path(__file__).resolve().parents[3]
BUILT = ROOT / "target" / "clients"
PHASES = ("enqueue", "work")
RUN_SECONDS = 600


@dataclass(frozen=True)
class Peer:
    name: str
    server: Callable[[Path], AbstractContextManager[str]]
    jobs: int
    goal: int


@dataclass(frozen=True)
class Language:
    interfaces: dict[str, str]
    """The name of each row, by the SYSTEM that its program takes."""
    jobs: int
    """Each count makes for a run of some seconds."""
    peer: Peer | None


LANGUAGES = {
    "python": Language(
        {"leveret": "Python", "leveret-asyncio": "Python, asyncio"},
        200_000,
        Peer("Celery, RabbitMQ quorum queue", servers.rabbitmq, 10_000, goal=10),
    ),
    "typescript": Language(
        {"leveret": "TypeScript"}, 200_000, Peer("BullMQ, Valkey", servers.valkey, 30_000, goal=5)
    ),
    "go": Language(
        {"leveret": "Go"},
        1_000_000,
        Peer("amqp091-go, RabbitMQ quorum queue", servers.rabbitmq, 100_000, goal=3),
    ),
    "java": Language(
        {"leveret": "Java"},
        1_000_000,
        Peer("amqp-client, RabbitMQ quorum queue", servers.rabbitmq, 100_000, goal=3),
    ),
    "rust": Language({"leveret": "Rust"}, 1_000_000, None),
}

Rates = dict[tuple[str, str, str], list[float]]
"""Jobs a second in each round, by language, system and phase."""


def measure(name: str, system: str, options: argparse.Namespace, rates: Rates) -> None:
    language = LANGUAGES[name]
    peer = language.peer if system == "peer" else None
    jobs = round((peer or language).jobs * options.scale)
    # Not in the system's temporary folder, which may be in memory, where a sync is free.
    with TemporaryDirectory(dir=BUILT) as path:
        folder = Path(path)
        with peer.server(folder) if peer else servers.leveret(folder, options.server) as url:
            for phase in PHASES:
                command = [str(BUILT / name / "bench"), system, phase, url, str(jobs)]
                printed = subprocess.check_output(command, text=True, timeout=RUN_SECONDS)
                rate = jobs / float(printed.splitlines()[-1])
                print(f"{name} {system} {phase}: {rate:,.0f} a second", file=sys.stderr)
                rates[name, system, phase].append(rate)


def print_table(names: list[str], rates: Rates) -> None:
    print("| Library | Phase | Jobs a second | Peer | Its jobs a second | Ratio | Goal |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name in names:
        peer = LANGUAGES[name].peer
        for system, title in LANGUAGES[name].interfaces.items():
            for phase in PHASES:
                ours = median(rates[name, system, phase])
                beside = ["", "", "", ""]
                if peer and rates[name, "peer", phase]:
                    theirs = median(rates[name, "peer", phase])
                    goal = f"{peer.goal}x: {'met' if ours >= peer.goal * theirs else 'missed'}"
                    beside = [peer.name, f"{theirs:,.0f}", f"{ours / theirs:.1f}x", goal]
                print(f"| {' | '.join([title, phase, f'{ours:,.0f}', *beside])} |")


def main() -> None:
    parser = argparse.ArgumentParser("benches/clients/run", description=__doc__)
    parser.add_argument("languages", nargs="*", metavar="LANGUAGE", help="default: all")
    parser.add_argument("--server", type=Path, help="default: a release build, made now")
    parser.add_argument("--rounds", type=int, default=3, help="the figure is their median")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of jobs")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    names = options.languages or list(LANGUAGES)
    if unknown := set(names) - set(LANGUAGES):
        parser.error(f"{min(unknown)} is not one of {', '.join(LANGUAGES)}")
    peers = {name: peer for name in names if (peer := LANGUAGES[name].peer) and not options.alone}
    for program in {f"{peer.server.__name__}-server" for peer in peers.values()}:
        if not shutil.which(program):
            parser.error(f"{program} is not on the PATH; install it, or give --alone")

    if not options.server:
        build = ["cargo", "build", "--release", "--bin", "leveret", "--target-dir", "target"]
        subprocess.run(build, cwd=ROOT, check=True)
        options.server = ROOT / "target" / "release" / "leveret"
    for name in names:
        subprocess.run([ROOT / "clients" / name / "bench"], stdout=sys.stderr, check=True)
    rates: Rates = defaultdict(list)
    for _ in range(options.rounds):
        for name in names:
            for system in [*LANGUAGES[name].interfaces, *(["peer"] if name in peers else [])]:
                measure(name, system, options, rates)
    print_table(names, rates)


if __name__ == "__main__":
    main()
