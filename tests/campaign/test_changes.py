"""Edits of a campaign that has results, and the limits that end one."""

from dataclasses import asdict

import pytest

from pbo_hpc.campaign.changes import amend, inbox
from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller import budget
from pbo_hpc.campaign.controller.lifecycle import open_ledger
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.errors import InputError
from pbo_hpc.process import Process
from pbo_hpc.simulator.attempt import Claim, Order, Outcome
from pbo_hpc.store.lease import Lease


def campaign_of(rig):
    return load(rig.folder, rig.home)


def reopen(rig, *entries, **options):
    with Lease(rig.home) as lease:
        ledger = open_ledger(campaign_of(rig), lease, **options)
        ledger.commit(*entries)
        return ledger


def launched(run, z=0.5):
    yield {"kind": "planned", "run": run, "inputs": {"c": run / 10, "z": z}, "origin": "campaign"}
    yield {"kind": "launched", "run": run, "cores": 2}


def ran(rig, run, status="done"):
    folder = rig.home.attempt(run, 1).folder
    folder.mkdir()
    (folder / "stdout").write_text(f"y = {run}\nmach = 0.{run}\n")
    outputs, reason = ({"y": float(run)}, "") if status == "done" else ({}, "crash")
    outcome = Outcome(status, outputs, reason, started=0.0, ended=1800.0)
    return [*launched(run), {"kind": "ended", "run": run, "attempt": 1, "outcome": asdict(outcome)}]


@pytest.fixture
def used(rig):
    reopen(rig)
    reopen(rig, *ran(rig, 1), *ran(rig, 2), *ran(rig, 3, "failed"))
    return rig


@pytest.mark.parametrize(
    "edit",
    [
        {"campaign": {"runs": 50, "parallel": 9, "method": "auto"}},
        {"inputs": {"z": [-1, 2]}},
        {"inputs": {"z": [0.6, 0.7]}, "control": {"c": [0.5, 0.9]}},
        {"simulator": {"timeout": "1h"}, "slurm": {"cores": 2}},
        {"objective": {"require": ["y < 2", "z < 0.9"]}},
    ],
)
def test_edits_that_keep_the_data(used, edit):
    used.edit(**edit)
    ledger = reopen(used)
    assert [run.status for run in ledger.runs.values()] == ["done", "done", "failed"]
    assert ledger.settings["source"] == (used.folder / "campaign.toml").read_text()


@pytest.mark.parametrize(
    ("edit", "way_forward"),
    [
        ({"inputs": {"w": [0, 1]}}, "--out"),
        ({"inputs": {"z": None, "zed": [0, 1]}}, "--out"),
        ({"inputs": {"z": {"choices": ["a", "b"]}}}, "pbo exclude"),
        ({"simulator": {"command": "bash solve.sh {{ z }} {{ c }} 0"}}, "--same-simulator"),
        ({"outputs": {"y": {"file": "stdout", "pattern": r"mach = (\S+)"}}}, "pbo reparse"),
        ({"objective": {"minimize": "mach"}}, "pbo reparse"),
    ],
)
def test_edits_that_change_what_results_mean(used, edit, way_forward):
    rows = used.ledger().rows
    used.edit(**edit)
    with pytest.raises(InputError, match=way_forward):
        reopen(used)
    assert used.ledger().rows == rows


def test_an_edited_case_must_be_vouched_for_once(used):
    (used.folder / "case" / "solve.sh").write_text("# faster\n")
    with pytest.raises(InputError, match=r"case/solve\.sh has changed"):
        reopen(used)
    reopen(used, same_simulator=True)
    assert len(reopen(used).having("done")) == 2


def test_a_waiting_run_outside_a_narrowed_range_is_dropped(used):
    reopen(used, next(launched(4, z=0.9)))
    used.edit(inputs={"z": [0, 0.6]})
    assert reopen(used).runs[4].status == "abandoned"


def test_reparse_reads_new_outputs_or_changes_nothing(used):
    used.edit(
        objective={"minimize": "mach"},
        outputs={"mach": {"file": "stdout", "pattern": r"Mahc (\S+)"}},
    )
    with pytest.raises(InputError, match="cannot read run 1"):
        amend.reparse(campaign_of(used), ())
    used.edit(outputs={"mach": {"file": "stdout", "pattern": r"mach = (\S+)"}})
    assert amend.reparse(campaign_of(used), ()) == (2, 2)
    assert reopen(used).runs[2].outputs == {"y": 2.0, "mach": 0.2}


def test_importing_twice_adds_nothing(used, tmp_path):
    table = tmp_path / "old.csv"
    table.write_text("Old runs\n\nC;Z;Y\n0,1;0,5;1\n0,75;0,25;3,5\n0,8;0,25;NaN\n")
    assert amend.import_runs(campaign_of(used), table) == (2, 3)
    assert amend.import_runs(campaign_of(used), table) == (0, 3)
    ledger = used.ledger()
    assert (ledger.runs[4].outputs, ledger.runs[5].status, ledger.spent()) == (
        {"y": 3.5},
        "failed",
        3,
    )


def test_exclude_include_and_retry(used):
    assert inbox.send(used.home, "excluded", [1, 3]) == [1, 3]
    assert [run.number for run in used.ledger().results()] == [2]
    inbox.send(used.home, "included", [1, 3])
    inbox.send(used.home, "retried", [2])
    assert [run.status for run in used.ledger().runs.values()] == ["done", "waiting", "failed"]
    with pytest.raises(InputError, match="Run 2 is waiting"):
        inbox.check_runs(used.ledger(), "excluded", [2])


def test_core_hours_limit_the_runs(used):
    used.edit(campaign={"runs": 100, "core_hours": 5.2})
    allowance = budget.allowance(campaign_of(used), used.ledger(), None)
    assert allowance.runs == 4  # 3 core-hours are used, and a run here takes half of one
    assert "core-hours" in allowance.limit


@pytest.mark.parametrize(
    ("ending", "status"), [("OUT_OF_MEMORY", "failed"), ("PREEMPTED", "waiting")]
)
def test_a_job_that_ends_without_an_outcome(rig, ending, status):
    reopen(rig, *launched(1))
    attempt = rig.home.attempt(1, 1)
    attempt.prepare(Order(1, {}, campaign_of(rig).simulator, ""))
    attempt.take(Claim(Process("elsewhere", 1, 0.0, "77"), None, 0.0))
    with Lease(rig.home) as lease:
        ledger = open_ledger(campaign_of(rig), lease)
        assert not RunningAttempts(ledger).collect(lambda job, since: None)
        RunningAttempts(ledger).collect(lambda job, since: ending)
        assert ledger.runs[1].status == status
        attempt.publish(Outcome("done", {"y": 1.0}))
        assert len(RunningAttempts(ledger).collect()) == (status == "waiting")  # a late result
        assert not RunningAttempts(ledger).collect()
