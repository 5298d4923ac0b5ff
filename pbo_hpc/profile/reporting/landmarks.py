"""The overall optimum and the edges of gaps in the profile, found between the grid's slices.

Where draws are smooth in the control, it joins the inputs in a gradient search. Otherwise the
interval between two slices is halved until it holds no other value.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pbo_hpc.model.failures import FAIR, SAFE
from pbo_hpc.profile.reporting.estimate import profile_table
from pbo_hpc.profile.reporting.report import Report
from pbo_hpc.profile.search import sqp
from pbo_hpc.profile.search.polish import cautious_branches, polish_draws, polish_mean, with_region
from pbo_hpc.profile.slices import Slices, finite_quantiles, lower_end
from pbo_hpc.surrogates.base import Array

ITERATIONS = 25
PEAKS = 3  # the grid's local optima that are searched from
HALVINGS = 8  # at most
# The inner end of an edge's interval, the edge and the outer end: the deviations by which a setting
# keeps within the limits there, and its chance of working.
EDGE_LEVELS = np.array([[1.96, 0.0, -1.96], [SAFE, FAIR, 1 - SAFE]])
INSIDE = 2e-6  # a step back from an edge, so that the slice there has room for a setting


def best_slice(report: Report) -> Slices | None:
    """The slice with the best value; None if nothing is feasible."""
    grid = report.on_grid
    values = np.nan_to_num(grid.value, nan=np.inf)
    if not np.isfinite(values).any():
        return None
    best = grid.take([int(values.argmin())])
    if _is_smooth(report):
        padded = np.pad(values, 1, constant_values=np.inf)
        peaks = np.flatnonzero(np.isfinite(values) & (values <= np.fmin(padded[:-2], padded[2:])))
        starts, ensemble = grid.settings[peaks[np.argsort(values[peaks])][:PEAKS]], report.ensemble
        found = polish_mean(
            ensemble.blocks, ensemble.region, starts, ITERATIONS, 0.02, _free(report)
        )
        best = _best(best, *(_inside(report, place) for place in found[:, report.space.CONTROL]))
    else:
        for step in np.diff(grid.grid).max() / 2 ** np.arange(1, HALVINGS):
            best = _best(best, *(_at(report, best.grid[0] + way) for way in (step, -step)))
    return best


def optimum(report: Report) -> pd.DataFrame:
    """Its band reaches to the draws' own optima, wherever along the control they lie."""
    control, best = report.problem.control, best_slice(report)
    if best is None:
        return report.row(0.0).assign(**{f"{control}_lower": 0.0, f"{control}_upper": 0.0})[:0]
    minima = np.hstack([report.on_grid.minima, best.minima])
    places = np.broadcast_to([*report.on_grid.grid, *best.grid], minima.shape)
    if _is_smooth(report):
        own, settings = _own_optima(report, best)
        minima = np.column_stack([minima, own])
        places = np.column_stack([places, settings[:, report.space.CONTROL]])
    least = minima.min(axis=1)
    places = places[np.arange(len(places)), minima.argmin(axis=1)][np.isfinite(least)]
    ends = np.quantile([*places, *best.grid], [0.025, 0.975], method="nearest")
    low, high = report.space.decode_control(np.sort([*ends, *best.grid])[[0, 2]])
    lower = np.fmin(np.nanmin(report.on_grid.lower), finite_quantiles(least[:, None], 0.025))
    lower = lower_end(
        report.ensemble.targets, np.fmin(lower, best.lower), best.expected, best.upper
    )
    table = profile_table(report.ensemble, replace(best, lower=lower))
    return table.assign(**{f"{control}_lower": low, f"{control}_upper": high})


def edges(report: Report) -> pd.DataFrame:
    control, feasible, rows = report.problem.control, np.isfinite(report.on_grid.value), []
    for index in np.flatnonzero(np.diff(feasible)).tolist():
        sides = report.on_grid.take([index, index + 1] if feasible[index] else [index + 1, index])
        inner, edge, outer = (_find_edge if _is_smooth(report) else _halve)(report, sides)
        values = report.space.decode_control(np.array([edge, *sorted([inner, outer])]).clip(0, 1))
        rows.append([*values, "below" if feasible[index] else "above"])
    return pd.DataFrame(rows, columns=[control, f"{control}_lower", f"{control}_upper", "feasible"])


def _is_smooth(report: Report) -> bool:
    return report.method.smooth and report.space.control.count == np.inf


def _free(report: Report) -> Array:
    return report.space.continuous | (np.arange(report.space.dim) == report.space.CONTROL)


def _at(report: Report, place: float) -> Slices:
    """At the control value as it is printed, so that asking for that value gives the same."""
    space = report.space
    (value,) = space.decode_control(space.control.snap(np.array([[place]])))
    return report.at(float(space.encode_control([value])[0]))


def _inside(report: Report, place: float) -> Slices:
    """The slice there, or one just beside it if it lies on an edge."""
    tries = (_at(report, place + way) for way in (0, -INSIDE, INSIDE))
    return next((each for each in tries if np.isfinite(each.value[0])), _at(report, place))


def _best(*slices: Slices) -> Slices:
    return slices[int(np.nanargmin([each.value[0] for each in slices]))]


def _own_optima(report: Report, best: Slices) -> tuple[Array, Array]:
    """Each followed draw's least value near the optimum, and its setting."""
    ensemble = report.ensemble
    followed = ensemble.effort.followed
    starts = best.minimizers.reshape(len(ensemble.blocks), 1, followed, -1)
    found = [
        polish_draws(block, ensemble.region, start, block.needed[:followed], 8, free=_free(report))
        for block, start in zip(ensemble.blocks, starts, strict=True)
    ]
    values = np.hstack([np.where(each.feasible, each.values, np.inf)[0] for each in found])
    return values, np.vstack([each.points[0] for each in found])


def _find_edge(report: Report, sides: Slices) -> Array:
    """Push the control as far as each of EDGE_LEVELS allows, from the feasible side's setting."""
    ensemble, space = report.ensemble, report.space
    way = np.sign(np.diff(sides.grid)[0])

    def evaluate(rows: Array, tries: Array) -> tuple[Array, Array, Array]:
        points = tries.reshape(-1, space.dim)
        safety, needed = np.repeat(EDGE_LEVELS[:, rows], tries.shape[1], axis=1)
        limits = cautious_branches(ensemble.blocks, points, safety)[1]
        return with_region(ensemble.region, tries, -way * points.T[[space.CONTROL]], limits, needed)

    starts = np.tile(sides.settings[0], (EDGE_LEVELS.shape[1], 1))
    found = sqp.minimize(evaluate, starts, _free(report), space.snap, ITERATIONS, 0.02)
    inner, edge, outer = way * found.points[:, space.CONTROL]
    edge = np.clip(edge - INSIDE, *(way * sides.grid))
    return way * np.array([min(inner, edge), edge, max(outer, edge) + INSIDE])


def _halve(report: Report, sides: Slices) -> Array:
    inner, outer = sides.grid
    for _ in range(HALVINGS):
        middle = _at(report, (inner + outer) / 2)
        if np.isfinite(middle.value[0]):
            inner = middle.grid[0]
        else:
            outer = middle.grid[0]
    return np.array([inner, inner, outer])
