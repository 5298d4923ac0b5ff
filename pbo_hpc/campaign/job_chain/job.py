"""One job in the chain of controllers. Its first act is to queue the next one.

The count of starts without progress travels in the successor's script, as a full disk must not
make the chain endless. This module loads little, to leave a kill no time to break the chain.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pbo_hpc.campaign.job_chain.failed_start import end_of_log, forget_start
from pbo_hpc.campaign.job_chain.hand_over import dependency, take_over
from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.cleanup import cancel_jobs
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Held, Lease, newest_heartbeat

if TYPE_CHECKING:
    from pbo_hpc.campaign.controller.loop import Ending

MAX_IDLE_STARTS = 5  # in a row; fewer may be bad nodes or pre-emption

log = logging.getLogger(__name__)


def run_job(
    home: Home,
    after: str | None,
    idle: int,
    queue_next: bool,
    load: Callable[[], Callable[[], "Ending"]],
) -> None:
    """Be the controller. Job `after` came before us, itself after `idle` starts without progress.

    `load` does the slow imports, while that job may still be at work, and returns our work.
    """
    job, name, jobs = os.environ["SLURM_JOB_ID"], slurm.controller_name(home), None
    with suppress(SlurmError):
        jobs = slurm.queue(name, slurm.cluster_of(home))
    idle = 0 if after is None or _progressed(home, after, jobs or {}) else idle + 1
    over = threading.Event()
    queuing = threading.Thread(
        target=_queue_successor, args=(home, job, idle, jobs, over), daemon=True
    )
    try:
        if after and idle >= MAX_IDLE_STARTS:
            take_over(home, job, jobs)
            raise PboError(
                f"{idle} controllers in a row ended without progress. Fix the cause, then "
                f"`pbo submit` again. The last was job {after}. {end_of_log(home, after)}"
            )
        if queue_next:
            queuing.start()
        work = load()
        take_over(home, job, jobs)
        if work().state != "interrupted":
            over.set()
    except Held:
        raise  # the chain may be its holder's, and is not ours to end
    except PboError as error:
        over.set()
        _record_failure(home, error)
        raise
    finally:
        if queuing.is_alive():
            queuing.join(10)
        if over.is_set():
            cancel_jobs(home, name, lambda other: other.id == job)
    if over.is_set():
        forget_start(home)  # that of a successor which had just started


def _progressed(home: Home, job: str, jobs: Mapping[str, Job]) -> bool:
    """One that still runs has served its term."""
    last = newest_heartbeat(home)
    running = job in jobs and jobs[job].state == "RUNNING"
    return last is not None and last.process.job == job and (last.progressed or running)


def _queue_successor(
    home: Home, job: str, idle: int, jobs: Mapping[str, Job] | None, over: threading.Event
) -> None:
    first = (home.logs / slurm.CONTROLLER_SCRIPT).read_text()
    script = f"{first.rstrip()} --after {job} --idle {idle}\n"
    began, pause = time.monotonic(), 1.0
    while not over.is_set():
        try:
            if jobs is None:
                jobs = slurm.queue(slurm.controller_name(home), slurm.cluster_of(home))
            if not any(other.pending and other.id != job for other in jobs.values()):
                left = jobs[job].deadline - began if job in jobs else math.inf
                slurm.submit(script, home.folder, dependency(job, left))
            return
        except SlurmError as error:
            log.warning("The next controller is not queued yet: %s", error)
            jobs = None if error.unreachable else jobs  # it may have been submitted all the same
            over.wait(pause := min(2 * pause, 60))


def _record_failure(home: Home, error: PboError) -> None:
    """Nobody watches a job's log, so `pbo status` must be able to say why the chain ended."""
    from pbo_hpc.campaign.controller.shutdown import release_jobs
    from pbo_hpc.campaign.running_attempts import RunningAttempts
    from pbo_hpc.store.ledger import Ledger

    with suppress(PboError, OSError), Lease(home, chained=True) as lease:
        ledger = Ledger(home, lease)
        release_jobs(home, RunningAttempts(ledger))
        if not ledger.endings or ledger.endings[-1]["message"] != str(error):
            ledger.commit({"kind": "closed", "state": "failed", "message": str(error)})
        forget_start(home)
