"""The report's sections on the profile and the best settings."""

import numpy as np

from pbo_hpc.diagnostics.checks import Evidence
from pbo_hpc.diagnostics.minimizers import Spread, best_control, nearest_runs
from pbo_hpc.space import Choice
from pbo_hpc.views.labels import band_in_words
from pbo_hpc.views.plots import series
from pbo_hpc.views.results import Results
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.charts import SMALL
from pbo_hpc.views.web.pages import Section


def best_settings(results: Results, evidence: Evidence) -> Section | None:
    problem, step, band = evidence.problem, evidence.step, evidence.step.band()
    if not (feasible := np.flatnonzero(~np.isnan(band[1]))).size:
        return None
    minimizers = results.posterior["minimizers"]
    spreads = [Spread.of(problem, setting, step, minimizers) for setting in problem.varied]
    peak = int(np.nanargmin(problem.sign * band[1]))
    even = np.linspace(0, len(feasible) - 1, 11).round().astype(int)
    shown, columns = sorted({peak, *feasible[even]}), results.profile()
    points = [{name: columns[name][index] for name in problem.space.names} for index in shown]
    nearest = nearest_runs(problem, evidence.done, points, spreads)
    rows = [
        {
            "point": point,
            "band": band_in_words(*band[1:, index]),
            "spreads": [spread.in_words(problem, index) for spread in spreads],
            "nearest": run,
        }
        for index, point, run in zip(shown, points, nearest, strict=True)
    ]
    panels = [(spread, spread.at_bound(step), _spread_chart(results, spread)) for spread in spreads]
    return {
        "rows": rows,
        "peak": rows[shown.index(peak)],
        "peak_range": best_control(problem, step, results.posterior["minima"]),
        "panels": panels,
    }


def _spread_chart(results: Results, spread: Spread) -> charts.Chart:
    tables = series.settings_layers(results.problem, spread.setting, results.runs, results.step)
    best = tables["best"]
    if isinstance(spread.setting, Choice):
        slices, choices = np.nonzero(spread.shares > 0)
        size = 16 * np.sqrt(spread.shares[slices, choices])
        tables["shares"] = {"x": best["x"][slices], "y": choices, "size": size}
    else:
        tables["spread"] = series.areas(best["x"], spread.low, spread.high)
    return charts.settings_chart(results.problem, spread.setting, SMALL).fill(tables)
