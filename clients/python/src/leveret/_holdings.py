"""What a consumer holds, runs and has yet to settle. It has no thread, lock or socket."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ._connection import MIB
from .job import CancelReason, Job
from .v1 import broker_pb2 as pb

BATCH = 10_000
_SETTLE_BYTES = MIB // 2  # The server takes 1 MiB.


@dataclass(slots=True)
class _Report:
    """A job has at most one progress report unanswered. This is the one to follow it."""

    next: pb.Progress | None = None


class Holdings:
    def __init__(self, concurrency: int, prefetch: int, start: Callable[[Job], None]) -> None:
        self._concurrency, self._prefetch, self._start = concurrency, prefetch, start
        self._held: dict[bytes, Job] = {}
        self._unstarted: deque[Job] = deque()
        self.running: set[Job] = set()
        self._lost: set[Job] = set()
        """Running, but no longer held."""
        self._reports: dict[bytes, _Report] = {}
        self.unsent: deque[pb.Settlement] = deque()
        self._unanswered: deque[list[pb.Settlement]] = deque()
        self.put_off: list[pb.Settlement] = []
        """The server's disk had no room for these. Their jobs are still held."""
        self._is_stopping = False

    @property
    def flow(self) -> int:
        """The prefetch to ask for. A handler whose job is lost still takes up its place."""
        return 0 if self._is_stopping else max(self._prefetch - len(self._lost), 0)

    @property
    def is_settled(self) -> bool:
        """The server has confirmed every settlement."""
        return not (self.unsent or self._unanswered or self.put_off)

    @property
    def is_empty(self) -> bool:
        return not self._held and self.is_settled

    def take(self, job: Job) -> None:
        if self._is_stopping:
            return self._release(job)
        self._held[job._receipt] = job
        self._unstarted.append(job)
        self._start_next()

    def finish(self, job: Job, settlement: pb.Settlement) -> None:
        receipt = settlement.receipt = job._receipt
        self.running.remove(job)
        self._lost.discard(job)
        report = self._reports.pop(receipt, None)
        if self._held.pop(receipt, None):
            if report and report.next:
                self.unsent.append(pb.Settlement(receipt=receipt, progress=report.next))
            if job.cancel_reason == "shutdown":
                # Even if it returned: it may have done so early, because it was told to stop.
                self._release(job)
            else:
                self.unsent.append(settlement)
        self._start_next()

    def report(self, receipt: bytes, progress: pb.Progress) -> None:
        if receipt in self._reports:
            self._reports[receipt].next = progress
        elif receipt in self._held:
            self._reports[receipt] = _Report()
            self.unsent.append(pb.Settlement(receipt=receipt, progress=progress))

    def next_request(self) -> pb.SettleRequest:
        batch: list[pb.Settlement] = []
        size = 0
        while self.unsent and size < _SETTLE_BYTES and len(batch) < BATCH:
            batch.append(self.unsent.popleft())
            size += batch[-1].ByteSize()
        self._unanswered.append(batch)
        return pb.SettleRequest(settlements=batch)

    def answered(self, response: pb.SettleResponse) -> None:
        batch = self._unanswered.popleft()
        if not self._reports and pb.SETTLE_OUTCOME_DISK_FULL not in response.outcomes:
            return
        for settlement, outcome in zip(batch, response.outcomes, strict=True):
            if outcome == pb.SETTLE_OUTCOME_DISK_FULL:
                self.put_off.append(settlement)
            elif report := self._reports.pop(settlement.receipt, None):
                self.heed(settlement.receipt, outcome)
                if report.next:
                    self.report(settlement.receipt, report.next)

    def try_again(self) -> None:
        self.unsent += self.put_off
        self.put_off.clear()

    def heed(self, receipt: bytes, outcome: pb.SettleOutcome.ValueType) -> None:
        """Acts on what the server says of a job that should still be held."""
        if outcome == pb.SETTLE_OUTCOME_CANCELLED:
            self.stop(receipt, "cancelled")
        elif outcome != pb.SETTLE_OUTCOME_APPLIED:
            self.stop(receipt, "lease_lost")

    def stop(self, receipt: bytes, reason: CancelReason) -> None:
        job = self._held.get(receipt)
        if job is None:
            return
        # One that is out of time keeps its place in the prefetch until it is settled.
        is_still_held = reason != "lease_lost"
        if job in self.running:
            job._cancel(reason)
            if not is_still_held:
                del self._held[receipt]
                self._lost.add(job)
        else:
            del self._held[receipt]
            self._unstarted.remove(job)
            if is_still_held:
                self._release(job)

    def stop_all(self, reason: CancelReason) -> None:
        for receipt in list(self._held):
            self.stop(receipt, reason)

    def take_no_more(self) -> None:
        self._is_stopping = True
        while self._unstarted:
            job = self._unstarted.popleft()
            if self._held.pop(job._receipt, None):
                self._release(job)

    def resume(self) -> list[bytes]:
        """After a break: sends what was unanswered again, and lists the receipts to hold on to."""
        self.try_again()
        while self._unanswered:
            self.unsent.extendleft(reversed(self._unanswered.pop()))
        return list(dict.fromkeys([*self._held, *(it.receipt for it in self.unsent)]))[:BATCH]

    def forget(self) -> None:
        """The queue has gone. What it had delivered is still handled, but not settled."""
        for collection in (self._held, self._reports, self.unsent, self._unanswered, self.put_off):
            collection.clear()

    def _release(self, job: Job) -> None:
        self.unsent.append(pb.Settlement(receipt=job._receipt, release=pb.Release()))

    def _start_next(self) -> None:
        if self._unstarted and len(self.running) < self._concurrency:
            job = self._unstarted.popleft()
            self.running.add(job)
            self._start(job)
