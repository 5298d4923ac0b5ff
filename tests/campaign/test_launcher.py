"""The launcher, with a clock of our own and a cluster whose every task fails."""

from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import Mock

from pbo_hpc.campaign.controller import launcher
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.simulator.attempt import Slot
from tests.campaign.test_changes import campaign_of, launched, reopen


def test_a_job_that_sbatch_refuses_is_offered_less_and_less_often(rig, monkeypatch):
    ledger, cluster, offers, now = reopen(rig, *launched(1)), Mock(), [], 0
    monkeypatch.setattr(launcher, "time", SimpleNamespace(monotonic=lambda: now))
    cluster.connected.addresses.return_value = {"worker": "address"}
    cluster.free_slots = lambda *_: [Slot("worker", 0)]
    refusal = Mock(status="error", exception=lambda: "QOSMaxSubmitJobPerUserLimit")
    cluster.dispatch = lambda *_: offers.append(now) or refusal
    running = RunningAttempts(ledger)
    made = launcher.Launcher(campaign_of(rig), ledger, running, cluster, lambda: None)
    while now < 500:
        made.launch([], 0.0)
        now += 1
    assert [b - a - 1 for a, b in pairwise(offers)] == [5, 10, 20, 40, 80, 160, 160]
    assert running.trouble() == "QOSMaxSubmitJobPerUserLimit"
