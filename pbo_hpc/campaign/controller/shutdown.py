"""`pbo stop`: end a campaign, whether its controller is alive, queued or dead."""

import time

from pbo_hpc.campaign.controller import stopping
from pbo_hpc.campaign.controller.stopping import Stop
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.cleanup import cancel_jobs
from pbo_hpc.formatting import counted
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger

CANCEL_WITHIN = 45.0  # seconds for cancelled runs to end; above SLURM's usual KillWait of 30


def stop_campaign(home: Home, now: bool) -> str:
    """Returns what to tell the user."""
    if not home.leases.exists():
        return "The campaign has not been started."
    stopping.request(home, Stop.NOW if now else Stop.AFTER)
    deadline = time.monotonic() + (CANCEL_WITHIN if now else 0)
    while live_heartbeat(home):
        if time.monotonic() > deadline:
            return "Stopping: no more runs will start. `pbo status` shows when it has ended."
        time.sleep(0.2)
    with Lease(home) as lease:
        ledger = Ledger(home, lease)
        running = _settle(ledger, now)
        if running and not now and slurm.queued_controller(home):
            return "Stopping: the next controller will collect the runs in flight, and end."
        if (home.logs / slurm.CONTROLLER_SCRIPT).exists():
            cancel_jobs(home, slurm.controller_name(home))
        if ledger.settings and ledger.settings["slurm"]:
            release_jobs(home, running)
        last = ledger.endings[-1] if ledger.endings else {}
        if last.get("row") != ledger.rows or last["state"] == "interrupted":
            ledger.commit({"kind": "closed", "state": "stopped", "message": "stopped on request"})
    left = (
        f" `pbo run` will collect the {counted(len(running), 'run')} still in flight."
        if running
        else ""
    )
    return f"Stopped.{left}"


def release_jobs(home: Home, running: RunningAttempts) -> None:
    """Cancel the campaign's jobs, except controllers and those with a run in flight."""
    claims = [each.attempt.claim() for each in running]
    busy = {claim.supervisor.job for claim in claims if claim}
    busy |= {each.attempt.job() for each in running}
    controller = slurm.controller_name(home)
    cancel_jobs(home, home.tag(), lambda job: job.id in busy or job.name == controller)


def _settle(ledger: Ledger, now: bool) -> RunningAttempts:
    """Collect what has ended. Cancel what has not begun, or with `now` everything."""
    running = RunningAttempts(ledger)
    running.collect()
    for each in running:
        if now or not each.claim:
            each.cancel()
    running.collect()
    deadline = time.monotonic() + CANCEL_WITHIN
    while now and running and time.monotonic() < deadline:
        time.sleep(0.2)
        running.collect()
    return running
