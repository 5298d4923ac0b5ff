"""The controller's view of SLURM's queue, kept by a thread so that a slow SLURM delays nothing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.slurm import Job, SlurmError

QUICKEST, SLOWEST = 1.0, 30.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    """All the user's jobs, from one `squeue` asked at `time` (monotonic)."""

    time: float = 0.0
    jobs: dict[str, Job] = field(default_factory=dict)

    def named(self, prefix: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.name.startswith(prefix)]

    def states(self, prefix: str) -> dict[str, str]:
        return {job.id: job.state for job in self.named(prefix)}


class Queue:
    """Polls quickly after a change, then ever more slowly. A failed poll leaves the old view.

    `trouble` is what SLURM said when it last refused or did not answer.
    """

    def __init__(self, tag: str, own_job: str | None, polled: Callable[[], None]) -> None:
        self.view = View()
        self.trouble = ""
        self._tag, self._own_job, self._polled = tag, own_job, polled
        self._orders: deque[Callable[[], object]] = deque()
        self._ordered = self._changed = time.monotonic()
        self._endings: dict[str, str | None] = {}
        self._wake = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def settled(self) -> bool:
        """Whether the view shows the effect of every order so far."""
        return not self._orders and self.view.time > self._ordered

    def order(self, action: Callable[[], object]) -> None:
        self._orders.append(action)
        self.hurry()

    def hurry(self) -> None:
        self._changed = time.monotonic()
        self._wake.set()

    def ending(self, job: str, known_since: float) -> str | None:
        """How a job ended: a SLURM state, or "ENDED". None while it may still be at work."""
        view = self.view
        if view.time <= known_since:
            return None
        if found := view.jobs.get(job):
            return found.state if found.ended else None
        if job not in self._endings:
            self._endings[job] = None
            self.order(lambda: self._endings.update({job: slurm.final_state(job) or "ENDED"}))
        return self._endings[job]

    def own_deadline(self) -> float:
        """When the job that we are in ends (monotonic); 0 while that is unknown."""
        job = self.view.jobs.get(self._own_job or "")
        return job.deadline if job else 0.0

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join(10)

    def _serve(self) -> None:
        refusals = 0
        while not self._closed:
            self._wake.clear()
            try:
                ordered = self._obey()
                self._poll()
                if ordered or not refusals or self.trouble.startswith("squeue"):
                    self.trouble, refusals = "", 0
            except SlurmError as error:
                if str(error) != self.trouble:
                    log.warning("SLURM: %s; trying again", error)
                self.trouble, refusals = str(error), refusals + 1
                self._rest(min(QUICKEST * 2 ** min(refusals - 1, 5), SLOWEST))
            self._rest(QUICKEST / 2)
            self._wake.wait(min(QUICKEST / 2 + (time.monotonic() - self._changed) / 10, SLOWEST))

    def _rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._closed and time.monotonic() < deadline:
            time.sleep(0.05)

    def _obey(self) -> bool:
        """Orders are not repeated: whoever gave one looks at the next view, and decides anew."""
        ordered = bool(self._orders)
        try:
            while self._orders and not self._closed:
                self._orders[0]()
                self._ordered = time.monotonic()
                self._orders.popleft()
        except SlurmError:
            self._ordered = time.monotonic()
            self._orders.clear()
            self._endings = {job: state for job, state in self._endings.items() if state}
            raise
        return ordered

    def _poll(self) -> None:
        view = View(time.monotonic(), slurm.queue())
        if view.states(self._tag) != self.view.states(self._tag):
            self._changed = view.time
        self.view = view
        self._polled()
