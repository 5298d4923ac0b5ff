"""The Dask tasks. Dask may run one twice, which is harmless: an attempt is claimed only once."""

import threading
import time
from collections.abc import Callable
from typing import Any

from distributed import get_worker
from distributed.core import Status

from pbo_hpc.cluster import slurm
from pbo_hpc.cluster.host import Host
from pbo_hpc.simulator.attempt import Attempt, Outcome
from pbo_hpc.simulator.outputs import tail


def simulate(attempt: Attempt, seat: int) -> None:
    """Start the attempt's supervisor, or find it at work here, and return when it has ended."""
    host: Host = get_worker().pbo_host  # type: ignore[attr-defined]
    started = None
    if not attempt.has("claim"):
        started = host.start(attempt, seat)
        threading.Thread(target=started.wait, daemon=True).start()

    def at_work() -> bool:
        if started and started.returncode is None:
            return True
        claim = attempt.claim()
        if claim and (claim.seat is None or claim.seat.worker != host.name):
            return False  # another worker's
        if claim and claim.supervisor.alive():
            return True
        detail = tail(attempt.path("log"), 3)
        began = claim.started if claim else None
        attempt.publish(Outcome("interrupted", {}, "supervisor lost", detail, started=began))
        return False

    _watch(attempt, at_work)


def simulate_in_job(attempt: Attempt, name: str, script: str) -> None:
    """Submit the attempt's batch job, unless that is done, and return when it has an outcome."""
    if not any(map(attempt.has, ("job", "claim", "cancel"))):
        attempt.note_job(slurm.submit_once(script, name, attempt.folder))
    _watch(attempt, lambda: not attempt.has("cancel"))


def sample_posterior(function: Callable[[Any], Any], block: Any) -> Any:
    return function(block)


def _watch(attempt: Attempt, at_work: Callable[[], bool]) -> None:
    """Look often at first, and then twice a second: shared file systems dislike being polled."""
    worker, began = get_worker(), time.monotonic()
    while worker.status == Status.running and not attempt.has("outcome") and at_work():
        time.sleep(min(0.02 + (time.monotonic() - began) / 50, 0.5))
