"""The cache of the answer saves work, and never changes a digit."""

import errno
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pbo_hpc import files, open_campaign
from pbo_hpc.campaign.model import rebuild
from pbo_hpc.profile.reporting import packing
from pbo_hpc.store import answers
from pbo_hpc.store.answers import StoredAnswer
from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Steps
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.warped import WarpedGP
from pbo_hpc.views.results import Results
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.tables.export import profile_csv
from tests.views import stores

ARRAYS = {"numbers": np.arange(1000.0)}


def forbid(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: pytest.fail(f"{method} was called"))


def stored_in(home):
    ledger = Ledger(home)
    return StoredAnswer(home, ledger.settings, ledger.results(), Steps(home).chains())


def test_later_commands_get_the_same_tables_without_sampling(copied, monkeypatch):
    def tables():
        results = Results(Snapshot.read(copied))
        found = [results.profile([3.3]), results.detailed, results.optimum, results.edges]
        found += [results.sensitivity(), results.single_design()]
        found.append(results.leave_one_out("loss").to_dict())
        results.store()
        return found

    shutil.rmtree(copied.answers)
    copied.answers.mkdir()
    first = tables()
    forbid(monkeypatch, WarpedGP, "advance")
    forbid(monkeypatch, PathwisePosterior, "coefficients")
    forbid(monkeypatch, PathwisePosterior, "leave_one_out")
    assert tables() == first
    assert open_campaign(copied.folder).profile([3.3]).to_dict("list") == first[0]


@pytest.mark.parametrize(("method", "most_bytes"), [("auto", 2**26), ("auto", 0), ("paper", 2**26)])
def test_an_answer_is_the_same_once_restored(method, most_bytes, monkeypatch):
    monkeypatch.setattr(packing, "MOST_BYTES", most_bytes)
    plan = {"method": method, "surrogate": "auto" if most_bytes and method == "auto" else "gp"}
    first, second = (rebuild(stores.settings(plan=plan, require=["mach < 0.6"])) for _ in range(2))
    for point in first.ask(10):
        first.tell(point, stores.duct(point))
        second.tell(point, stores.duct(point))
    second.restore_answer(first.answer())
    for at in (None, [3.3]):
        pd.testing.assert_frame_equal(first.profile(at), second.profile(at), check_exact=True)


def test_the_controller_stores_its_answer(rig, monkeypatch):
    rig.edit(campaign={"runs": 4})
    rig.pbo("run")
    forbid(monkeypatch, WarpedGP, "advance")
    results = Results(Snapshot.read(rig.home))
    assert results.profile(results.step.band()[0].tolist()) == results.profile()


@pytest.mark.parametrize(
    "change", ["limit", "range", "seed", "output", "input", "trusted", "run", "chains", "code"]
)
def test_an_answer_is_not_found_after_a_change(copied, change, monkeypatch):
    stored_in(copied).write(ARRAYS)
    assert stored_in(copied).read().keys() == ARRAYS.keys()
    ledger, chains = Ledger(copied), dict(Steps(copied).chains())
    settings, results, run = ledger.settings, ledger.results(), ledger.having("done")[0]
    {
        "limit": lambda: settings["objective"].update(require=["mach < 0.5"]),
        "range": lambda: settings["inputs"].update(bend=[0.0, 0.5]),
        "seed": lambda: settings["campaign"].update(seed=2),
        "output": lambda: run.outputs.update(loss=7.0),
        "input": lambda: run.inputs.update(bend=0.123),
        "trusted": lambda: results.append(replace(results.pop(), trusted=True)),
        "run": results.pop,
        "chains": lambda: chains.update(step=chains["step"] + 1),
        "code": lambda: monkeypatch.setattr(answers, "_CODE", "other"),
    }[change]()
    assert StoredAnswer(copied, settings, results, chains).read() == {}


def test_a_damaged_file_counts_as_none(copied):
    (stored := stored_in(copied)).write(ARRAYS)
    (path,) = copied.answers.iterdir()
    whole = path.read_bytes()
    for content in (b"", b"noise", whole[:4000], whole[:4000] + b"!" + whole[4001:]):
        path.write_bytes(content)
        assert stored.read() == {}


def test_few_answers_are_kept_and_none_of_earlier_runs(tmp_path):
    (home := Home(tmp_path)).make()
    for seed in range(12):
        StoredAnswer(home, stores.settings(plan={"seed": seed}), [], {}).write(ARRAYS)
    assert len(list(home.answers.iterdir())) == answers.KEPT
    StoredAnswer(home, stores.settings(), [], ARRAYS).write(ARRAYS)
    assert len(list(home.answers.iterdir())) == 1


def test_only_commands_write_and_they_need_not(copied, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    shutil.rmtree(copied.answers)
    copied.answers.mkdir()
    value = open_campaign(copied.folder).profile([3.3])["loss"][0]
    monkeypatch.setattr(files, "replace", refuse)
    assert f"3.3,{value}," in profile_csv(copied, [3.3])
    assert not list(copied.answers.iterdir())
