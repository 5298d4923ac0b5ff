"""The profile in the user's units, with the draws behind it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError
from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.problem.reading import band_columns
from pbo_hpc.profile.reporting.quantities import limit_columns
from pbo_hpc.profile.slices import Slices
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array

GRID = 41
MAX_SLICES = 1000
SAME_BASIN = 0.3  # minimizers of adjacent slices that differ by less are interpolated
KEPT_DRAWS, KEPT_CANDIDATES = 200, 24  # the latter in each slice


@dataclass(frozen=True)
class Estimate:
    profile: pd.DataFrame  # the control, the objective and its band, the best inputs, the limits
    minima: Array  # (draws, slices); NaN where a draw has nothing feasible
    minimizers: Array  # (draws, slices, dim), in the unit cube
    candidates: Array  # (points, dim), in the unit cube
    draws: Array  # (draws, points), in single precision
    weights: dict[str, float]

    @classmethod
    def of(
        cls, ensemble: Ensemble, slices: Slices, weights: dict[str, float], rng: np.random.Generator
    ) -> Self:
        to_user = ensemble.targets.to_user
        kept = rng.permutation(len(slices.minima))[:KEPT_DRAWS]
        minima, minimizers = slices.minima[kept], slices.minimizers[kept]
        shown = np.concatenate([slices.settings[None], minimizers[: KEPT_CANDIDATES - 1]])
        candidates = shown.transpose(1, 0, 2).reshape(-1, ensemble.space.dim)
        draws = rng.permutation(ensemble.draw(candidates)[0])[: len(kept)]
        return cls(
            profile=profile_table(ensemble, slices),
            minima=to_user(np.where(np.isfinite(minima), minima, np.nan)),
            minimizers=minimizers,
            candidates=candidates,
            draws=to_user(draws).astype(np.float32),
            weights=weights,
        )


class WorkingEstimate(Estimate):
    """A by-product of a decision: quick and rough, for live displays and never for a report."""


def profile_table(ensemble: Ensemble, slices: Slices) -> pd.DataFrame:
    problem, to_user = ensemble.targets.problem, ensemble.targets.to_user
    settings = pd.DataFrame(problem.space.decode(slices.settings), columns=problem.space.names)
    ends = np.sort(to_user(slices.band[1:]), axis=0)
    band = dict(zip(band_columns(problem.objective), [to_user(slices.value), *ends], strict=True))
    rest = [settings.drop(columns=problem.control), limit_columns(ensemble, slices.settings)]
    feasible = pd.Series(np.isfinite(slices.value))
    rest = [table.where(feasible, axis=0) for table in rest if table.shape[1]]
    return pd.concat([settings[[problem.control]], pd.DataFrame(band), *rest], axis=1)


def control_values(space: Space, at: Any) -> list[Any]:
    """The control values that a user asks for, checked."""
    control = space.control
    given = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    values = [control.parse(value) for value in islice(given, MAX_SLICES + 1)]
    if not 0 < len(values) <= MAX_SLICES:
        raise InputError(f"at: give from 1 to {MAX_SLICES:,} values of {control.name}")
    unit = space.encode_control(values)[:, None]
    for value, off in zip(values, np.abs(control.snap(unit) - unit)[:, 0], strict=True):
        if off > 1e-9:
            raise InputError(f"at: {control.name} = {value} is outside the control's range")
    return values


def move_to(space: Space, grid: Array, candidates: Array) -> Array:
    """Carry candidates over to other slices, from the nearest on either side."""
    place = np.interp(grid, candidates[:, 0, space.CONTROL], np.arange(len(candidates)))
    left, right = candidates[np.floor(place).astype(int)], candidates[np.ceil(place).astype(int)]
    share = (place % 1)[:, None, None]
    close = np.abs(right - left).max(axis=2, keepdims=True) < SAME_BASIN
    moved = left + np.where(close, share, np.rint(share)) * (right - left)
    return space.snap(space.at_control(moved, grid[:, None]))
