"""`pbo submit`: put the first job of a chain of controllers in the queue."""

import math
import time

from pbo_hpc import files
from pbo_hpc.campaign.check import controller_script, dry_run
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.controller.lifecycle import open_ledger
from pbo_hpc.campaign.job_chain.failed_start import forget_start
from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.errors import InputError
from pbo_hpc.store.lease import Held, Lease, live_heartbeat

TRIES = 5  # while SLURM does not answer; each try waits for it for some seconds
MAX_ALLOCATIONS = 20  # sites limit the jobs that a user may queue


def submit(campaign: Campaign, same_simulator: bool) -> str:
    """Returns what to tell the user."""
    home = campaign.home
    if campaign.site is None:
        raise InputError(f"{campaign.file}: slurm: missing; add a [slurm] table, or use `pbo run`")
    campaign.check_simulator()
    dry_run(campaign, with_controller=True)
    if live_heartbeat(home):
        stopping = " It is stopping; submit again once it has ended." if home.stop.exists() else ""
        return f"The campaign already has a live controller.{stopping}"
    try:
        with Lease(home) as lease:
            ledger = open_ledger(campaign, lease, same_simulator)
    except Held:
        return "The campaign already has a live controller."
    home.stop.unlink(missing_ok=True)
    if job := slurm.queued_controller(home):
        return f"The campaign is already submitted, as job {job.id}."
    under_way = ledger.having("waiting", "running")
    runs = max(math.ceil(campaign.plan.runs - ledger.spent()), 0) + len(under_way)
    if (
        ledger.is_spent()
        and not under_way
        and ledger.endings
        and ledger.endings[-1]["state"] == "finished"
    ):
        return f"The budget of {campaign.plan.runs} runs is spent. Raise campaign.runs to go on."
    scripts = campaign.scripts()
    assert scripts
    script = controller_script(campaign, scripts)
    files.replace(home.logs / slurm.CONTROLLER_SCRIPT, script.encode())
    slurm.note_cluster(home, campaign.site.cluster)
    forget_start(home)
    first = _submit_surely(campaign, script)
    told = f"Submitted the controller as job {first}. Follow it with `pbo status`."
    wanted = _allocations(campaign, runs)
    for queued in range(1, wanted):
        try:
            slurm.submit(script, home.folder)
        except SlurmError as error:
            return (
                f"{told}\nSLURM took only {queued} of the {wanted} allocations that the budget may "
                f"need ({error}). If the last ends too soon, `pbo submit` again."
            )
    return told


def _submit_surely(campaign: Campaign, script: str) -> str:
    home, tries = campaign.home, TRIES
    while True:
        try:
            job = slurm.find(slurm.controller_name(home), slurm.cluster_of(home))
            return job.id if job else slurm.submit(script, home.folder)
        except SlurmError as error:
            if not error.unreachable or not (tries := tries - 1):
                raise
            time.sleep(1)


def _allocations(campaign: Campaign, runs: int) -> int:
    """Where a job cannot queue its successor, enough are queued now; the last cancels the rest."""
    site, timeout = campaign.site, campaign.simulator.timeout
    if site is None or site.placement != "allocation":
        return 1
    rounds = max(math.floor(site.walltime / timeout) - 1, 1) if timeout else 1
    return min(math.ceil(runs / (rounds * campaign.plan.parallel)) + 1, MAX_ALLOCATIONS)
