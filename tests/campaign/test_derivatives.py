"""Derivatives as outputs of a campaign: read, absent, misspelt, exported and imported."""

import pytest

from pbo_hpc.campaign.changes.importing import read_runs
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.views.tables.export import runs_csv
from tests.campaign.bench import make_runs
from tests.campaign.test_changes import campaign_of
from tests.test_manual import blocks

BY_Z, BY_C = "d(y)/d(z)", "d(y)/d(c)"


def with_function(rig, body):
    (rig.folder / "model.py").write_text(f"def f(c, z):\n    {body}\n")
    simulator = {"function": "model.py:f", "command": None, "case": None}
    rig.edit(simulator=simulator, outputs={"y": None})


@pytest.mark.parametrize(
    ("table", "found"),
    [
        ("Sens_Bend,Sens_Length\n0.5,-2\n", {"d(loss)/d(bend)": 0.5, "d(loss)/d(length)": -2}),
        ("Sens_Bend,Sens_Length\n0.5,nan\n", {"d(loss)/d(bend)": 0.5}),
        ("", {}),
    ],
)
def test_the_guides_rules_read_what_there_is(rig, tmp_path, table, found):
    (rig.folder / "campaign.toml").write_text(blocks("docs/gradients.md", "toml")[0])
    (tmp_path / "stdout").write_text("loss = 3\n")
    if table:
        (tmp_path / "adjoint.csv").write_text(table)
    assert read_outputs(campaign_of(rig).simulator, tmp_path) == {"loss": 3} | found


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_column_may_have_the_derivatives_name(rig, tmp_path, separator):
    rig.edit(outputs={f'"{name}"': {"file": "adjoint.dat"} for name in (BY_Z, BY_C)})
    (tmp_path / "stdout").write_text("y = 3\n")
    (tmp_path / "adjoint.dat").write_text(f"step {BY_C} {BY_Z}\n1 2 4\n".replace(" ", separator))
    assert read_outputs(campaign_of(rig).simulator, tmp_path) == {"y": 3, BY_C: 2, BY_Z: 4}


def test_the_guides_function_gives_the_right_derivative():
    exec(blocks("docs/gradients.md", "python")[0], names := {})
    low, middle, high = (names["simulate"](4, bend) for bend in (0.6, 0.7, 0.8))
    assert middle["d(loss)/d(bend)"] == pytest.approx((high["loss"] - low["loss"]) / 0.2)


def test_a_functions_derivatives_survive_export_and_import(rig, tmp_path):
    with_function(rig, f"return {{'y': c, '{BY_Z}': 2 if c < 0.15 else float('nan'), '{BY_C}': 1}}")
    outputs = [run.outputs for run in make_runs(rig, 1, 2)]
    assert outputs == [{"y": 0.1, BY_Z: 2, BY_C: 1}, {"y": 0.2, BY_C: 1}]
    (path := tmp_path / "runs.csv").write_text(runs_csv(rig.home))
    assert [record.outputs for record in read_runs(path, campaign_of(rig).problem)] == outputs


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("d(y)/d(zz)", "'zz' is not an input; did you mean 'z'"),
        ("d(Y)/d(z)", "'Y' is not an output; did you mean 'y'"),
        ("dy/dz", r"a derivative is named d\(y\)/d\(z\)"),
        ("d(y) / d(z)", r"a derivative is named d\(y\)/d\(z\)"),
        (BY_Z, None),
        ("dp/dx", None),
    ],
)
def test_a_misspelt_derivative_is_refused(rig, name, message, in_function):
    if in_function:
        with_function(rig, f"out = dict(y=c); out['{name}'] = 1; return out")
    else:
        rig.edit(outputs={f'"{name}"': {"file": "adjoint.csv"}})
    if message:
        with pytest.raises(InputError, match=message):
            campaign_of(rig).check_simulator()
    else:
        campaign_of(rig).check_simulator()
