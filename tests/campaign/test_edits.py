"""Edits of the simulator's files, new inputs, new objectives, and the tolerance."""

import os

import pytest

from pbo_hpc.campaign.controller import budget
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.runs import ended
from pbo_hpc.store.steps import Step, digest
from tests.campaign.test_changes import campaign_of, launched, ran, reopen

MESH = b"0" * (1 << 21)


@pytest.fixture
def used(rig):
    (rig.folder / "case/mesh").write_bytes(MESH)
    (rig.folder / "case/notes").write_text("old")
    reopen(rig)
    reopen(rig, *ran(rig, 1), *ran(rig, 2))
    return rig


@pytest.mark.parametrize(
    ("name", "content", "change"),
    [
        ("mesh", MESH[:-1] + b"1", "changed"),
        ("new", b"", "been added"),
        ("notes", None, "been deleted"),
    ],
    ids=["last byte", "added", "deleted"],
)
def test_every_change_of_the_case_must_be_vouched_for(used, name, content, change):
    path = used.folder / "case" / name
    before = (used.folder / "case/mesh").stat()
    path.unlink() if content is None else path.write_bytes(content)
    os.utime(used.folder / "case/mesh", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=f"case/{name} has {change}"):
        reopen(used)
    reopen(used, same_simulator=True)
    assert len(reopen(used).having("done")) == 2


def test_an_editors_files_are_no_change(used):
    rows = used.ledger().rows
    for name in (".solve.sh.swp", "solve.sh~", ".DS_Store"):
        (used.folder / "case" / name).touch()
    assert reopen(used).rows == rows


def test_beside_the_campaign_file_only_what_is_used_counts(rig):
    (rig.folder / "solve.sh").write_text("solver mesh.dat")
    (rig.folder / "mesh.dat").write_text("1")
    rig.edit(simulator={"case": "."})
    reopen(rig)
    reopen(rig, *ran(rig, 1))
    for name in ("profile.csv", "plot.py"):
        (rig.folder / name).touch()
    reopen(rig)
    (rig.folder / "mesh.dat").write_text("2")
    with pytest.raises(InputError, match=r"mesh\.dat has changed"):
        reopen(rig)


def test_a_new_input_is_written_into_the_stored_runs_once(used):
    reopen(used, next(launched(3)))
    used.edit(
        inputs={"pitch": {"range": [120, 250], "was": 200}},
        simulator={"command": "bash solve.sh {{ c }} {{ z }} 0 {{ pitch }}"},
    )
    assert reopen(used).runs[3].status == "waiting"
    assert [run.inputs["pitch"] for run in used.ledger().runs.values()] == [200] * 3
    used.edit(inputs={"pitch": {"range": [120, 250], "was": 210}})
    with pytest.raises(InputError, match="stored with pitch = 200"):
        reopen(used)
    used.edit(inputs={"pitch": [120, 250]})
    assert reopen(used).runs[1].inputs["pitch"] == 200


def test_was_does_not_vouch_for_other_edits(used):
    used.edit(inputs={"pitch": {"range": [120, 250], "was": 200}})
    (used.folder / "case/notes").write_text("new")
    with pytest.raises(InputError, match="notes has changed"):
        reopen(used)


def test_any_formula_of_the_stored_outputs_may_become_the_objective(used):
    for formula in ("2 * y + z", "y / c"):
        used.edit(formulas={"cost": formula}, objective={"minimize": "cost"})
        run = reopen(used).runs[2]
    assert campaign_of(used).problem.value(run) == pytest.approx(10)
    assert used.ledger().edited_at == 2


def test_a_stored_objective_does_not_outlive_its_formula(rig):
    rig.edit(formulas={"cost": "2 * y"}, objective={"minimize": "cost"})
    reopen(rig, *launched(1), ended(1, 1, Outcome("done", {"cost": 3.0})))
    rig.edit(campaign={"runs": 9})
    reopen(rig)
    rig.edit(formulas={"cost": "3 * y"})
    with pytest.raises(InputError, match="run 1 has no output 'y'"):
        reopen(rig)


@pytest.mark.parametrize(
    ("tolerance", "runs", "slope", "width", "ends"),
    [
        (0.1, 15, 1, 0.05, True),
        (0.1, 15, 1, 0.2, False),
        (0.1, 14, 1, 0.05, False),
        (0.1, 30, 0, 0.0, False),
        ("2%", 15, 1, 0.9, True),
        ("2%", 15, 1, 1.1, False),
    ],
)
def test_the_tolerance_waits_for_the_model(rig, tolerance, runs, slope, width, ends):
    rig.edit(campaign={"runs": 100, "initial": 10, "method": "auto", "tolerance": tolerance})
    entries = [
        entry
        for k in range(1, runs + 1)
        for entry in (*launched(k), ended(k, 1, Outcome("done", {"y": 5.0 + slope * k})))
    ]
    ledger, campaign = reopen(rig, *entries), campaign_of(rig)
    profile = {"c": [0, 1], "y": [1, -50], "lower": [1, -50], "upper": [1.01, -50 + width]}
    step = Step(1, runs, digest(campaign.settings, ledger.results()), profile, {})
    assert budget.allowance(campaign, ledger, step).runs == (0 if ends else 100 - runs)
    rig.edit(objective={"require": ["y > 6"]})
    assert budget.allowance(campaign_of(rig), ledger, step).runs == 100 - runs


@pytest.mark.parametrize(
    "edit",
    [
        {"objective": {"minimize": "y[3]"}},
        {"outputs": {"y": {"file": "stdout", "pattern": r"y = (\S+)", "range": [0, 1.5]}}},
    ],
)
def test_an_edit_that_a_stored_run_does_not_fit_is_refused(used, edit):
    used.edit(**edit)
    with pytest.raises(InputError, match=r"run \d: .*(past the end|its range is)"):
        reopen(used)
