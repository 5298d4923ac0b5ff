"""One job in the chain of controllers. Its first act is to queue the next one.

The count of starts without progress travels in the successor's script, as a full disk must not
make the chain endless. This module loads little, to leave a kill no time to break the chain.
"""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.cleanup import cancel_jobs
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Held, Lease, newest_heartbeat

if TYPE_CHECKING:
    from pbo_hpc.campaign.controller.loop import Ending

MAX_IDLE_STARTS = 5

log = logging.getLogger(__name__)


def relay(
    home: Home, after: str | None, idle: int, queue_next: bool, work: Callable[[], "Ending"]
) -> None:
    """Do the controller's `work`. Job `after` came before us, itself after `idle` idle starts."""
    job, name = os.environ["SLURM_JOB_ID"], slurm.controller_name(home)
    last = newest_heartbeat(home)
    idle = (
        0 if after is None or (last and last.process.job == after and last.progressed) else idle + 1
    )
    over = threading.Event()
    heir = threading.Thread(target=_queue_successor, args=(home, job, idle, over), daemon=True)
    try:
        if idle >= MAX_IDLE_STARTS:
            raise PboError(
                f"{idle} controllers in a row ended without progress. See why with `pbo logs`, "
                "then `pbo submit` again."
            )
        if queue_next:
            heir.start()
        if work().state != "interrupted":
            over.set()
    except Held:
        raise  # the chain may be its holder's, and is not ours to end
    except PboError as error:
        over.set()
        _record_failure(home, error)
        raise
    finally:
        if heir.is_alive():
            heir.join(10)
        if over.is_set():
            cancel_jobs(name, lambda other: other.id == job)


def _queue_successor(home: Home, job: str, idle: int, over: threading.Event) -> None:
    first = (home.logs / slurm.CONTROLLER_SCRIPT).read_text()
    script = f"{first.rstrip()} --after {job} --idle {idle}\n"
    pause = 1.0
    while not over.is_set():
        try:
            slurm.submit_once(script, slurm.controller_name(home), home.folder, besides=job)
            return
        except SlurmError as error:
            log.warning("The next controller is not queued yet: %s", error)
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
