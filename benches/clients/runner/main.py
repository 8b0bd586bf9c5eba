"""Each client library's enqueue and work rate, beside what its users would otherwise pick.

Each language has a program, `bench SYSTEM PHASE URL COUNT CONCURRENCY PREFETCH`. It enqueues or
works COUNT jobs of 1 KiB, checks the queue's length, and prints the seconds that it took.
"""

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import servers
from languages import LANGUAGES, Peer, Setting

ROOT = Path(__file__).resolve().parents[3]
BUILT = ROOT / "target" / "clients"
PHASES = ("enqueue", "work")
RUN_SECONDS = 600

Rates = dict[tuple[str, str, str, Setting], list[float]]
"""Jobs a second in each round, by language, system, phase and setting."""


def measure(name: str, system: str, options: argparse.Namespace, rates: Rates) -> None:
    language = LANGUAGES[name]
    peer = language.peer if system == "peer" else None
    # Not in the system's temporary folder, which may be in memory, where a sync is free.
    with TemporaryDirectory(dir=BUILT) as path:
        folder = Path(path)
        with peer.server(folder) if peer else servers.leveret(folder, options.server) as url:
            for setting, phase in product(language.settings, PHASES):
                jobs = round((setting.peer_jobs if peer else setting.jobs) * options.scale)
                numbers = map(str, [jobs, setting.concurrency, setting.prefetch])
                command = [str(BUILT / name / "bench"), system, phase, url, *numbers]
                printed = subprocess.check_output(command, text=True, timeout=RUN_SECONDS)
                rate = jobs / float(printed.splitlines()[-1])
                print(f"{name} {system} {title(phase, setting)}: {rate:,.0f}", file=sys.stderr)
                rates[name, system, phase, setting].append(rate)


def title(phase: str, setting: Setting) -> str:
    if phase == "enqueue":
        return phase
    return f"work, {setting.concurrency:,} at once, {setting.prefetch:,} held"


def compare(ours: list[float], theirs: list[float], peer: Peer, has_goal: bool) -> list[str]:
    ratio = median(ours) / median(theirs)
    rounds = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    goal = f"{peer.goal}x: {'met' if ratio >= peer.goal else 'missed'}" if has_goal else ""
    spread = f"{rounds[0]:.1f} to {rounds[-1]:.1f}"
    return [peer.name, f"{median(theirs):,.0f}", f"{ratio:.1f}x", spread, goal]


def print_table(names: list[str], rates: Rates) -> None:
    print("| Library | Phase | Jobs/s | Peer | Its jobs/s | Ratio | By round | Goal |")
    print("| --- " * 8 + "|")
    for name in names:
        language = LANGUAGES[name]
        fastest = language.settings[0]
        rows = [("enqueue", fastest), *(("work", setting) for setting in language.settings)]
        for (system, library), (phase, setting) in product(language.interfaces.items(), rows):
            ours, theirs = rates[name, system, phase, setting], rates[name, "peer", phase, setting]
            beside = [""] * 5
            if language.peer and theirs:
                beside = compare(ours, theirs, language.peer, has_goal=setting == fastest)
            cells = [library, title(phase, setting), f"{median(ours):,.0f}", *beside]
            print(f"| {' | '.join(cells)} |")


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
