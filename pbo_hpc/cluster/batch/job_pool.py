"""Workers in SLURM jobs. The queue is the pool's memory, so a new controller takes it over."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.queue import Queue
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.batch.slurm import Job
from pbo_hpc.cluster.pool import CONNECT_WITHIN, MAX_FALSE_STARTS, Demand, no_connection
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home


@dataclass(frozen=True)
class WorkerJob:
    """A worker's job with `busy` runs. A `usable` one can take more, now or once it starts."""

    id: str
    busy: int
    usable: bool
    pending: bool


def plan(members: Collection[WorkerJob], slots: int, wanted: int) -> tuple[int, list[str]]:
    """How many jobs of `slots` slots to submit, and which to cancel. A busy job is never one."""
    spare = sum(slots if member.usable else member.busy for member in members) - wanted
    idle = [member for member in members if not member.busy]
    surplus = sorted((m for m in idle if m.usable), key=lambda m: (not m.pending, -int(m.id)))
    useless = [member for member in idle if not member.usable]
    retired = [*useless, *surplus[: max(spare // slots, 0)]]
    return max(math.ceil(-spare / slots), 0), [member.id for member in retired]


class JobPool:
    """A worker is named by its job's id."""

    def __init__(self, home: Home, scripts: Scripts, queue: Queue) -> None:
        self._home, self._queue, self._slots = home, queue, scripts.slots
        self._script, self._name = scripts.worker(), scripts.worker_name
        self._prefix = f"{scripts.tag}-worker"
        self._retired: set[str] = set()
        self._connected: set[str] = set()
        self._due: dict[str, float] = {}  # by when a running job's worker should have connected
        self._unproven: set[str] = set()  # submitted by us, and not yet able to take a run
        self._false_starts = 0

    def tend(self, demand: Demand, connected: Collection[str]) -> None:
        if set(connected) != self._connected:
            self._connected = set(connected)
            self._due.update(dict.fromkeys(connected, 0.0))
            self._queue.hurry()
        if not self._queue.settled:
            return
        jobs = self._queue.view.named(self._prefix)
        for job in jobs:
            if not job.pending:
                self._due.setdefault(job.id, time.monotonic() + CONNECT_WITHIN)
                self._judge_start(job, demand.seconds)
        members = [
            WorkerJob(job.id, demand.busy[job.id], self._usable(job, demand.seconds), job.pending)
            for job in jobs
            if not job.leaving
        ]
        elsewhere = demand.busy.total() - sum(member.busy for member in members)
        missing, retired = plan(members, self._slots, demand.wanted - elsewhere)
        if retired:
            self._retired.update(retired)
            self._queue.order(partial(slurm.cancel, retired))
        for _ in range(missing):
            self._queue.order(self._submit)

    def slots(self, worker: str, seconds: float) -> int:
        job = self._queue.view.jobs.get(worker)
        return self._slots if job and not job.pending and self._usable(job, seconds) else 0

    def close(self) -> None:
        """Jobs stay for the next controller, or are swept away with the rest."""

    def _submit(self) -> None:
        self._unproven.add(slurm.submit(self._script, self._home.folder))

    def _usable(self, job: Job, seconds: float) -> bool:
        if job.name != self._name or job.leaving or job.id in self._retired:
            return False
        now = time.monotonic()
        present = job.id in self._connected or now < self._due.get(job.id, math.inf)
        return job.pending or (present and now + seconds < job.deadline)

    def _judge_start(self, job: Job, seconds: float) -> None:
        """Give up when several jobs in a row cannot take a single run."""
        if job.id not in self._unproven:
            return
        if self._usable(job, seconds):
            if job.id in self._connected:
                self._unproven.remove(job.id)
                self._false_starts = 0
        elif job.state in ("RUNNING", "FAILED", "COMPLETED") and job.id not in self._retired:
            self._unproven.remove(job.id)
            self._false_starts += 1
            if self._false_starts < MAX_FALSE_STARTS:
                return
            if job.state == "RUNNING" and job.deadline < time.monotonic() + seconds:
                raise PboError(
                    f"By the time a worker is ready, its job has less than the {seconds:.0f} s "
                    "left that a run may need. Raise slurm.walltime or lower simulator.timeout."
                )
            raise no_connection(self._home.logs / f"worker-{job.id}.log")
