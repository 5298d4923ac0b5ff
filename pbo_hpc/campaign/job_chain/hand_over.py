"""How one controller's job follows another without a gap.

A job that is held by a dependency gains no priority. So a successor becomes eligible long before
its predecessor's wall time ends, waits in the queue meanwhile, and takes over when it starts.
"""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import BEAT, expire, live_heartbeat, newest_heartbeat

# A longer lead covers a longer wait, and means more hand-overs where there is no wait.
LEAD_SHARE, LONGEST_LEAD = 0.75, 12 * 3600.0
SHORTEST_JOB = 120.0  # seconds; SLURM counts the delay in whole minutes
LEAVE_WITHIN = 60.0  # seconds for a controller to leave; SLURM's usual KillWait is 30

log = logging.getLogger(__name__)


def dependency(job: str, seconds_left: float) -> str:
    """The successor is eligible when `job`, which has just started, ends or has had its share."""
    if not SHORTEST_JOB < seconds_left < math.inf:
        return f"--dependency=afterany:{job}"
    delay = seconds_left - min(LEAD_SHARE * seconds_left, LONGEST_LEAD)
    return f"--dependency=after:{job}+{max(int(delay // 60), 1)}?afterany:{job}"


def take_over(home: Home, own_job: str, jobs: Mapping[str, Job] | None) -> None:
    """Return when the lease is free. `jobs` is the queue, if it is known.

    A job of the chain is asked to leave. A user's command, such as `pbo try`, is waited for.
    """
    while (holder := live_heartbeat(home)) and not holder.chained:
        time.sleep(BEAT)
    holder = newest_heartbeat(home)
    if not holder or holder.released or not holder.chained:
        return
    other, cluster = holder.process.job, slurm.cluster_of(home)
    if other is None or other == own_job:
        return
    # A job that is COMPLETING may still be at work, though SLURM's dependencies take it for ended.
    if jobs is None or (other in jobs and not jobs[other].ended):
        log.info("Taking over from job %s", other)
        with suppress(SlurmError):
            slurm.ask_to_end(other, cluster)
        if not _leaves(home, holder.epoch):
            with suppress(SlurmError):
                slurm.cancel([other], cluster)
            _leaves(home, holder.epoch)
    expire(home, holder.epoch)


def _leaves(home: Home, epoch: int) -> bool:
    deadline = time.monotonic() + LEAVE_WITHIN
    while (holder := live_heartbeat(home)) and holder.epoch == epoch:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
