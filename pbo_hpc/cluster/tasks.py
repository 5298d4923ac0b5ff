"""The Dask tasks. Dask may run one twice, which is harmless: an attempt is claimed only once."""

import threading
import time
from collections.abc import Callable
from typing import Any

from distributed import get_worker
from distributed.core import Status

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.cluster.host import Host
from pbo_hpc.simulator.attempt import Attempt, Outcome
from pbo_hpc.simulator.outputs import tail

POLL = 0.5  # seconds between looks at an attempt's folder


def simulate(attempt: Attempt, slot: int, cores: int) -> None:
    """Start the attempt's supervisor, or find it at work here, and return when it has ended."""
    host: Host = get_worker().pbo_host  # type: ignore[attr-defined]
    if not attempt.has("claim"):
        reaper = threading.Thread(target=host.start(attempt, slot, cores).wait, daemon=True)
        reaper.start()
        _watch(attempt, reaper.is_alive, reaper.join)

    def at_work() -> bool:
        claim = attempt.claim()
        if claim and (claim.slot is None or claim.slot.worker != host.name):
            return False  # another worker's
        if claim and claim.supervisor.alive():
            return True
        detail = tail(attempt.path("log"), 3)
        began = claim.started if claim else None
        attempt.publish(Outcome("interrupted", {}, "supervisor lost", detail, started=began))
        return False

    _watch(attempt, at_work, time.sleep)


def simulate_in_job(attempt: Attempt, name: str, script: str, cluster: str | None) -> None:
    """Submit the attempt's batch job, unless that is done, and return when it has an outcome."""
    if not any(map(attempt.has, ("job", "claim", "cancel"))):
        attempt.note_job(_submit_once(attempt, name, script, cluster))
    _watch(attempt, lambda: not attempt.has("cancel"), time.sleep)


def sample_posterior(function: Callable[[Any], Any], block: Any) -> Any:
    return function(block)


def _submit_once(attempt: Attempt, name: str, script: str, cluster: str | None) -> str:
    """`squeue` is asked only if an earlier `sbatch` may have worked without our knowing."""
    host: Host = get_worker().pbo_host  # type: ignore[attr-defined]
    if attempt.has("submitting") and (job := slurm.find(name, cluster)):
        return job.id
    attempt.path("submitting").touch()
    try:
        return slurm.submit(script, attempt.folder, ours=host.environment)
    except SlurmError as error:
        if not error.unreachable:
            attempt.path("submitting").unlink(missing_ok=True)
        raise


def _watch(attempt: Attempt, at_work: Callable[[], bool], pause: Callable[[float], None]) -> None:
    worker = get_worker()
    while worker.status == Status.running and not attempt.has("outcome") and at_work():
        pause(POLL)
