"""What the plots of results show, as named layers of columns. No plotting library is involved.

A `tip` column holds the plain text that is shown under the mouse.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory, successes
from pbo_hpc.diagnostics.minimizers import heights
from pbo_hpc.problem import Problem
from pbo_hpc.space import Input
from pbo_hpc.space.inputs import is_log
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views.labels import band_tip, round_values, run_tip, with_units, wrapped

Layer = dict[str, Any]
Layers = dict[str, Layer]


def profile_layers(
    problem: Problem, runs: Sequence[Run], step: Step | None, others: Sequence[Step] = ()
) -> Layers:
    """The profile, its band, the `others` that it is compared with, and the runs around it.

    Poor runs would flatten the profile, so those far from it are drawn at the edge.
    Runs with no value sit in a `strip` of their own, on the side that no good run reaches.
    """
    band = step.band() if step else np.empty((4, 0))
    done = successes(problem, runs)
    values = np.array([problem.value(run) for run in done])
    aside = np.isin([run.number for run in done], step.outliers if step else [])
    eligible = problem.eligible(done) & ~aside
    named = np.array([bool(run.label) for run in done], dtype=bool) & ~aside
    shown = [band[1:].ravel(), values[named], *(other.band()[1] for other in others)]
    low, high = _window(np.concatenate(shown), values, eligible, problem.sign)
    gap = 0.06 * (high - low)
    row = low - 1.3 * gap if problem.sign > 0 else high + 1.3 * gap
    inside = (values >= low) & (values <= high)
    edge = np.where(values > high, high + gap / 3, low - gap / 3)
    y = np.where(inside, values, edge)
    placed, height = (
        _points(problem, done, y),
        dict(zip((run.number for run in done), y, strict=True)),
    )
    failed = [run for run in runs if run.has_result and run.number not in height]
    tried = _tried(runs)
    running = [run for run in runs if run.status == "running"]
    rows = int(bool(failed or running))
    edges = [low - 0.8 * gap, high + 0.8 * gap, *[row - gap / 2, row + gap / 2] * rows]
    frame = min(edges), max(edges)
    return {
        **_band_layers(problem, band, step),
        "done": select(placed, inside & eligible),
        "ineligible": select(placed, inside & ~eligible & ~aside),
        "above": select(placed, (values > high) & ~aside),
        "below": select(placed, (values < low) & ~aside),
        "outliers": select(placed, aside),
        "failed": _points(problem, failed, np.full(len(failed), row)),
        "running": _points(problem, running, np.full(len(running), row)),
        "tried": _labelled(
            problem, tried, np.array([height.get(run.number, row) for run in tried])
        ),
        **{
            f"{name} {index}": layer
            for index, other in enumerate(others)
            for name, layer in _band_layers(problem, other.band(), other).items()
        },
        "between": _between(problem, band),
        "strip": {"y0": [row - gap / 2] * rows, "y1": [row + gap / 2] * rows},
        "frame": {"x": ends(problem.space.control), "y": np.array(frame)},
    }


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
    tried = _tried(runs)
    places = heights(setting, [run.inputs[setting.name] for run in tried])
    return {
        "best": {"x": np.array(control, dtype=float), "y": heights(setting, best), "tip": tips},
        "tried": _labelled(problem, tried, places),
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


def ends(setting: Input, margin: float = 0.0) -> np.ndarray:
    """The two ends of an input's axis: its range, and `margin` times that to either side."""
    low, high = heights(setting, setting.decode(setting.spread(np.array([0.0, 1.0]))))
    shares = np.array([-margin, 1 + margin])
    return low * (high / low) ** shares if is_log(setting) else low + (high - low) * shares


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


def _band_layers(problem: Problem, band: np.ndarray, step: Step | None) -> Layers:
    """A slice with no neighbour to join, as each of a discrete control is, gets a bar."""
    control, value, lower, upper = band
    tips = [_slice_tip(problem, step, index) for index in range(len(control))] if step else []
    line = {"x": control, "y": value, "lower": lower, "upper": upper, "tip": tips}
    known = np.pad(~np.isnan(value), 1)
    alone = ~(known[:-2] | known[2:]) | (problem.space.control.count <= len(control))
    return {
        "band": areas(control, lower, upper),
        "profile": line,
        "bars": select(line, known[1:-1] & alone),
    }


def _slice_tip(problem: Problem, step: Step, index: int) -> str:
    control, value, lower, upper = (cells[index] for cells in list(step.profile.values())[:4])
    if value is None:
        return ""
    best = {each.name: step.profile[each.name][index] for each in problem.varied}
    place = with_units(problem, {problem.control: control})
    result = band_tip(problem, problem.objective, value, lower, upper)
    return f"profile at {place}\n{result}\n{with_units(problem, best)}"


def _between(problem: Problem, band: np.ndarray) -> Layer:
    """The profile at the round values of the control that lie between its slices."""
    values = [at for at in round_values(problem.space.control) if band.size and at not in band[0]]
    rows = np.array([[np.interp(at, band[0], row) for row in band[1:]] for at in values]).reshape(
        -1, 3
    )
    known = ~np.isnan(rows[:, 0])
    tips = [
        f"profile at {with_units(problem, {problem.control: at})}, interpolated\n"
        + band_tip(problem, problem.objective, *row)
        for at, row in zip(compress(values, known), rows[known], strict=True)
    ]
    return {"x": np.array(values, dtype=float)[known], "y": rows[known, 0], "tip": tips}


def _tried(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.origin == "tried" and run.has_result]


def _labelled(problem: Problem, runs: Sequence[Run], y: np.ndarray) -> Layer:
    """Each label points to the middle of the plot, so that it stays inside."""
    places = problem.space.encode_control([run.inputs[problem.control] for run in runs])
    labels = [wrapped(formatting.one_line(run.label), 24) for run in runs]
    sides = ["left" if place < 0.5 else "right" for place in places]
    shifts = [10 if side == "left" else -10 for side in sides]
    return _points(problem, runs, y) | {"label": labels, "align": sides, "shift": shifts}


def _window(
    band: np.ndarray, values: np.ndarray, eligible: np.ndarray, sign: int
) -> tuple[float, float]:
    """The band and the best run, and other runs as far as they leave the band half the height."""
    known = band[~np.isnan(band)]
    if known.size:
        best = np.sort(sign * values[eligible])[:1] * sign
        known = np.concatenate([known, best])
        reach = np.ptp(known) / 2
        worse = (sign * values <= (sign * known).max() + 2 * reach) & eligible
        near = (values >= known.min() - reach) & (values <= known.max() + reach)
        values = np.concatenate([known, values[near | worse]])
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    margin = 0.0 if high > low else 0.05 * abs(low) or 1.0
    return float(low - margin), float(high + margin)


def _points(problem: Problem, runs: Sequence[Run], y: np.ndarray) -> Layer:
    x = np.array([run.inputs[problem.control] for run in runs], dtype=float)
    return {"x": x, "y": y, "tip": [run_tip(problem, run) for run in runs]}
