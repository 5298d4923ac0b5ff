"""A plot's data as named layers, each a table of columns. No plotting library is involved.

A `tip` column holds the plain text that is shown under the mouse.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics.minimizers import heights
from pbo_hpc.problem import Problem
from pbo_hpc.space import Input
from pbo_hpc.space.inputs import is_log
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views.labels import coarse_in_words, run_tip, wrapped

Layer = dict[str, Any]
Layers = dict[str, Layer]


def ends(setting: Input, margin: float = 0.0) -> np.ndarray:
    """The two ends of an input's axis: its range, and `margin` times that to either side."""
    low, high = heights(setting, setting.decode(setting.spread(np.array([0.0, 1.0]))))
    shares = np.array([-margin, 1 + margin])
    return low * (high / low) ** shares if is_log(setting) else low + (high - low) * shares


def band_for_scale(step: Step) -> np.ndarray:
    """`step.band()`, cut short where it reaches out to an outlier, which would flatten a plot."""
    control, value, lower, upper = band = step.band()
    if not step.outliers or np.isnan(value).all():
        return band
    reach = np.nanmax(value) - np.nanmin(value) + np.nanmedian(upper - lower)
    return np.array([control, value, *np.clip([lower, upper], value - reach, value + reach)])


def areas(x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Layer:
    """One polygon for each unbroken stretch of a band."""
    known = np.flatnonzero(~np.isnan(lower))
    stretches = [
        at for at in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(at) > 1
    ]
    return {
        "xs": [np.concatenate([x[at], x[at][::-1]]) for at in stretches],
        "ys": [np.concatenate([lower[at], upper[at][::-1]]) for at in stretches],
    }


def select(layer: Layer, wanted: np.ndarray) -> Layer:
    rows = np.flatnonzero(wanted)
    return {
        name: cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows]
        for name, cells in layer.items()
    }


def tried_runs(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.origin == "tried" and run.has_result]


def labelled(problem: Problem, runs: Sequence[Run], y: np.ndarray) -> Layer:
    """Each label points to the middle of the plot, so that it stays inside."""
    places = problem.space.encode_control([run.inputs[problem.control] for run in runs])
    texts = (", ".join(filter(None, [run.label, coarse_in_words(problem, run)])) for run in runs)
    labels = [wrapped(formatting.one_line(text), 24) for text in texts]
    sides = ["left" if place < 0.5 else "right" for place in places]
    shifts = [10 if side == "left" else -10 for side in sides]
    return points(problem, runs, y) | {"label": labels, "align": sides, "shift": shifts}


def points(problem: Problem, runs: Sequence[Run], y: np.ndarray) -> Layer:
    x = np.array([run.inputs[problem.control] for run in runs], dtype=float)
    return {"x": x, "y": y, "tip": [run_tip(problem, run) for run in runs]}
