"""A controller's life: take the lease, bring the ledger up to date, run the loop, and tidy up."""

import logging
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from pbo_hpc.campaign.changes import edits, inbox
from pbo_hpc.campaign.check import check_site
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.controller.loop import Controller, Ending
from pbo_hpc.campaign.controller.shutdown import release_jobs
from pbo_hpc.campaign.controller.stopping import Signals, Stop
from pbo_hpc.campaign.controller.watcher import Watcher
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.cluster import cluster
from pbo_hpc.errors import PboError
from pbo_hpc.store.lease import Held, Lease
from pbo_hpc.store.ledger import Ledger

FULL_TERM = 45.0  # a controller that lasts this long and is then told to go has done its part

log = logging.getLogger(__name__)


def run_controller(
    campaign: Campaign,
    watchers: Sequence[Watcher] = (),
    quota: int | None = None,
    same_simulator: bool = False,
    chained: bool = False,
) -> Ending:
    """Run or resume the campaign until it ends, is stopped, or has chosen and run `quota` runs."""
    campaign.check_simulator()
    signals, began = Signals(), time.monotonic()
    with Lease(campaign.home, chained) as lease, signals.caught():
        if not chained:
            campaign.home.stop.unlink(missing_ok=True)
        ledger = open_ledger(campaign, lease, same_simulator)
        try:
            ending = _run(Controller(campaign, ledger, lease, signals, watchers, quota))
        except Held:
            raise
        except Exception as error:
            expected = isinstance(error, PboError | OSError)
            failure = _failure(campaign, error)
            with suppress(PboError, OSError):  # the store or SLURM may be just what has failed
                _close(campaign, ledger, failure, hand_over=chained and not expected)
            if expected or chained:  # after a bug, the next controller of a chain tries again
                raise
            raise PboError(failure.message) from error
        leaving = signals.stop == Stop.LEAVE
        if leaving and time.monotonic() - began > FULL_TERM:
            lease.say(progressed=True)
        _close(campaign, ledger, ending, hand_over=chained and leaving)
        return ending


def open_ledger(campaign: Campaign, lease: Lease, same_simulator: bool = False) -> Ledger:
    """The ledger, mended, and in step with the campaign file."""
    ledger = Ledger(campaign.home, lease)
    for path in ledger.damage:
        log.warning("%s was damaged or missing, and has been restored from its twin", path)
    ledger.commit(*edits.adopt(campaign, ledger, same_simulator))
    return ledger


def _run(controller: Controller) -> Ending:
    campaign, ledger = controller.campaign, controller.ledger
    controller.running.collect()
    inbox.serve(ledger)
    if not ledger.successes() and ledger.is_spent():  # all on one fault
        failed = (run for run in ledger.having("failed") if run.source)
        ledger.commit(*({"kind": "retried", "run": run.number} for run in failed))
    if ending := controller.ending():
        return ending
    # In a chain that has been working, a refusal is more likely maintenance than a mistake.
    proven = controller.lease.heartbeat.chained and any(
        run.attempts for run in ledger.runs.values()
    )
    if not proven:
        check_site(campaign)
    scripts = campaign.scripts()
    with cluster.start(campaign.home, campaign.plan.parallel, scripts, controller.wake) as started:
        try:
            ending = controller.run(started)
        except Held:
            controller.planner.close()
            raise
        except Exception as error:
            controller.finish(_failure(campaign, error))
            raise
        controller.finish(ending)
        return ending


def _failure(campaign: Campaign, error: Exception) -> Ending:
    """An error that we did not foresee leaves its traceback in a file."""
    if isinstance(error, PboError | OSError):
        return Ending("failed", str(error))
    path = campaign.home.logs / "error.log"
    with suppress(OSError):
        path.write_text("".join(traceback.format_exception(error)))
    return Ending(
        "failed",
        f"The controller met an unexpected error, {type(error).__name__}: {error}. No run is "
        f"lost, and `pbo run` or `pbo submit` resumes. Please report it, with {path}.",
    )


def _close(campaign: Campaign, ledger: Ledger, ending: Ending, hand_over: bool) -> None:
    try:
        if campaign.site and not hand_over:
            release_jobs(campaign.home, RunningAttempts(ledger))
    finally:
        ledger.commit({"kind": "closed", **asdict(ending)})
