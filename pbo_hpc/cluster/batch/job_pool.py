"""Workers in SLURM jobs. The queue is the pool's memory, so a new controller takes it over."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from pbo_hpc.cluster.batch.false_starts import FalseStarts
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.batch.queue import Queue
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.pool import CONNECT_WITHIN, Demand
from pbo_hpc.store.home import Home

USUAL_START = 6.0  # seconds from `sbatch` to a connected worker, on an idle cluster
# A lost worker's job may hold a run that has only just started, and so look idle for this long.
CLAIMS_READ_WITHIN = 4.0


@dataclass(frozen=True)
class WorkerJob:
    """A worker's job with `busy` runs. A `usable` one can take more, now or once it starts."""

    id: str
    busy: int
    usable: bool
    pending: bool


def plan(workers: Collection[WorkerJob], slots: int, wanted: int) -> tuple[int, list[str]]:
    """How many jobs of `slots` slots to submit, and which to cancel. A busy job is never one."""
    spare = sum(slots if worker.usable else worker.busy for worker in workers) - wanted
    idle = [worker for worker in workers if not worker.busy]
    surplus = sorted((w for w in idle if w.usable), key=lambda w: (not w.pending, -int(w.id)))
    useless = [worker for worker in idle if not worker.usable]
    retired = [*useless, *surplus[: max(spare // slots, 0)]]
    return max(math.ceil(-spare / slots), 0), [worker.id for worker in retired]


class JobPool:
    """A worker is named by its job's id. Times are monotonic."""

    def __init__(self, home: Home, scripts: Scripts, queue: Queue) -> None:
        self._home, self._queue, self._slots = home, queue, scripts.slots
        self._script, self._name = scripts.worker(), scripts.worker_name
        self._prefix, self._walltime = f"{scripts.tag}-worker", scripts.site.walltime
        self._retired: set[str] = set()
        self._connected: set[str] = set()
        self._due: dict[str, float] = {}  # by when a running job's worker should have connected
        self._first_seen: dict[str, float] = {}
        self._starting: set[str] = set()  # not yet able to take a run
        self._submitted = False
        self._lost = -math.inf  # when a worker last went away unasked
        self._false_starts = FalseStarts(home.logs)

    def tend(self, demand: Demand, connected: Collection[str]) -> None:
        if self._connected - set(connected) - self._retired:
            self._lost = time.monotonic()
            self._queue.hurry()
        self._connected = set(connected)
        self._due.update(dict.fromkeys(connected, 0.0))
        settled = self._queue.settled
        self._follow(demand.seconds)
        if not settled or time.monotonic() < self._lost + CLAIMS_READ_WITHIN:
            return
        workers = [
            WorkerJob(job.id, demand.busy[job.id], self._usable(job, demand.seconds), job.pending)
            for job in self._queue.view.named(self._prefix)
            if not job.leaving
        ]
        elsewhere = demand.busy.total() - sum(worker.busy for worker in workers)
        missing, retired = plan(workers, self._slots, demand.wanted - elsewhere)
        if retired:
            self._retired.update(retired)
            self._queue.cancel(retired)
        for _ in range(missing):
            self._submitted = True
            self._queue.submit(self._script, self._name, self._home.folder)

    def slots(self, worker: str, seconds: float) -> int:
        job = self._queue.view.jobs.get(worker)
        return self._slots if job and not job.pending and self._usable(job, seconds) else 0

    def close(self) -> None:
        """Jobs stay for the next controller, or are cancelled with the rest."""

    def _usable(self, job: Job, seconds: float) -> bool:
        if job.name != self._name or job.leaving or job.id in self._retired:
            return False
        now = time.monotonic()
        present = job.id in self._connected or now < self._due.get(job.id, math.inf)
        return job.pending or (present and now + seconds < job.deadline)

    def _follow(self, seconds: float) -> None:
        """Follow each job from the queue until it can take a run, or never will."""
        now = time.monotonic()
        for job in self._queue.view.named(self._prefix):
            if job.id not in self._first_seen:
                self._first_seen[job.id] = now
                if job.pending or self._submitted:  # else an earlier controller has seen it start
                    self._starting.add(job.id)
            if not job.pending:
                self._due.setdefault(job.id, now + CONNECT_WITHIN)
        for worker in self._connected:
            self._queue.note_started(worker, self._walltime)
        view = self._queue.view
        self._starting -= self._retired
        for name in sorted(self._starting):
            job = view.jobs.get(name) or Job(name, self._name, "PURGED", "", 0.0)
            usable, expected = self._usable(job, seconds), self._first_seen[name] + USUAL_START
            if usable and name in self._connected:
                self._starting.remove(name)
                self._false_starts.reset()
            elif job.ended or name not in view.jobs or (job.state == "RUNNING" and not usable):
                self._starting.remove(name)
                self._false_starts.add(job, view.time, seconds)
            elif now > expected and (view.time < expected or not job.pending):
                self._queue.hurry()  # to learn why it waits, or whether it has failed
