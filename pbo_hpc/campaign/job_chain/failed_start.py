"""A controller's job that ended before it could record anything. Cheap to import.

The first line of its script leaves a note, which the controller removes when it begins its work.
"""

from contextlib import suppress

from pbo_hpc.cluster.batch.slurm import STARTING
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.store.home import Home

SHOWN_LINES = 3  # the last of a traceback, and what SLURM adds


def failed_start(home: Home) -> str | None:
    """What went wrong, if anything did. Ask only when no controller is alive or queued."""
    with suppress(OSError):
        job = (home.logs / STARTING).read_text().strip()
        return f"The controller's job {job} failed to start. {end_of_log(home, job)}"
    return None


def forget_start(home: Home) -> None:
    (home.logs / STARTING).unlink(missing_ok=True)


def end_of_log(home: Home, job: str) -> str:
    lines = tail(home.logs / f"controller-{job}.log", SHOWN_LINES).strip()
    return f"Its log, which `pbo logs` shows, ends with:\n{lines}" if lines else "Its log is empty."
