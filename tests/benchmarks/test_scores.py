import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from benchmarks import accuracy, report
from benchmarks.problems import PROBLEMS
from benchmarks.surrogates import Data
from benchmarks.trial import METHODS, score, spend_budget


def test_scores_of_a_profile_with_known_faults():
    controls, truth = PROBLEMS["branin"].truth()
    error = np.where(np.arange(21) < 7, 3.0, 0.0)
    estimate = truth + error
    profile = pd.DataFrame(
        {"c": controls, "y": estimate, "y_lower": estimate - 1, "y_upper": estimate + 1, "z1": 0.5}
    )
    achieved = PROBLEMS["branin"].function(profile[["c", "z1"]].to_numpy())
    expected = {"rmse": 3**0.5, "deviation": 3, "width": 2, "coverage": 2 / 3}
    expected |= {"interval_score": 2 + 40 * 2 / 3, "regret": (achieved - truth).mean()}
    expected |= {"feasible": 1, "short_side": np.mean(achieved > estimate + 1), "empty": 0}
    assert score(PROBLEMS["branin"], profile) == pytest.approx(expected)


def test_crps_of_a_normal_forecast():
    data = Data(None, None, None, np.array([1.0]), scale=2.0)
    exact = 2 * norm.cdf(1) - 1 + 2 * norm.pdf(1) - np.pi**-0.5
    draws = norm.ppf((np.arange(2000)[:, None] + 0.5) / 2000)
    assert data.score(draws) == pytest.approx({"crps": 2 * exact, "coverage": 1}, rel=2e-3)


def test_runs_in_flight_end_out_of_order_and_spend_the_budget_exactly():
    optimizer, told = METHODS["lhs"].start(PROBLEMS["branin"], 0), []
    optimizer.tell = lambda point, _: told.append(point)
    spend_budget(optimizer, PROBLEMS["branin"], 8, np.random.default_rng(0))
    asked = METHODS["lhs"].start(PROBLEMS["branin"], 0).ask(30)
    places = np.array([asked.index(point) for point in told])
    assert sorted(places) == list(range(30))
    assert 0 < (places - np.arange(30)).max() < 8


def row(method, seed, source, value):
    scores = dict.fromkeys(list(report.COLUMNS)[1:], value)
    series = {"problem": "branin", "method": method, "in_flight": 1}
    return series | scores | {"seed": seed, "source": source}


def test_a_new_version_replaces_its_whole_series_and_no_other(tmp_path):
    table = tmp_path / "trials.csv"
    accuracy.merge(
        table, [row(name, seed, "old", 1) for name in ("default", "ei") for seed in (0, 1)]
    )
    merged = accuracy.merge(table, [row("default", 0, "new", 2)])
    assert list(merged["rmse"]) == [2, 1, 1]


def test_gains_are_over_the_best_baseline_here_or_earlier():
    rows = [row("default", 0, "v", 0.01), row("paper-gp", 0, "v", 5), row("paper-dgp", 0, "v", 0.2)]
    gains = report.gains(report.summarize(pd.DataFrame(rows))).loc["branin"]
    assert list(gains[["RMSE", "regret", "interval score"]]) == pytest.approx([20, 8.73, 20])


def test_the_command_runs_on_dask_and_resumes(tmp_path, capsys):
    arguments = ["--methods", "lhs", "--problems", "branin"]
    arguments += ["--cache", str(tmp_path / "cache"), "--out", str(tmp_path)]
    accuracy.main([*arguments, "--seeds", "2", "--workers", "2"])
    assert capsys.readouterr().out.count("rmse=") == 2
    accuracy.main([*arguments, "--seeds", "3", "--minutes", "0"])
    assert capsys.readouterr().out.startswith("2 of 3 trials are done")
    assert "| branin | lhs | 1 | 2 |" in (tmp_path / "accuracy.md").read_text()
    assert (tmp_path / "accuracy.png").read_bytes().startswith(b"\x89PNG")
