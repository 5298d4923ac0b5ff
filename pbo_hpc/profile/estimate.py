"""The profile in the user's units, with the draws behind it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError
from pbo_hpc.model.ensemble import Ensemble, feasible_values
from pbo_hpc.model.failures import POSSIBLE, SAFE
from pbo_hpc.problem.reading import band_columns
from pbo_hpc.profile.method_parts import Summarize, Summary
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array

GRID = 41
DISTRUST = 2.0
MAX_SLICES = 1000
SAME_BASIN = 0.3  # minimizers of adjacent slices that differ by less are interpolated
KEPT_DRAWS, KEPT_CANDIDATES = 200, 48  # the latter in each slice


@dataclass(frozen=True)
class Estimate:
    profile: pd.DataFrame  # the control, the objective and its band, the best inputs
    minima: Array  # (draws, slices); NaN where a draw has nothing feasible
    minimizers: Array  # (draws, slices, dim), in the unit cube
    candidates: Array  # (points, dim), in the unit cube
    draws: Array  # (draws, points), in single precision
    weights: dict[str, float]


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


def move_to(grid: Array, candidates: Array) -> Array:
    """Carry candidates over to other slices, from the nearest on either side."""
    place = np.interp(grid, candidates[:, 0, 0], np.arange(len(candidates)))
    left, right = candidates[np.floor(place).astype(int)], candidates[np.ceil(place).astype(int)]
    share = (place % 1)[:, None, None]
    close = np.abs(right - left).max(axis=2, keepdims=True) < SAME_BASIN
    moved = left + np.where(close, share, np.rint(share)) * (right - left)
    moved[:, :, 0] = grid[:, None]
    return moved


def estimate_profile(
    ensemble: Ensemble,
    candidates: Array,
    summarize: Summarize,
    objective: str,
    to_user: Callable[[Array], Array],
    weights: dict[str, float],
    rng: np.random.Generator,
) -> Estimate:
    """Draw on the candidates, and summarize."""
    space = ensemble.space
    candidates = space.snap(candidates)
    slices, width, dim = candidates.shape
    draws = ensemble.draw(candidates.reshape(-1, dim))
    draws = draws.reshape(*draws.shape[:2], slices, width)
    # A recommendation is pushed to where the margins' models err in its favour, so trust them less.
    centre = draws[1:].mean(axis=1, keepdims=True)
    draws[1:] = centre + DISTRUST * (draws[1:] - centre)
    # The draws disagree about where the solver starts to fail.
    needed = np.resize([POSSIBLE, 0.0, SAFE / 2, SAFE / 2, SAFE], draws.shape[1])
    values = feasible_values(draws, ensemble.region.clearance(candidates) >= needed[:, None, None])
    summary = summarize(values)
    kept = rng.permutation(len(values))[:KEPT_DRAWS]
    shown = rng.permutation(width)[:KEPT_CANDIDATES]
    minima = values.min(axis=2)[kept]
    return Estimate(
        profile=_table(space, candidates, summary, objective, to_user),
        minima=to_user(np.where(np.isfinite(minima), minima, np.nan)),
        minimizers=candidates[np.arange(slices), values.argmin(axis=2)[kept]],
        candidates=candidates[:, shown].reshape(-1, dim),
        draws=to_user(draws[0].take(shown, axis=2)).astype(np.float32)[kept].reshape(len(kept), -1),
        weights=weights,
    )


def _table(
    space: Space,
    candidates: Array,
    summary: Summary,
    objective: str,
    to_user: Callable[[Array], Array],
) -> pd.DataFrame:
    settings = pd.DataFrame(space.decode(candidates[np.arange(len(candidates)), summary.choice]))
    ends = np.sort(to_user(np.array([summary.lower, summary.upper])), axis=0)
    band = dict(zip(band_columns(objective), [to_user(summary.value), *ends], strict=True))
    inputs = settings.iloc[:, 1:].where(pd.Series(np.isfinite(summary.value)), axis=0)
    return pd.concat([settings.iloc[:, :1], pd.DataFrame(band), inputs], axis=1)
