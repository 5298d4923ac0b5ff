"""The report's sections on the profile, the best settings, and which inputs matter."""

import math
from collections.abc import Sequence

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics.minimizers import Spread, nearest_runs
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import ACTIVE, band_columns
from pbo_hpc.space import Choice
from pbo_hpc.views.labels import band_in_words, with_units
from pbo_hpc.views.limits import reported, where_active
from pbo_hpc.views.plots import panels, series
from pbo_hpc.views.plots.layers import areas
from pbo_hpc.views.results import Results, Row, rows_of
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.pages import Section


def answer(results: Results) -> Section | None:
    """The optimum, the edges of gaps, and the table of settings. None if nothing is feasible."""
    problem, step, optimum = results.problem, results.detailed, results.optimum
    if optimum is None:
        return None
    control, quantities = problem.control, reported(problem, step)
    # Of values that would be printed alike, such as an optimum and its edge, one is enough.
    shown = {
        problem.text(control, at): at for at in (*results.landmarks, optimum[control])
    }.values()
    rows = [row for row in rows_of(step.profile) if row[control] in shown]
    rows = [row for row in rows if row[problem.objective] is not None]
    trusted = [run for run in results.done if run.number not in step.outliers]
    points = [{name: row[name] for name in problem.space.names} for row in rows]
    nearest = nearest_runs(problem, trusted, points, _spreads(results))
    return {
        "optimum": _band(optimum, problem.objective),
        "at": _place(problem, optimum),
        "edges": [(edge["feasible"], _place(problem, edge)) for edge in results.edges],
        "active": where_active(problem, step),
        "quantities": quantities,
        "rows": [
            {
                "point": point,
                "bands": {name: _cell(row, name) for name in (problem.objective, *quantities)},
                "active": row.get(ACTIVE) or "",
                "nearest": run,
                "best": row[control] == optimum[control],
            }
            for row, point, run in zip(rows, points, nearest, strict=True)
        ],
    }


def details(results: Results) -> Section:
    """The panels and the inputs' sensitivity, for results that have an optimum."""
    problem, step, spreads = results.problem, results.detailed, _spreads(results)
    return {
        "settings": [
            (_spread_chart(results, each), each.at_bound(results.step)) for each in spreads
        ],
        "quantities": [
            charts.quantity_chart(problem, name, charts.SMALL).fill(
                panels.quantity_layers(problem, name, step)
            )
            for name in reported(problem, step)
        ],
        "sensitivity": _sensitivity(results),
        "single": _single_design(results),
    }


def _band(row: Row, name: str) -> tuple[str, str]:
    band = [row[column] for column in band_columns(name)]
    return ("undefined", "") if None in band else band_in_words(*band)


def _cell(row: Row, name: str) -> tuple[str, str]:
    """As `_band`. A formula of the inputs alone is exact, and gets none."""
    value, band = _band(row, name)
    return value, "" if band == f"{value} to {value}" else band


def _place(problem: Problem, row: Row) -> tuple[str, str]:
    """A value of the control, and its interval unless that is too narrow to show."""
    value, *ends = (
        problem.text(problem.control, row[name]) for name in band_columns(problem.control)
    )
    return problem.with_unit(value, problem.control), " to ".join(ends) * (ends != [value, value])


def _spreads(results: Results) -> Sequence[Spread]:
    problem, minimizers = results.problem, results.posterior["minimizers"]
    return [Spread.of(problem, setting, results.step, minimizers) for setting in problem.varied]


def _spread_chart(results: Results, spread: Spread) -> charts.Chart:
    problem, grid = results.problem, results.step.band()[0]
    layers = panels.settings_layers(problem, spread.setting, results.runs, results.detailed)
    if isinstance(spread.setting, Choice):
        slices, choices = np.nonzero(spread.shares > 0)
        size = 16 * np.sqrt(spread.shares[slices, choices])
        layers["shares"] = {"x": grid[slices], "y": choices, "size": size}
    else:
        layers["spread"] = areas(grid, spread.low, spread.high)
    return charts.settings_chart(problem, spread.setting, charts.SMALL).fill(layers)


def _sensitivity(results: Results) -> list[Row]:
    """The inputs that cost most to hold come first."""
    problem, optimum = results.problem, results.optimum or {}
    rows = results.sensitivity()
    return [
        {
            "input": (name := row["input"]),
            "best": problem.text(name, optimum[name]),
            "range": " to ".join(
                dict.fromkeys(problem.text(name, row[end]) for end in ("low", "high"))
            ),
            "held_at": problem.text(name, row["held_at"]),
            "cost": ""
            if math.isinf(row["cost"])
            else _loss(problem, row["cost"], optimum[problem.objective]),
        }
        for row in sorted(rows, key=lambda row: -row["cost"])
    ]


def _single_design(results: Results) -> Section | None:
    problem, step = results.problem, results.step
    single = results.single_design()
    losses = problem.sign * (single.band()[1] - step.band()[1])
    if np.isnan(losses).all():
        return None
    worst = int(np.nanargmax(losses))
    row = rows_of(single.profile)[worst]
    chart = charts.profile_chart(problem, charts.MEDIUM, 0, ["best single design"])
    return {
        "inputs": with_units(problem, {each.name: row[each.name] for each in problem.varied}),
        "loss": _loss(problem, max(float(losses[worst]), 0.0), step.band()[1, worst]),
        "at": with_units(problem, {problem.control: row[problem.control]}),
        "infeasible": np.isnan(losses[~np.isnan(step.band()[1])]).mean(),
        "chart": chart.fill(series.profile_layers(problem, [], results.detailed, [single])),
    }


def _loss(problem: Problem, loss: float, whole: float) -> str:
    """In the objective's unit, and as a share of its value `whole`."""
    share = f" ({loss / abs(whole):.1%})" if whole else ""
    return problem.with_unit(formatting.number(loss, 2), problem.objective) + share
