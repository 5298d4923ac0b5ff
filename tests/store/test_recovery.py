"""A backup of the store is restored, while `runs/` has gone on."""

import shutil

import pytest

from pbo_hpc.campaign.changes import inbox
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger
from tests.campaign.bench import make_runs
from tests.campaign.test_changes import launched, reopen


@pytest.fixture
def restore(rig, tmp_path):
    make_runs(rig, 1)
    shutil.copytree(rig.home.state, tmp_path / "backup")

    def put_back():
        shutil.rmtree(rig.home.state)
        shutil.copytree(tmp_path / "backup", rig.home.state)

    return put_back


def summary(ledger):
    return {n: (r.inputs, r.status, r.outputs, r.source) for n, r in ledger.runs.items()}


def test_later_runs_come_back_as_they_were(rig, restore):
    make_runs(rig, 2, 4, z=0.25)  # run 3 was imported, and has no folder
    inbox.send(rig.home, "retried", [1, 4])
    make_runs(rig, 1, 4)
    expected = summary(rig.ledger())
    restore()
    assert summary(reopen(rig)) == expected
    assert rig.ledger().next_number == 5
    assert rig.ledger().rows == reopen(rig).rows


def test_a_folder_of_other_inputs_becomes_a_run_of_its_own(rig, restore, tmp_path):
    (paid,) = make_runs(rig, 2, z=0.25)
    restore()
    aside = rig.home.attempt(2, 1).folder.rename(tmp_path / "aside")
    reopen(rig, *launched(2, z=0.75))
    aside.rename(rig.home.attempt(2, 1).folder)
    runs = reopen(rig).runs
    assert (runs[2].status, runs[2].inputs["z"]) == ("running", 0.75)
    assert (runs[3].inputs, runs[3].outputs) == (paid.inputs, paid.outputs)


def test_an_outcome_for_other_inputs_is_never_taken(rig, restore):
    with Lease(rig.home) as lease:
        ledger = Ledger(rig.home, lease)
        ledger.commit(*launched(2))
        (attempt := rig.home.attempt(2, 1)).path("order").parent.mkdir(parents=True)
        attempt.publish(Outcome("done", {"y": 1.0}), {"c": 0.2, "z": 0.9})
        for _ in range(2):  # the second look is for late results
            RunningAttempts(ledger).collect()
        assert ledger.runs[2].status == "waiting"


def test_runs_of_another_simulator_come_back_excluded(rig, restore):
    rig.takes(0.01)
    make_runs(rig, 2, same_simulator=True)
    restore()
    rig.takes(0)
    assert reopen(rig).counts() == {"done": 1, "excluded": 1}
