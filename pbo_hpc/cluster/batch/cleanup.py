"""Leave no job behind."""

import logging
import time
from collections.abc import Callable

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.slurm import Job, SlurmError

PATIENCE = 45.0

log = logging.getLogger(__name__)


def cancel_jobs(prefix: str, spared: Callable[[Job], bool] = lambda job: False) -> None:
    """Cancel our jobs whose names start with `prefix`, and wait until they have left the queue."""
    deadline = time.monotonic() + PATIENCE
    trouble = "they are slow to end"
    while time.monotonic() < deadline:
        try:
            jobs = [job for job in slurm.queue(prefix).values() if not (job.ended or spared(job))]
            if not jobs:
                return
            slurm.cancel(job.id for job in jobs if not job.leaving)
        except SlurmError as error:
            trouble = str(error)
        time.sleep(1)
    log.warning("Jobs named %s… may be left (%s). `pbo stop` tries again.", prefix, trouble)
