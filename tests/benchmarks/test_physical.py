"""The physical benchmark's true profiles, scores and command."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pbo_hpc
from benchmarks.physical import __main__ as command
from benchmarks.physical.checkout import CheckoutOptimizer
from benchmarks.physical.gains import gains
from benchmarks.physical.studies import STUDIES
from benchmarks.trial import score


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_stored_optima_give_their_values_and_no_design_near_them_is_better(study):
    optima = study.optima()
    value, excess = study.achieved(optima)
    assert len(optima) == 21
    assert value == pytest.approx(optima["y"], abs=1e-7 * np.ptp(value))
    assert excess.max() < 1e-9
    rng, near = np.random.default_rng(0), optima.loc[optima.index.repeat(8)]
    for name in study.names[1:]:
        low, high, *_ = study.ranges[name]
        near[name] = (near[name] + rng.normal(0, 1e-3 * (high - low), len(near))).clip(low, high)
    other, excess = study.achieved(near)
    assert (other >= near["y"] - 1e-7 * np.ptp(value))[excess == 0].all()


@pytest.mark.parametrize("name", [name for name, study in STUDIES.items() if study.limits])
def test_a_limit_is_active_in_most_slices(name):
    study = STUDIES[name]
    told = [study.result(point, False) for point in study.optima().to_dict("records")[::4]]
    excess = [[limit.excess(each[limit.name]) for limit in study.limits] for each in told]
    assert np.median(np.max(excess, axis=1)) > -1e-8


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_the_library_makes_the_same_numbers_of_the_parts(study):
    optimizer = pbo_hpc.ProfileOptimizer(**study.settings(parts=True))
    (point,) = optimizer.ask()
    parts, whole = study.result(point, True), study.result(point, False)
    found = optimizer.problem.quantities(SimpleNamespace(inputs=point, outputs=parts))
    assert {name: found[name] for name in whole} == pytest.approx(whole, rel=1e-12)


def exact_profile(study):
    return study.optima().eval("y_lower = y").eval("y_upper = y")


def test_an_empty_slice_counts_against_every_score():
    study = STUDIES["truss"]
    profile, span = exact_profile(study), np.ptp(study.truth()[1])
    profile.iloc[:3, 1:] = np.nan
    expected = {"rmse": span / 7**0.5, "regret": span / 7, "interval_score": 40 * span / 7}
    expected |= {"coverage": 6 / 7, "feasible": 6 / 7, "empty": 1 / 7, "short_side": 0}
    scores = score(study, profile)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert score(study, profile * np.nan)["rmse"] == pytest.approx(span)


def test_a_design_that_breaks_a_limit_has_regret():
    study = STUDIES["truss"]
    tighter = replace(study, limits=(study.limits[0]._replace(bound=60),))
    scores = score(tighter, exact_profile(study))
    assert scores["feasible"] == 0
    assert scores["regret"] > 0.8 * np.ptp(study.truth()[1])


def trials(method, errors):
    scores = ["rmse", "regret", "interval_score", "width", "decision"]
    shares = {"coverage": 0.9, "feasible": 1, "short_side": 0, "empty": 0}
    return pd.DataFrame(
        {"problem": problem, "method": method, "seed": seed} | dict.fromkeys(scores, error) | shares
        for problem, values in errors.items()
        for seed, error in enumerate(values)
    )


def test_gains_are_over_the_best_baseline_on_shared_seeds():
    first = trials("release", {"truss": [8, 1000], "diode": [5], "pid": [1]})
    second = trials("paper-gp", {"truss": [20], "diode": [2]})
    ours = trials("parts", {"truss": [1], "diode": [1], "pid": [16]})
    table = gains(ours, pd.concat([first, second]))
    expected = {"truss": 8, "diode": 2, "pid": 1 / 16, "(parts help)": 4, "(others)": 1 / 16}
    assert table["RMSE×"].to_dict() == pytest.approx(expected | {"(all)": 1})


def test_another_checkout_is_the_one_that_answers(tmp_path):
    source = "class ProfileOptimizer:\n    def __init__(self, runs): self.initial = runs // 2\n"
    (tmp_path / "pbo_hpc").mkdir()
    (tmp_path / "pbo_hpc/__init__.py").write_text(source + "    ask = lambda self, n: [{}] * n\n")
    optimizer = CheckoutOptimizer(tmp_path, runs=14)
    assert (optimizer.initial, optimizer.ask(2)) == (7, [{}, {}])


def test_the_command_resumes_and_keeps_its_baselines(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(STUDIES, "diode", replace(STUDIES["diode"], runs=8))
    arguments = ["--problems", "diode", "--seeds", "1", "--out", str(tmp_path)]
    both = [*arguments, "--methods", "paper-gp", "parts", "--against", "paper-gp", "--tag", "new"]
    command.main([*both, "--cache", str(tmp_path / "cache"), "--save"])
    assert capsys.readouterr().out.count("rmse=") == 2
    command.main([*both, "--cache", str(tmp_path / "cache")])
    assert capsys.readouterr().out.startswith("2 of 2 trials are done")
    command.main([*both, "--cache", str(tmp_path / "empty"), "--minutes", "0"])
    assert capsys.readouterr().out.startswith("1 of 2 trials are done")
    kept = tmp_path / "cache/physical/new/diode.parts.1.0.json"
    again = score(STUDIES["diode"], pd.read_csv(kept.with_suffix(".csv")))
    assert json.loads(kept.read_text())["rmse"] == pytest.approx(again["rmse"])
    with pytest.raises(SystemExit):
        command.main([*arguments, "--methods", "release"])
    assert "--checkout: give a folder" in capsys.readouterr().err
