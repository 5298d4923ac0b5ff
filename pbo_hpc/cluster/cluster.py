"""The place where attempts run, whichever it is: this machine, or SLURM in one of three ways."""

import math
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from distributed import Client, Future

from pbo_hpc.cluster import tasks
from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.job_pool import JobPool
from pbo_hpc.cluster.batch.queue import Queue
from pbo_hpc.cluster.batch.scripts import WORKER, Scripts
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.host import PYTHON
from pbo_hpc.cluster.pool import Demand, Pool, ProcessPool
from pbo_hpc.cluster.sampling import SharedMap
from pbo_hpc.cluster.scheduler import ConnectedWorkers, address_on, scheduler
from pbo_hpc.formatting import counted
from pbo_hpc.simulator.attempt import Attempt, Slot
from pbo_hpc.store.home import Home

LOCAL_WORKERS = 4  # at most, as each takes 300 MB


@dataclass(frozen=True)
class Cluster:
    """`scripts` and `queue` are None on this machine alone."""

    home: Home
    client: Client
    connected: ConnectedWorkers
    pool: Pool
    map: SharedMap
    scripts: Scripts | None
    queue: Queue | None

    @property
    def dashboard(self) -> str:
        return f"http://127.0.0.1:{self.client.cluster.scheduler.http_server.port}/"

    @property
    def runs_are_jobs(self) -> bool:
        return self.scripts is not None and self.scripts.site.placement == "jobs"

    def tend(self, demand: Demand) -> None:
        self.pool.tend(demand, self.connected.addresses())
        if self.scripts and self.queue:
            prefix = self.scripts.run_name(Path())
            for job in self.queue.view.named(prefix):
                attempt = Attempt(self.home.runs / job.name.removeprefix(prefix))
                if job.pending and attempt.has("claim"):
                    self.queue.note_started(job.id, self.scripts.site.walltime)

    def free_slots(self, taken: Collection[Slot], seconds: float) -> list[Slot]:
        """Where a run of `seconds` could start now. Busy nodes come first, so idle ones can go."""
        busy = {slot.worker for slot in taken}
        workers = sorted(self.connected.addresses(), key=lambda worker: worker not in busy)
        slots = (Slot(name, k) for name in workers for k in range(self.pool.slots(name, seconds)))
        return [slot for slot in slots if slot not in taken]

    def dispatch(self, attempt: Attempt, slot: Slot, address: str, site: Site | None) -> Future:
        """Start the attempt with the resources of `site`, or watch it if it has been started."""
        options = {"key": f"simulate-{attempt.folder.name}-{uuid4().hex[:8]}", "workers": [address]}
        if self.scripts and site and self.runs_are_jobs:
            scripts, folder = replace(self.scripts, site=site), attempt.folder
            job = (scripts.run_name(folder), scripts.run(folder), scripts.site.cluster)
            return self.client.submit(tasks.simulate_in_job, attempt, *job, **options)
        cores = site.run_cores if site else 0
        return self.client.submit(tasks.simulate, attempt, slot.index, cores, **options)

    def job_ending(self, job: str, known_since: float) -> str | None:
        if not self.queue or not self.scripts:
            return None
        ending = self.queue.ending(job, known_since)
        shared = ending == "OUT_OF_MEMORY" and self.scripts.slots > 1  # no one run is to blame
        return "out of memory, with several runs in it" if shared else ending

    def is_suspended(self, job: str) -> bool:
        found = self.queue.view.jobs.get(job) if self.queue else None
        return found is not None and found.state in ("SUSPENDED", "STOPPED")

    def out_of_time(self, seconds: float) -> bool:
        """Whether the allocation that we are in ends before a run of `seconds` would."""
        return self.queue is not None and 0 < self.queue.own_deadline() < time.monotonic() + seconds

    def delay(self) -> str:
        """Why runs are not starting, in SLURM's words."""
        if not self.queue or not self.scripts:
            return ""
        jobs = self.queue.view.named(self.scripts.tag)
        controller = self.scripts.tag + slurm.CONTROLLER_SUFFIX
        waiting = [job for job in jobs if job.pending and job.name != controller]
        if self.queue.trouble or not waiting:
            return self.queue.trouble
        reasons = ", ".join(sorted({job.reason for job in waiting} - {"None"})) or "just submitted"
        return f"{counted(len(waiting), 'SLURM job')} pending: {reasons}"


@contextmanager
def start(
    home: Home, parallel: int, scripts: Scripts | None, changed: Callable[[], None]
) -> Iterator[Cluster]:
    """`changed` is called, from another thread, when a worker comes or goes."""
    placement = scripts.site.placement if scripts else "local"
    own_job = slurm.own_allocation() if placement == "allocation" else None
    host = "127.0.0.1"
    if scripts and placement != "jobs":
        host = address_on(scripts.site.controller.interface or scripts.site.interface)
    if scripts:
        slurm.note_cluster(home, scripts.site.cluster)
    with ExitStack() as stack:
        queue = Queue(scripts.site.cluster, own_job, changed) if scripts else None
        pool = _pool(home, parallel, scripts, queue)
        stack.callback(pool.close)
        if queue:
            stack.callback(queue.close)
        connected = ConnectedWorkers(changed)
        client = stack.enter_context(scheduler(home, host, connected))
        shared = SharedMap(client, connected.addresses)
        yield Cluster(home, client, connected, pool, shared, scripts, queue)


def _pool(home: Home, parallel: int, scripts: Scripts | None, queue: Queue | None) -> Pool:
    if scripts and queue and scripts.site.placement == "workers":
        return JobPool(home, scripts, queue)
    if scripts and queue and scripts.site.placement == "allocation":
        nodes = slurm.hosts(os.environ["SLURM_JOB_NODELIST"])
        steps = {node: scripts.step(node) for node in nodes}
        return ProcessPool(home, steps, scripts.slots, queue.own_deadline)
    # These workers only watch and draw samples, and the controller takes a core too.
    cores = 1 if scripts else os.cpu_count() or 1
    count = max(1, min(parallel, cores - 1, LOCAL_WORKERS))
    slots = math.ceil(parallel / count)
    worker = [*PYTHON, "-m", WORKER, ".", f"--slots={slots}"]
    return ProcessPool(
        home, {f"local-{k}": [*worker, f"--name=local-{k}"] for k in range(count)}, slots
    )
