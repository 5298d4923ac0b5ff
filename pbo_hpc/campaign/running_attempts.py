"""The attempts in flight: start them, find them again after a restart, and see how they end.

The files in an attempt's folder are the truth. A Dask future only says "look now".
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pbo_hpc.simulator.attempt import CANCELLED, LOST_AFTER, Attempt, Claim, Outcome, Slot
from pbo_hpc.simulator.diagnosis import OUT_OF_MEMORY
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.store import runs
from pbo_hpc.store.ledger import Ledger

if TYPE_CHECKING:
    from distributed import Future

LOOK_EVERY = 2.0  # seconds between looks at an attempt's folder, unless its task ends
LONGEST_GAP = 30.0  # seconds between two looks; after a longer gap, we were suspended ourselves

log = logging.getLogger(__name__)

JobEnding = Callable[[str, float], str | None]
IsSuspended = Callable[[str], bool]


@dataclass
class RunningAttempt:
    """What this controller has learnt of one attempt. Times are monotonic."""

    run: int
    number: int
    attempt: Attempt
    slot: Slot | None = None
    address: str | None = None
    future: "Future | None" = None
    dispatched: float = 0.0
    claim: Claim | None = None
    job: str | None = None
    job_known: float = 0.0
    heartbeat: float = 0.0
    heard: float = field(default_factory=time.monotonic)
    looked: float = 0.0
    cancelled: bool = False
    trouble: str = ""  # what its task said when it last failed, as when `sbatch` refuses
    errors: int = 0

    def cancel(self) -> None:
        if not self.cancelled:
            self.attempt.cancel()
            self.cancelled, self.looked = True, 0.0

    def look(self, job_ending: JobEnding, is_suspended: IsSuspended) -> Outcome | None:
        """The outcome, or one of our own if it can no longer come."""
        before, self.looked = self.looked, time.monotonic()
        self._read_files()
        if self.looked - before > LONGEST_GAP or (self.job and is_suspended(self.job)):
            self.heard = self.looked
        lost = self._lost(job_ending)  # asked first: a supervisor publishes, and then ends
        if outcome := self.attempt.outcome():
            return outcome
        if lost:
            self.attempt.cancel()  # in case it lives after all
        return lost

    def _read_files(self) -> None:
        if self.claim is None and (claim := self.attempt.claim()):
            self.claim, self.slot, self.heard = claim, claim.slot or self.slot, self.looked
        job = self.claim.supervisor.job if self.claim else self.attempt.job()
        if job != self.job:
            self.job, self.job_known = job, time.monotonic()
        if self.claim and (heartbeat := self.attempt.last_heartbeat()) != self.heartbeat:
            self.heartbeat, self.heard = heartbeat, self.looked

    def _lost(self, job_ending: JobEnding) -> Outcome | None:
        if self.cancelled and not self.claim:  # a supervisor that comes later will see the note
            return self._ended(CANCELLED, "")
        ending = job_ending(self.job, self.job_known) if self.job else None
        if ending == "OUT_OF_MEMORY" and self.claim:
            return self._ended(OUT_OF_MEMORY, f"job {self.job} needed more than slurm.memory")
        if ending:
            said = tail(self.attempt.path("log"), 2)
            return self._ended("job ended", f"job {self.job}: {ending} {said}".strip())
        if self.claim and self.claim.supervisor.alive() is False:
            return self._ended("supervisor lost", "its process is gone")
        if self.claim and self.looked - self.heard > LOST_AFTER:
            return self._ended("supervisor lost", f"no sign of life for {LOST_AFTER:.0f} s")
        return None

    def _ended(self, reason: str, detail: str) -> Outcome:
        started = self.claim.started if self.claim else None
        return Outcome(
            "failed" if reason == OUT_OF_MEMORY else "interrupted",
            reason=reason,
            detail=detail,
            started=started,
            ended=max(started, self.heartbeat) if started else time.time(),
            host=self.claim.supervisor.host if self.claim else "",
            job=self.job,
        )


class RunningAttempts:
    """Every attempt that the ledger has launched and not seen end."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._running: dict[tuple[int, int], RunningAttempt] = {}
        self._late_look = 0.0
        for run in ledger.runs.values():
            for number, launch in enumerate(run.attempts, 1):
                if launch.outcome is None:
                    self.add(run.number, number)

    def __iter__(self) -> Iterator[RunningAttempt]:
        return iter(self._running.values())

    def __len__(self) -> int:
        return len(self._running)

    def add(self, run: int, number: int) -> RunningAttempt:
        each = RunningAttempt(run, number, self._ledger.home.attempt(run, number))
        self._running[run, number] = each
        return each

    def slots(self) -> set[Slot]:
        return {each.slot for each in self if each.slot}

    def by_worker(self) -> Counter[str]:
        return Counter(
            each.slot.worker if each.slot else "" for each in self if each.slot or each.claim
        )

    def trouble(self) -> str:
        """Why an attempt has not got started, if a task has said."""
        stuck = (each for each in self if not (each.job or each.claim))
        return max((each.trouble for each in stuck), default="")

    def collect(
        self,
        job_ending: JobEnding = lambda job, since: None,
        is_suspended: IsSuspended = lambda job: False,
    ) -> list[Outcome]:
        """Commit, and return, the outcomes that have come since the last call."""
        now = time.monotonic()
        ended = {}
        for key, each in self._running.items():
            run = self._ledger.runs[each.run]
            if not (run.open or run.attempts[each.number - 1].check) or each.number <= run.voided:
                each.cancel()
            finished = each.future is not None and each.future.status == "finished"
            if (finished or now > each.looked + LOOK_EVERY) and (
                outcome := each.look(job_ending, is_suspended)
            ):
                proven = outcome.status == "interrupted" or each.attempt.is_for(run.inputs)
                detail = f"nothing shows that {each.attempt.folder} ran this run's inputs"
                ended[key] = (
                    outcome if proven else Outcome("interrupted", {}, "wrong folder", detail)
                )
        if now > self._late_look + LOOK_EVERY:
            self._late_look = now
            ended |= dict(self._late_results())
        self._ledger.commit(*(runs.ended(*key, outcome) for key, outcome in ended.items()))
        for key, outcome in ended.items():
            self._running.pop(key, None)
            if outcome.status == "interrupted" and outcome.reason != CANCELLED:
                log.warning(
                    "Run %d was interrupted (%s: %s)", key[0], outcome.reason, outcome.detail
                )
        return list(ended.values())

    def _late_results(self) -> Iterator[tuple[tuple[int, int], Outcome]]:
        """From attempts that we had given up for lost, of runs that still have no result."""
        for run in self._ledger.having("waiting", "running"):
            for number in run.interrupted:
                attempt = self._ledger.home.attempt(run.number, number)
                outcome = attempt.outcome()
                if outcome and outcome.status != "interrupted" and attempt.is_for(run.inputs):
                    yield (run.number, number), outcome
