"""Views under an edited campaign file, and under `--require`."""

import io
import logging

import numpy as np
import pandas as pd
import pytest

from pbo_hpc import open_campaign
from pbo_hpc.campaign.config.load import load
from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.limits import limit_values
from pbo_hpc.views.other_limits import alternatives, merged
from pbo_hpc.views.results import read_history
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.tables.export import profile_csv
from pbo_hpc.views.terminal import status
from tests.views import browsing, stores


@pytest.fixture
def study(rig, tmp_path, monkeypatch):
    """Runs of the duct, kept apart from their campaign file as with `--out`."""
    monkeypatch.setattr(logging.getLogger("pbo_hpc"), "propagate", True)
    rig.tables |= {
        "control": {"length": [2, 9]},
        "inputs": {"bend": [0, 1]},
        "objective": {"minimize": "loss", "require": "mach <= 0.8"},
        "outputs": {"loss": {"key": "loss"}, "mach": {"key": "mach"}},
    }
    rig.edit(campaign={"runs": 20, "method": "auto"})
    rig.out, rig.file = Home(tmp_path / "out"), rig.folder / "campaign.toml"
    with Lease(rig.out) as lease:
        rig.writer = stores.Writer(lease, load(rig.folder, rig.out).settings)
        rig.writer.fill(20)
    return rig


def lowest_loss(length, limit):
    return stores.true_profile(length) + np.maximum(np.asarray(length) / 10 - limit, 0) ** 2


def test_every_view_answers_the_edited_requirement(study, read, page, caplog):
    study.edit(objective={"require": "mach <= 0.3"})
    exported = pd.read_csv(
        io.StringIO(study.pbo("export", "--out", study.out.folder).split("Note:")[0])
    )
    np.testing.assert_allclose(exported["loss"], lowest_loss(exported["length"], 0.3), atol=0.02)
    in_python = open_campaign(study.folder, study.out.folder).profile([9])
    assert in_python["loss"][0] == pytest.approx(lowest_loss(9, 0.3), abs=0.02)
    assert "campaign.toml has been edited" in caplog.text
    facts = status.summary(study.out, file=study.file)
    assert (facts["feasible"], "new file" in facts["edited"]) == (6, True)
    text = read(study.out, file=study.file, require=["mach <= 0.6"])
    assert "has been edited" in text
    assert text.count("done, breaks mach <= 0.3") == 14
    ends = [browsing.column(page, name, "y")[-1] for name in ("profile", "profile 0")]
    assert ends == pytest.approx([lowest_loss(9, limit) for limit in (0.3, 0.6)], abs=0.02)
    assert page.locator(".bk-Legend").first.get_by_text("mach <= 0.6").is_visible()
    assert "mach <= 0.6" in page.locator("#case-1 tbody tr").last.inner_text()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"objective": {"require": "noise <= 3"}}, "run 1 has no output 'noise'"),
        ({"objective": {"require": "mach <="}}, "mach <="),
        ({"objective": {"requires": "mach <= 1"}}, "unknown key"),
        ({"outputs": {"mach": {"key": "speed"}}}, "pbo reparse"),
        ({"inputs": {"pitch": [1, 2]}}, "the input pitch is new"),
        ({"inputs": {"bend": {"choices": [0, 1]}}}, "not one of its choices"),
    ],
)
def test_an_edit_that_the_runs_cannot_answer_is_named(study, edit, cause):
    study.edit(**edit)
    found = Snapshot.read(study.out, study.file).edit
    assert not found.tables
    assert "as it was before" in found.notice
    assert cause in found.notice


def test_other_edits_leave_the_results_alone(study):
    study.edit(campaign={"runs": 50}, objective={"require": ["mach <= 0.8"]})
    assert status.summary(study.out, file=study.file)["edited"] is None
    study.file.write_text("[objective\n")
    assert "as it was before" in status.summary(study.out, file=study.file)["edited"]


def test_a_stored_profile_goes_out_of_date_with_a_formula(study):
    study.edit(formulas={"total": "loss + mach"}, objective={"minimize": "total"})
    with Lease(study.out) as lease:
        stores.Writer(lease, load(study.folder, study.out).settings).fit()
    assert Snapshot.read(study.out, study.file).valid_step
    study.edit(formulas={"total": "loss - mach"})
    assert Snapshot.read(study.out, study.file).valid_step is None


def test_profiles_from_before_an_edit_are_not_compared_with_todays(copied):
    with Lease(copied) as lease:
        ledger = Ledger(copied, lease)
        assert list(read_history(ledger)) == [20, 40]
        objective = ledger.settings["objective"] | {"require": ["mach < 0.3"]}
        ledger.commit({"kind": "settings", "settings": ledger.settings | {"objective": objective}})
        assert read_history(ledger) == {}


def test_the_profile_under_another_limit_is_exported(study):
    table = pd.read_csv(io.StringIO(profile_csv(study.out, [9], ["mach <= 0.3"])))
    assert table["loss"][0] == pytest.approx(lowest_loss(9, 0.3), abs=0.02)
    for line, cause in (("noise < 1", "no output 'noise'"), ("mach <", "not a condition")):
        with pytest.raises(InputError, match=f"--require.*{cause}"):
            profile_csv(study.out, require=[line])


@pytest.mark.parametrize(
    ("own", "given", "kept"),
    [
        (["f1 >= 60", "max(s) <= 200"], "f1 >= 50", ["max(s) <= 200"]),
        (["60 < f1"], "f1>=50", []),
        (["60 <= f1 <= 90 and m < 2"], "f1 >= 50", ["f1 <= 90", "m < 2"]),
        (["f1 <= 90"], "f1 >= 50", ["f1 <= 90"]),
        (["angle <= pi / 4"], "angle <= pi / 3", []),
        (["s[0] <= 1", "s[1] <= 1"], "s[1] <= 2", ["s[0] <= 1"]),
        (["liner == 'felt'"], "liner in ['felt', 'foam']", []),
        (["a < 1 or b < 1"], "a < 2", ["a < 1 or b < 1"]),
    ],
)
def test_a_given_limit_replaces_its_like_and_no_other(own, given, kept):
    assert merged(own, [given]) == [*kept, given]


def test_a_limit_is_drawn_on_its_own_quantity():
    problem = Problem.of(stores.settings(require=["1 <= s <= 2e3 / 4", "max(t) < 7", "u < 2 * s"]))
    names = ("max(s)", "min(s)", "s", "max(t)", "u")
    assert [limit_values(problem, name) for name in names] == [[500], [1], [1, 500], [7], []]


def test_a_vector_with_a_limit_for_each_entry_has_a_line_for_each():
    problem = Problem.of(stores.settings(require=["s <= [100, 200, 100]"]))
    assert limit_values(problem, "max(s)") == [100, 200]


def test_like_limits_are_compared_and_the_rest_hold_in_each_case():
    assert alternatives(["f1 > 1", "m < 2", "f1 > 3"]) == [("f1 > 1", "m < 2"), ("f1 > 3", "m < 2")]
    with pytest.raises(InputError, match="at most 6"):
        alternatives([f"f1 > {limit}" for limit in range(7)])
