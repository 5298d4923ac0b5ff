"""What the plots of results show, as named tables of columns. No plotting library is involved.

A `tip` column holds the plain text that is shown under the mouse.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.diagnostics.minimizers import heights
from pbo_hpc.problem import Problem
from pbo_hpc.space import Input
from pbo_hpc.space.inputs import is_log
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step

Layer = dict[str, Any]
Layers = dict[str, Layer]


def profile_tables(problem: Problem, runs: Sequence[Run], step: Step | None) -> Layers:
    """The profile, its band, and the runs around it.

    Poor runs would flatten the profile, so those far from it are drawn at the edge.
    Runs with no value sit in a `strip` of their own, on the side that no good run reaches.
    """
    band = step.band() if step else np.empty((4, 0))
    done = [run for run in runs if run.status == "done"]
    values = np.array([problem.value(run) for run in done])
    aside = np.isin([run.number for run in done], step.outliers if step else [])
    eligible = problem.eligible(done) & ~aside
    low, high = _window(band[1:], values, eligible, problem.sign)
    gap = 0.06 * (high - low)
    row = low - 1.3 * gap if problem.sign > 0 else high + 1.3 * gap
    inside = (values >= low) & (values <= high)
    edge = np.where(values > high, high + gap / 3, low - gap / 3)
    placed = _points(problem, done, np.where(inside, values, edge))
    failed = [run for run in runs if run.status == "failed"]
    running = [run for run in runs if run.status == "running"]
    rows = int(bool(failed or running))
    edges = [low - 0.8 * gap, high + 0.8 * gap, *[row - gap / 2, row + gap / 2] * rows]
    frame = min(edges), max(edges)
    return {
        **_band_tables(problem, band, step),
        "done": select(placed, inside & eligible),
        "ineligible": select(placed, inside & ~eligible & ~aside),
        "above": select(placed, (values > high) & ~aside),
        "below": select(placed, (values < low) & ~aside),
        "outliers": select(placed, aside),
        "failed": _points(problem, failed, np.full(len(failed), row)),
        "running": _points(problem, running, np.full(len(running), row)),
        "strip": {"y0": [row - gap / 2] * rows, "y1": [row + gap / 2] * rows},
        "frame": {"x": ends(problem.space.control), "y": np.array(frame)},
    }


def settings_table(problem: Problem, setting: Input, step: Step | None) -> Layer:
    """One input's best value along the control."""
    control = step.profile[problem.control] if step else []
    best = step.profile[setting.name] if step else []
    tips = [
        problem.pairs({problem.control: at, setting.name: value})
        for at, value in zip(control, best, strict=True)
    ]
    return {"x": np.array(control, dtype=float), "y": heights(setting, best), "tip": tips}


def scatter_table(problem: Problem, setting: Input, runs: Sequence[Run]) -> Layer:
    """Where runs lie, in the plane of the control and one input."""
    return {
        "x": np.array([run.inputs[problem.control] for run in runs], dtype=float),
        "y": heights(setting, [run.inputs[setting.name] for run in runs]),
        "tip": [f"run {run.number} {run.status}\n{run.reason}".strip() for run in runs],
    }


def convergence_table(history: BandHistory, step: Step | None) -> Layer:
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


def band_in_words(value: float, lower: float, upper: float) -> tuple[str, str]:
    """The value and its band, to as many digits as the band's width deserves."""
    middle, *edges = formatting.alike([value, lower, upper], upper - lower)
    return middle, " to ".join(edges)


def select(table: Layer, wanted: np.ndarray) -> Layer:
    rows = np.flatnonzero(wanted)
    return {
        name: cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows]
        for name, cells in table.items()
    }


def _band_tables(problem: Problem, band: np.ndarray, step: Step | None) -> Layers:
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
    middle, band = band_in_words(value, lower, upper)
    best = problem.pairs({each.name: step.profile[each.name][index] for each in problem.varied})
    place = problem.pairs({problem.control: control})
    return f"profile at {place}\n{problem.objective} = {middle} ({band})\n{best}"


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
    return {"x": x, "y": y, "tip": [_run_tip(problem, run) for run in runs]}


def _run_tip(problem: Problem, run: Run) -> str:
    inputs = {each.name: run.inputs[each.name] for each in (problem.space.control, *problem.varied)}
    found = problem.quantities(run)
    outputs = {name: found.get(name) for name in (problem.objective, *problem.needed(found))}
    result = (
        problem.pairs(outputs) if run.status == "done" else formatting.why(run.reason, run.detail)
    )
    origin = "" if run.origin == "campaign" else f" ({run.origin})"
    return "\n".join(
        filter(None, [f"run {run.number} {run.status}{origin}", result, problem.pairs(inputs)])
    )
