"""The dashboard's list of running and failed runs, with the ends of their logs."""

import time
from contextlib import suppress
from dataclasses import dataclass

from pbo_hpc import formatting
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.store.runs import Run
from pbo_hpc.views.snapshot import Snapshot

MOST_LISTED = 40  # of each kind; each costs a read from a shared file system
LINES = {"running": 3, "failed": 20}
REREAD = 5.0  # seconds between reads of a log that is still growing


@dataclass(frozen=True)
class Listed:
    run: Run
    path: str
    log: str


class RunList:
    """Reads files, so it is for the controller's thread. A failed run's log is read once."""

    def __init__(self) -> None:
        self.running: list[Listed] = []
        self.failed: list[Listed] = []
        self._rows, self._due = -1, 0.0

    def update(self, snapshot: Snapshot) -> None:
        ledger = snapshot.ledger
        if ledger.rows == self._rows and time.monotonic() < self._due:
            return
        self._rows, self._due = ledger.rows, time.monotonic() + REREAD
        known = {each.run.number: each for each in self.failed}
        self.running = [_listed(snapshot, run) for run in ledger.having("running")[:MOST_LISTED]]
        self.failed = [
            old if (old := known.get(run.number)) and old.run == run else _listed(snapshot, run)
            for run in ledger.having("failed", "abandoned")[::-1][:MOST_LISTED]
        ]


def _listed(snapshot: Snapshot, run: Run) -> Listed:
    with suppress(OSError):  # a display must not end the campaign
        if path := snapshot.log(run):
            lines = tail(path, LINES["running" if run.open else "failed"]).strip("\n").split("\n")
            return Listed(run, str(path), "\n".join(map(formatting.printable, lines)))
    return Listed(run, "", "")
