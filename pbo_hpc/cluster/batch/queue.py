"""The controller's view of SLURM's queue, kept by a thread so that a slow SLURM delays nothing.

Sites limit how often `squeue` may be called. So the view also takes in what we know without it:
what we have submitted and cancelled, and which jobs have shown that they run.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.batch.slurm import SlurmError

ROUTINE = 45.0  # seconds between polls while all goes well: 80 an hour
QUICKEST = 3.0  # and after something unexpected, while the allowance lasts
PER_HOUR, BURST = 100, 6  # the allowance, and how many unused polls can be saved up

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    """All the user's jobs. `squeue` was last asked at `time` (monotonic)."""

    time: float = -math.inf
    jobs: dict[str, Job] = field(default_factory=dict)

    def named(self, prefix: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.name.startswith(prefix)]


@dataclass
class PollRate:
    """A token bucket: when `squeue` may next be called. Times are monotonic."""

    last: float = -math.inf
    saved: float = BURST

    def next(self, urgent: bool) -> float:
        affordable = (1 - self.saved) * 3600 / PER_HOUR
        return self.last + max(QUICKEST if urgent else ROUTINE, affordable)

    def spend(self, now: float) -> None:
        self.saved = min(self.saved + (now - self.last) * PER_HOUR / 3600, BURST) - 1
        self.last = now


class Queue:
    """A failed poll leaves the old view. `changed` is called from the thread."""

    def __init__(
        self, cluster: str | None, own_job: str | None, changed: Callable[[], None]
    ) -> None:
        self.view = View()
        self._cluster, self._own_job, self._changed = cluster, own_job, changed
        self._orders: deque[Callable[[], object]] = deque()
        self._failed = -math.inf  # when an order last failed, perhaps after it had its effect
        self._refusal = self._no_answer = self._logged = ""
        self._endings: dict[str, str | None] = {}
        self._rate, self._urgent = PollRate(), False
        self._wake = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def settled(self) -> bool:
        """Whether the view shows the effect of every order so far."""
        return not self._orders and self.view.time > self._failed

    @property
    def trouble(self) -> str:
        """What SLURM said, if it has lately refused or not answered."""
        return self._no_answer or self._refusal

    def submit(self, script: str, name: str, folder: Path) -> None:
        def act() -> None:
            job = slurm.submit(script, folder)
            self._show(Job(job, name, "PENDING", "None", math.inf))

        self._order(act)

    def cancel(self, jobs: Collection[str]) -> None:
        def act() -> None:
            slurm.cancel(jobs, self._cluster)
            for job in filter(None, map(self.view.jobs.get, jobs)):
                self._show(replace(job, state="COMPLETING"))

        self._order(act)

    def note_started(self, job: str, walltime: float) -> None:
        """The job has just shown that it runs. The next poll corrects its deadline."""
        jobs = self.view.jobs
        if (found := jobs.get(job)) and found.pending:
            jobs[job] = replace(found, state="RUNNING", deadline=time.monotonic() + walltime)

    def hurry(self) -> None:
        """Poll as soon as the allowance lets us."""
        self._urgent = True
        self._wake.set()

    def ending(self, job: str, known_since: float) -> str | None:
        """How a job ended: a SLURM state, or "ENDED". None while it may still be at work."""
        view = self.view
        if view.time <= known_since:
            return None
        if found := view.jobs.get(job):
            if found.leaving and not found.ended:
                self.hurry()
            return found.state if found.ended else None
        if job not in self._endings:
            self._endings[job] = None
            ask = slurm.final_state
            self._order(lambda: self._endings.update({job: ask(job, self._cluster) or "ENDED"}))
        return self._endings[job]

    def own_deadline(self) -> float:
        """When the job that we are in ends (monotonic); 0 while that is unknown."""
        job = self.view.jobs.get(self._own_job or "")
        return job.deadline if job else 0.0

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join(10)

    def _order(self, action: Callable[[], object]) -> None:
        self._orders.append(action)
        self._wake.set()

    def _show(self, job: Job) -> None:
        self.view = replace(self.view, jobs=self.view.jobs | {job.id: job})

    def _serve(self) -> None:
        while not self._closed:
            self._wake.clear()
            self._obey()
            if time.monotonic() >= self._rate.next(self._urgent):
                self._poll()
            if self.trouble and self.trouble != self._logged:
                log.warning("SLURM: %s; trying again", self.trouble)
            self._logged = self.trouble
            self._wake.wait(self._rate.next(self._urgent) - time.monotonic())

    def _obey(self) -> None:
        """Orders are not repeated: whoever gave one looks at the next view, and decides anew."""
        try:
            while self._orders and not self._closed:
                self._orders[0]()
                self._orders.popleft()
                self._changed()
        except SlurmError as error:
            self._refusal, self._failed, self._urgent = str(error), time.monotonic(), True
            self._orders.clear()
            self._endings = {job: state for job, state in self._endings.items() if state}

    def _poll(self) -> None:
        now, self._urgent = time.monotonic(), False
        self._rate.spend(now)
        if self.view.time > self._failed:  # no order has failed since the last poll
            self._refusal = ""
        try:
            self.view, self._no_answer = View(now, slurm.queue(cluster=self._cluster)), ""
        except SlurmError as error:
            self._no_answer, self._urgent = str(error), True
        self._changed()
