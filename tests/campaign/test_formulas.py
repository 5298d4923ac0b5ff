"""Formulas and vectors on their way through a campaign: run, export, import, reparse and try."""

import io
import json
import shutil

import pandas as pd
import pytest

from pbo_hpc import open_campaign
from pbo_hpc.campaign.changes import amend, edits, inbox
from pbo_hpc.campaign.changes.importing import Record
from pbo_hpc.campaign.config.load import load
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.tables.export import runs_csv
from pbo_hpc.views.terminal.verification import verdicts
from tests.rig import Rig

SOLVER = """\
awk -v c=$1 -v z=$2 'BEGIN {
  if (z > 0.8) exit 3
  printf "{\\"s\\": [%.17g, %.17g], \\"area\\": %.17g, \\"spare\\": [7]}", c - z, c / 2, z
}' >results.json || { echo "=mesh, torn" >&2; exit 3; }
"""


def campaign_of(rig):
    return load(rig.folder, rig.home)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Six runs and a tried design, by the real commands."""
    rig = Rig(tmp_path_factory.mktemp("formulas") / "study")
    (rig.folder / "case" / "solve.sh").write_text(SOLVER)
    rig.edit(
        formulas={"worst": "max(abs(s))", "mass": "2 * area + 1"},
        objective={"minimize": "worst", "require": ["s[1] <= 0.4"]},
        outputs={"y": None},
    )
    rig.pbo("run")
    rig.said = rig.pbo("try", "c=0.9", "z=0.25", "--label", "Today's")
    yield rig
    rig.close()


@pytest.fixture
def study(finished, rig):
    shutil.copytree(finished.folder, rig.folder, dirs_exist_ok=True, symlinks=True)
    rig.edit(**finished.tables | {"outputs": {"y": None}})
    return rig


def test_a_tried_design_is_shown_and_kept_outside_the_budget(finished, study):
    assert "Run 7 (Today's): c = 0.9, z = 0.25\n  worst = 0.65, mass = 1.5" in finished.said
    assert "breaks s[1] <= 0.4" in finished.said
    ledger = study.ledger()
    assert (ledger.runs[7].origin, ledger.runs[7].label, ledger.spent()) == ("tried", "Today's", 6)
    again = [Record(ledger.runs[7].inputs, label=label) for label in ("Today's", "new", "new")]
    assert inbox.send(study.home, "try", again) == [8]


def test_only_a_run_that_is_done_can_be_trusted(study):
    failed = study.ledger().having("failed")[0].number
    assert "only one that is done can be trusted" in study.pbo("trust", 7, failed, code=2)
    assert not study.ledger().runs[7].trusted
    assert "1 run trusted" in study.pbo("trust", 7)
    assert study.ledger().runs[7].trusted


def test_the_runs_table_has_formulas_and_vectors(finished):
    runs = open_campaign(finished.folder).runs().query("status == 'done'")
    exported = pd.read_csv(io.StringIO(runs_csv(finished.home))).query("status == 'done'")
    assert list(runs.columns[:6]) == ["run", "status", "c", "z", "worst", "mass"]
    assert list(map(json.loads, exported["s"])) == list(runs["s"])
    for run in runs.itertuples():
        assert run.s == pytest.approx([run.c - run.z, run.c / 2])
        assert run.worst == pytest.approx(max(abs(run.c - run.z), run.c / 2))
        assert run.mass == pytest.approx(2 * run.z + 1)


def test_an_export_is_imported_whole(study, tmp_path):
    (tmp_path / "runs.csv").write_text(runs_csv(study.home))
    (tmp_path / "new").mkdir()
    fresh = load(study.folder, Home(tmp_path / "new"))
    assert amend.import_runs(fresh, tmp_path / "runs.csv") == (7, 7)
    assert amend.import_runs(fresh, tmp_path / "runs.csv") == (0, 7)
    old, new = (
        [(r.inputs, r.status, r.outputs, r.reason, r.detail, r.label) for r in each.runs.values()]
        for each in (study.ledger(), Ledger(fresh.home))
    )
    assert new == old
    assert {status for _, status, *_ in new} == {"done", "failed"}


def test_a_formula_that_does_not_fit_the_stored_runs_is_refused(study):
    study.edit(formulas={"worst": "s[2]"})
    with pytest.raises(InputError, match=r"run \d.*'s\[2\]' is past the end of a vector of 2"):
        edits.adopt(campaign_of(study), study.ledger())


def test_reparse_follows_a_range_and_a_vector_that_has_become_a_number(study):
    before = {run.number: run.outputs for run in study.ledger().having("done")}
    study.edit(outputs={"area": {"range": [0.3, 1]}})
    with pytest.raises(InputError, match=r"'area' is .*pbo reparse"):
        edits.adopt(campaign_of(study), study.ledger())
    amend.reparse(campaign_of(study), ())
    assert study.ledger().runs[7].reason == "impossible value"

    study.edit(outputs={"area": {}, "s": {"take": "last"}}, objective={"require": ["s <= 0.4"]})
    amend.reparse(campaign_of(study), ())
    after = study.ledger()
    assert after.settings["objective"]["require"] == ["s <= 0.4"]
    for number, outputs in before.items():
        assert after.runs[number].outputs == outputs | {"s": outputs["s"][-1]}


def test_verify_sets_each_quantity_beside_its_prediction(study):
    campaign, run = campaign_of(study), study.ledger().runs[7]
    bands = {"worst": 0.6, "s[1]": 0.41, "mass": 1.4}
    ends = {"": 0, "_lower": -0.1, "_upper": 0.1}
    row = {name + end: value + ends[end] for name, value in bands.items() for end in ends}
    profile = pd.DataFrame([run.inputs | row | {"active_limits": "s[1] <= 0.4"}])
    text = verdicts(campaign.problem, profile, [run.inputs], study.ledger())
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[1] == "0.9 0.6 0.5 0.7 0.65 7 breaks s[1] <= 0.4 s[1] <= 0.4"
    assert lines[4:] == ["0.9 s[1] 0.41 0.31 0.51 0.45", "0.9 mass 1.4 1.3 1.5 1.5"]


def outputs_of(rig, results, objective, **tables):
    rig.edit(objective={"minimize": objective}, **{"outputs": {"y": None}} | tables)
    (rig.folder / "inputs.json").write_text('{"c": 0.5, "z": 0.5}')
    (rig.folder / "results.json").write_text(json.dumps(results))
    return read_outputs(campaign_of(rig).simulator, rig.folder)


@pytest.mark.parametrize(
    ("results", "objective"),
    [
        ({"CL": 1, "CD": 0.02}, "CL/CD"),
        ({"CL/CD": 50}, "CL/CD"),
        ({"s": [1, 2], "w": [3, 4]}, "sum(s * w)"),
        ({"s": list(range(20_000))}, "max(s)"),
    ],
)
def test_a_result_holds_the_objective_or_its_parts(rig, results, objective):
    assert outputs_of(rig, results, objective, formulas={"unused": "absent * 2"}) == results


@pytest.mark.parametrize(
    ("results", "objective", "message"),
    [
        ({"s": [1, 2]}, "s", "formula error: .*gives 2 numbers a run"),
        ({"s": [1, 2]}, "s[2]", "formula error: .*past the end"),
        ({"s": 1}, "s[1]", "formula error: .*past the end"),
        ({"s": [1, 2], "w": [1, 2, 3]}, "max(s * w)", "formula error: .*the same length"),
        ({"s": [1, None]}, "max(s)", "not a number"),
        ({"s": []}, "max(s)", "the list is empty"),
        ({"s": [[1, 2], [3, 4]]}, "max(s)", "list of lists"),
        ({"CL": 1}, "CL/CD", "no key 'CD'"),
        ({"CL/CD": "nan"}, "CL/CD", "not a number: 'CL/CD'"),
    ],
)
def test_a_result_that_does_not_fit_fails_with_the_cause(rig, results, objective, message):
    with pytest.raises(RunFailure, match=message):
        outputs_of(rig, results, objective)


def test_an_endless_range_is_kept_by_the_ledger(rig):
    file = rig.folder / "campaign.toml"
    file.write_text(file.read_text().replace("y = { file", "y = { range = [0, inf], file"))
    campaign = campaign_of(rig)
    assert amend.current_ledger(campaign).settings["outputs"]["y"]["range"] == [0, float("inf")]
    (rig.folder / "stdout").write_text("y = -1e-3\n")
    with pytest.raises(RunFailure, match=r"'y' is -0\.001, and its range is 0 to inf"):
        read_outputs(campaign.simulator, rig.folder)


FUNCTION = {"function": "model.py:f", "command": None, "case": None}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"formulas": {"twice": "2 * yy"}}, "a formula names 'yy'.*did you mean 'y'"),
        (
            {
                "formulas": {"worst": "y"},
                "objective": {"minimize": "wrost"},
                "outputs": {"y": None},
            },
            "did you mean 'worst'",
        ),
        (
            {"simulator": FUNCTION, "formulas": {"ratio": "y / lfit"}, "outputs": {"y": None}},
            "formulas.ratio.* returns no 'lfit'; did you mean 'lift'",
        ),
        ({"formulas": {"a": "b", "b": "a"}}, "uses itself"),
        ({"campaign": {"tolerance": "0%"}}, 'campaign.tolerance: .* a share such as "2%"'),
        ({"simulator": {"transient": ["a(", 75]}}, "simulator.transient: .* regular expression"),
        ({"simulator": {"transient": [0]}}, "exit codes from 1 to 255"),
        ({"outputs": {"y": {"take": "each"}}}, "outputs.y.take: must be 'first', 'last' or 'all'"),
        ({"outputs": {"y": {"range": [1, 0]}}}, "outputs.y.range"),
    ],
)
def test_check_finds_the_mistake(rig, tables, message):
    (rig.folder / "model.py").write_text("def f(c, z):\n    return {'y': c, 'lift': z}\n")
    rig.edit(**tables)
    with pytest.raises(InputError, match=message):
        campaign_of(rig).check_simulator()
