"""Attempts made as a controller makes them, with real supervisors and without Dask."""

import subprocess

from pbo_hpc.campaign.controller.lifecycle import open_ledger
from pbo_hpc.campaign.controller.orders import Orders
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.cluster.host import SUPERVISOR
from pbo_hpc.store.lease import Lease
from tests.campaign.test_changes import campaign_of, launched


def attempt_at(ledger, orders, number, z=0.5):
    """Plan the run if it is new, make its next attempt, and collect that."""
    ledger.commit(*list(launched(number, z))[number in ledger.runs :])
    run = ledger.runs[number]
    attempt = ledger.home.attempt(number, len(run.attempts))
    orders.write(attempt, run, check=False)
    subprocess.run(SUPERVISOR, cwd=attempt.folder, check=True)
    RunningAttempts(ledger).collect()
    return ledger.runs[number]


def make_runs(rig, *numbers, z=0.5, after_start=lambda: None, **options):
    with Lease(rig.home) as lease:
        ledger = open_ledger(campaign_of(rig), lease, **options)
        orders = Orders(campaign_of(rig), ledger, [])
        after_start()
        return [attempt_at(ledger, orders, number, z) for number in numbers]
