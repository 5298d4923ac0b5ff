"""Which inputs matter, and what it costs to keep them fixed along the control."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.model.failures import SAFE
from pbo_hpc.profile.answer import chance
from pbo_hpc.profile.reporting.estimate import profile_table
from pbo_hpc.profile.reporting.landmarks import best_slice
from pbo_hpc.profile.reporting.report import Report
from pbo_hpc.profile.search import sqp
from pbo_hpc.profile.search.polish import cautious_branches, polish_mean, with_region
from pbo_hpc.profile.slices import LIKELY
from pbo_hpc.space import Choice, Input
from pbo_hpc.surrogates.base import Array

LOSS = 0.01  # of the objective's value
MOVES = np.geomspace(1e-4, 1.0, 97)  # that are tried, in the unit cube: 10% apart
SLICES, OPTIONS = 9, 5  # along the control, and values to hold an input at
ITERATIONS = 10


def sensitivity(report: Report) -> pd.DataFrame:
    names = ["input", "low", "high", "held_at", "cost"]
    if (best := best_slice(report)) is None:
        return pd.DataFrame(columns=names)
    ensemble, rows = report.ensemble.thinned(), []
    for setting in report.problem.varied:
        columns = np.array(report.space.input_of_column) == setting.name
        ends = _tolerated(ensemble, best.settings[0], setting, columns)
        rows.append([setting.name, *ends, *_held(report, ensemble, setting, columns)])
    return pd.DataFrame(rows, columns=names, dtype=object).astype({"cost": float})


def single_design(report: Report) -> pd.DataFrame:
    """Of the settings that are feasible in most slices, the one with the best mean over them."""
    ensemble, space, grid = report.ensemble.thinned(), report.space, report.on_grid
    if not len(path := _path(report)):
        return report.profile(None)

    def along(designs: Array, places: Array) -> Array:
        """(places, ..., dim)"""
        return np.array([space.at_control(designs, place) for place in places])

    def evaluate(rows: Array, tries: Array) -> tuple[Array, Array, Array]:
        points = along(tries, path[:, space.CONTROL]).reshape(-1, *tries.shape[1:])
        branches = cautious_branches(ensemble.blocks, points.reshape(-1, space.dim))
        goal, limits, residuals = (
            each.reshape(len(each), len(path), *tries.shape[:2])
            for each in with_region(ensemble.region, points, *branches, SAFE)
        )
        limits = limits.reshape(-1, *tries.shape[:2])
        return goal.max(axis=0).mean(axis=0)[None], limits, residuals[:, 0]

    designs = path[_spaced(len(path), OPTIONS)]
    if report.method.smooth:
        found = sqp.minimize(evaluate, designs, space.continuous, space.snap, 2 * ITERATIONS)
        designs = np.vstack([found.points, designs])
    values = _values(ensemble, along(designs, path[:, space.CONTROL]))
    feasible = np.isfinite(values)
    order = np.lexsort([values.sum(axis=0, where=feasible), -feasible.sum(axis=0)])
    settings = along(designs[order[0]], grid.grid)
    band = np.quantile(report.ensemble.draw(settings)[0], [0.5, 0.025, 0.975], axis=0)
    value, lower, upper = np.where(chance(report.ensemble, settings) >= LIKELY, band, np.nan)
    slices = replace(grid, settings=settings, value=value, lower=lower, upper=upper)
    return profile_table(report.ensemble, slices)


def _spaced(size: int, count: int) -> Array:
    return np.linspace(0, size - 1, min(size, count)).round().astype(int)


def _path(report: Report) -> Array:
    """The recommended settings of a few feasible slices."""
    settings = report.on_grid.settings[np.isfinite(report.on_grid.value)]
    return settings[_spaced(len(settings), SLICES)]


def _values(ensemble: Ensemble, points: Array) -> Array:
    """The objective's median, and infinity where a setting is unlikely to be feasible."""
    medians = np.median(ensemble.draw(points)[0], axis=0)
    return np.where(chance(ensemble, points) >= LIKELY, medians, np.inf)


def _tolerated(ensemble: Ensemble, best: Array, setting: Input, columns: Array) -> list[Any]:
    """How far one input can move, the others staying put, before LOSS is lost or a limit broken."""
    if isinstance(setting, Choice):
        return [np.nan, np.nan]
    moves = np.multiply.outer(np.outer([-1, 1], [0, *MOVES]), columns)
    points = ensemble.space.snap(best + moves)
    values = ensemble.targets.problem.sign * ensemble.targets.to_user(_values(ensemble, points))
    fine = np.logical_and.accumulate(values <= values[0, 0] + LOSS * abs(values[0, 0]), axis=1)
    return setting.decode(points[[0, 1], np.maximum(fine.sum(axis=1) - 1, 0)][:, columns])


def _held(report: Report, ensemble: Ensemble, setting: Input, columns: Array) -> list[Any]:
    """The value to hold an input at while the others adapt, and the greatest loss that it brings.

    The loss is infinite if no one value is feasible all along the profile.
    """
    path, space = _path(report), report.space
    taken = np.unique(path[:, columns], axis=0)
    options = taken[_spaced(len(taken), OPTIONS)]
    points = np.tile(path, (len(options), 1, 1))
    points[:, :, columns] = options[:, None]
    if report.method.smooth:
        starts, free = points.reshape(-1, space.dim), space.continuous & ~columns
        moved = polish_mean(ensemble.blocks, ensemble.region, starts, ITERATIONS, 0.1, free, False)
        points[:, :, ~columns] = moved.reshape(points.shape)[:, :, ~columns]
    recommended = np.median(ensemble.draw(path)[0], axis=0)
    losses = (_values(ensemble, points) - recommended).max(axis=1)
    (value,) = setting.decode(options[[losses.argmin()]])
    return [value, float(max(losses.min(), 0.0) * abs(ensemble.targets.sizes[0]))]
