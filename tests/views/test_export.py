import csv
import io

import numpy as np
import pandas as pd
import pytest

from pbo_hpc.campaign.changes.importing import read_runs
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.problem import Problem
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.tables.export import profile_csv, runs_csv
from tests.views import stores

WORDS = ("status", "origin", "host")


def table(text):
    """Numbers are read by Python's own `float`, which loses no digit."""
    cells = pd.read_csv(io.StringIO(text), dtype=object)
    return cells.astype({name: float for name in cells if name not in WORDS})


def test_a_current_profile_is_the_stored_one_to_the_last_digit(finished):
    assert table(profile_csv(finished.home)).to_dict("list") == finished.step.profile


def test_a_profile_at_chosen_values_is_near_the_truth(finished):
    profile = table(profile_csv(finished.home, at=[6.5, 3.0]))
    assert list(profile) == [
        "length",
        "loss",
        "loss_lower",
        "loss_upper",
        "bend",
        "idle",
        "density",
    ]
    np.testing.assert_allclose(profile["loss"], stores.true_profile([6.5, 3.0]), atol=0.01)
    with pytest.raises(InputError, match="outside"):
        profile_csv(finished.home, at=[70.0])


def test_changed_results_are_refit_even_with_damaged_chains(copied, finished):
    with Lease(copied) as lease:
        ledger = Ledger(copied, lease)
        for run in ledger.having("done"):
            outcome = {"status": "done", "outputs": {"loss": run.outputs["loss"] + 5}}
            ledger.commit({"kind": "result", "run": run.number, "outcome": outcome})
    (copied.state / "steps/2/chains/zarr.json").write_text("noise")
    shift = table(profile_csv(copied))["loss"] - finished.step.profile["loss"]
    np.testing.assert_allclose(shift, 5, atol=0.02)


def test_a_gap_in_the_profile_is_empty_and_integers_stay_integers(begin):
    inputs = {"bend": [0.0, 1.0], "vanes": {"range": [2, 5], "integer": True}}
    writer = begin(inputs=inputs, require=["length + bend < 7"])
    writer.fill(10)
    rows = list(csv.DictReader(io.StringIO(profile_csv(writer.home))))
    assert rows[0]["vanes"] in "2345"
    assert list(rows[-1].values()) == ["9.0", "", "", "", "", "", ""]


def test_too_little_to_export_is_said_plainly(begin, tmp_path):
    with pytest.raises(PboError, match="no campaign that has started"):
        runs_csv(Home(tmp_path))
    writer = begin()
    assert runs_csv(writer.home).startswith("run,status,length,bend,loss,reason,")
    with pytest.raises(PboError, match="successful runs"):
        profile_csv(writer.home)


def test_runs_are_exact_and_no_column_hides_another(begin):
    writer = begin()
    outputs = {"loss": -1 / 3, "bend": 7.0, "seconds": 1e-300}
    writer.run([{"length": 2 + 1 / 7, "bend": 0.1}], lambda point: outputs)
    writer.start({"length": 3.0, "bend": 0.2})
    runs = table(runs_csv(writer.home))
    assert list(runs["status"]) == ["done", "running"]
    cells = runs.loc[0, ["length", "bend", "loss", "bend_", "seconds", "seconds_"]]
    assert list(cells) == [2 + 1 / 7, 0.1, -1 / 3, 7.0, 1e-300, 600]


def test_text_stays_text_in_a_spreadsheet_and_can_be_imported_again(begin, tmp_path):
    writer = begin(inputs=stores.HOSTILE)
    writer.fill(8)
    writer.fill(1, lambda point: stores.ERROR)
    text = runs_csv(writer.home)
    cells = {
        cell for row in csv.reader(io.StringIO(text + profile_csv(writer.home))) for cell in row
    }
    assert {f"'{stores.NAME}", f"'{stores.CATEGORY}"} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]
    (tmp_path / "runs.csv").write_text(text)
    imported = read_runs(tmp_path / "runs.csv", Problem.of(writer.ledger.settings))
    assert [record[:2] for record in imported] == [
        (run.inputs, run.outputs or None) for run in writer.ledger.results()
    ]
