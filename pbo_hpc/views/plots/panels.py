"""The layers of the smaller plots: settings, limited quantities, failures and convergence."""

from collections.abc import Sequence

import numpy as np

from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.diagnostics.minimizers import heights
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import band_columns
from pbo_hpc.space import Input
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views.labels import band_tip, run_tip, with_units
from pbo_hpc.views.limits import limit_values
from pbo_hpc.views.plots.layers import (
    Layer,
    Layers,
    areas,
    labelled,
    tried_runs,
)


def settings_layers(
    problem: Problem, setting: Input, runs: Sequence[Run], step: Step | None
) -> Layers:
    """One input's best value along the control, and the user's own designs."""
    control = step.profile[problem.control] if step else []
    best = step.profile[setting.name] if step else []
    tips = [
        with_units(problem, {problem.control: at, setting.name: value})
        for at, value in zip(control, best, strict=True)
    ]
    tried = tried_runs(runs)
    places = heights(setting, [run.inputs[setting.name] for run in tried])
    return {
        "best": {"x": np.array(control, dtype=float), "y": heights(setting, best), "tip": tips},
        "tried": labelled(problem, tried, places),
    }


def quantity_layers(problem: Problem, name: str, step: Step | None) -> Layers:
    """A quantity's band at the recommended settings, and the limits on it."""
    columns = (problem.control, *band_columns(name))
    cells = [step.profile.get(column, []) if step else [] for column in columns]
    x, value, lower, upper = np.array(cells if all(cells) else [[]] * 4, dtype=float)
    tips = [
        f"{with_units(problem, {problem.control: at})}\n{band_tip(problem, name, *band)}"
        if not np.isnan(band).any()
        else ""
        for at, *band in zip(x.tolist(), value, lower, upper, strict=True)
    ]
    return {
        "spread": areas(x, lower, upper),
        "quantity": {"x": x, "y": value, "lower": lower, "upper": upper, "tip": tips},
        "limit": {"y": limit_values(problem, name)},
    }


def scatter_layer(problem: Problem, setting: Input, runs: Sequence[Run]) -> Layer:
    """Where runs lie, in the plane of the control and one input."""
    return {
        "x": np.array([run.inputs[problem.control] for run in runs], dtype=float),
        "y": heights(setting, [run.inputs[setting.name] for run in runs]),
        "tip": [run_tip(problem, run) for run in runs],
    }


def convergence_layer(history: BandHistory, step: Step | None) -> Layer:
    """By step: the band's widest and mean width, and the largest distance from today's profile."""
    rows = {}
    count, latest = (step.runs, step.band()) if step else (0, np.empty((4, 0)))
    for runs, (control, value, lower, upper) in (history | {count: latest}).items():
        if runs <= count and (known := ~np.isnan(value)).any():
            today = np.interp(control[known], latest[0], latest[1], left=np.nan, right=np.nan)
            width = (upper - lower)[known]
            moved = np.fmax.reduce(np.abs(today - value[known]))
            rows[runs] = (runs, width.max(), width.mean(), moved)
    columns = np.array(sorted(rows.values())).reshape(-1, 4).T
    columns[columns <= 0] = np.nan  # the axis is logarithmic
    return dict(zip(("x", "widest", "mean", "moved"), columns, strict=True))
