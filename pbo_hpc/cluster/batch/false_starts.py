"""Worker jobs that end, or hang, before they can take a run. Too many stop the campaign."""

import time
from pathlib import Path

from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.cluster.pool import MAX_FALSE_STARTS, no_connection
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.outputs import tail

# Someone else ends such jobs, often all at once. So the polls that find any are counted instead.
ENDED_FROM_OUTSIDE = ("CANCELLED", "NODE_FAIL")
MAX_POLLS_WITH_LOSSES = 8

_ADVICE = {
    "OUT_OF_MEMORY": "Raise slurm.memory: the worker itself needs about 300 MB",
    "TIMEOUT": "Raise slurm.walltime, and see whether a line of slurm.setup hangs",
    "PURGED": "Check slurm.setup and slurm.memory, and that the nodes can write in this folder",
}


class FalseStarts:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._count = 0
        self._polls: set[float] = set()

    def reset(self) -> None:
        self._count, self._polls = 0, set()

    def add(self, job: Job, polled: float, seconds: float) -> None:
        """Raises PboError at the limit. A run needs `seconds`. Pre-emption is nobody's fault."""
        if job.state in ENDED_FROM_OUTSIDE:
            self._polls.add(polled)
        elif job.state != "PREEMPTED":
            self._count += 1
        if self._count >= MAX_FALSE_STARTS or len(self._polls) >= MAX_POLLS_WITH_LOSSES:
            raise self._explain(job, seconds)

    def _explain(self, job: Job, seconds: float) -> PboError:
        log = self._logs / f"worker-{job.id}.log"
        if job.state == "RUNNING" and job.deadline < time.monotonic() + seconds:
            return PboError(
                f"By the time a worker is ready, its job has less than the {seconds:.0f} s "
                "left that a run may need. Raise slurm.walltime or lower simulator.timeout."
            )
        if job.state in ("RUNNING", "FAILED", "COMPLETED"):
            return no_connection(log)
        advice = _ADVICE.get(job.state, "Ask your site why")
        return PboError(
            f"Workers' jobs keep ending before they connect; job {job.id} was {job.state}. "
            f"{advice}. The end of {log}:\n{tail(log, 8)}"
        )
