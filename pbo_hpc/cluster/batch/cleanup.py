"""Leave no job behind."""

import logging
import time
from collections.abc import Callable

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.store.home import Home

PAUSES = (1, 2, 4, 8, 16, 16)  # seconds; together longer than SLURM's usual KillWait of 30

log = logging.getLogger(__name__)


def cancel_jobs(home: Home, prefix: str, spared: Callable[[Job], bool] = lambda job: False) -> None:
    """Cancel our jobs whose names start with `prefix`, and wait until they have left the queue."""
    if not slurm.installed():
        return
    cluster, trouble = slurm.cluster_of(home), "they are slow to end"
    for pause in PAUSES:
        try:
            listed = slurm.queue(prefix, cluster).values()
            jobs = [job for job in listed if not (job.ended or spared(job))]
            slurm.cancel((job.id for job in jobs if not job.leaving), cluster)
            if all(job.pending for job in jobs):  # these leave at once
                return
        except SlurmError as error:
            trouble = str(error)
        time.sleep(pause)
    log.warning("Jobs named %s… may be left (%s). `pbo stop` tries again.", prefix, trouble)
