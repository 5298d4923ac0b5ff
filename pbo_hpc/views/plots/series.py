"""The layers of the main plot: the profile, its band and the runs."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from pbo_hpc.diagnostics import successes
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import ACTIVE
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views.labels import band_tip, round_values, with_units
from pbo_hpc.views.plots.layers import (
    Layer,
    Layers,
    areas,
    band_for_scale,
    ends,
    labelled,
    points,
    select,
    tried_runs,
)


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
    coarse = np.array([problem.space.level(run.inputs) for run in done], dtype=bool) & ~aside
    fine = ~coarse & ~aside
    named = np.array([bool(run.label) for run in done], dtype=bool) & ~aside
    own = band_for_scale(step) if step else band
    shown = [own[1:].ravel(), values[named], *(other.band()[1] for other in others)]
    low, high = _window(np.concatenate(shown), values, eligible, problem.sign)
    gap = 0.06 * (high - low)
    row = low - 1.3 * gap if problem.sign > 0 else high + 1.3 * gap
    inside = (values >= low) & (values <= high)
    edge = np.where(values > high, high + gap / 3, low - gap / 3)
    y = np.where(inside, values, edge)
    placed, height = (
        points(problem, done, y),
        dict(zip((run.number for run in done), y, strict=True)),
    )
    failed = [run for run in runs if run.has_result and run.number not in height]
    tried = tried_runs(runs)
    running = [run for run in runs if run.status == "running"]
    rows = int(bool(failed or running))
    edges = [low - 0.8 * gap, high + 0.8 * gap, *[row - gap / 2, row + gap / 2] * rows]
    frame = min(edges), max(edges)
    return {
        **_band_layers(problem, band, step),
        "done": select(placed, inside & eligible),
        "ineligible": select(placed, inside & ~eligible & fine),
        "above": select(placed, (values > high) & fine),
        "below": select(placed, (values < low) & fine),
        "coarse": select(placed, inside & coarse),
        "coarse above": select(placed, (values > high) & coarse),
        "coarse below": select(placed, (values < low) & coarse),
        "outliers": select(placed, aside),
        "failed": points(problem, failed, np.full(len(failed), row)),
        "running": points(problem, running, np.full(len(running), row)),
        "tried": labelled(problem, tried, np.array([height.get(run.number, row) for run in tried])),
        **{
            f"{name} {index}": layer
            for index, other in enumerate(others)
            for name, layer in _band_layers(problem, other.band(), other).items()
        },
        "between": _between(problem, band),
        "strip": {"y0": [row - gap / 2] * rows, "y1": [row + gap / 2] * rows},
        "frame": {"x": ends(problem.space.control), "y": np.array(frame)},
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
    active = step.profile[ACTIVE][index] if ACTIVE in step.profile else ""
    lines = [
        f"profile at {place}",
        result,
        with_units(problem, best),
        active and f"active: {active}",
    ]
    return "\n".join(filter(None, lines))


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
