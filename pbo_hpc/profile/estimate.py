"""The profile in the user's units, with the draws behind it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pbo_hpc.profile.ensemble import Ensemble, feasible_values
from pbo_hpc.profile.parts import Method, Summary
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array

GRID = 41
KEPT_DRAWS, KEPT_CANDIDATES = 200, 48  # the latter in each slice


@dataclass(frozen=True)
class Estimate:
    profile: pd.DataFrame  # the control, the objective and its band, the best inputs
    minima: Array  # (draws, slices); NaN where a draw has nothing feasible
    minimizers: Array  # (draws, slices, dim), in the unit cube
    candidates: Array  # (points, dim), in the unit cube
    draws: Array  # (draws, points), in single precision
    weights: dict[str, float]


def band_columns(objective: str) -> list[str]:
    return [objective, f"{objective}_lower", f"{objective}_upper"]


def estimate_profile(
    ensemble: Ensemble,
    method: Method,
    grid: Array,
    objective: str,
    to_user: Callable[[Array], Array],
    weights: dict[str, float],
    rng: np.random.Generator,
) -> Estimate:
    """Search the slices of `grid`, draw on what is found, and summarize."""
    space = ensemble.space
    candidates = space.snap(method.search(ensemble, grid, rng))
    slices, width, dim = candidates.shape
    draws = ensemble.draw(candidates.reshape(-1, dim)).reshape(
        -1, len(ensemble.blocks) * ensemble.effort.draws, slices, width
    )
    values = feasible_values(draws, ensemble.region.admits(candidates))
    summary = method.summarize(values)
    kept = rng.permutation(len(values))[:KEPT_DRAWS]
    shown = rng.permutation(width)[:KEPT_CANDIDATES]
    minima = values[kept].min(axis=2)
    return Estimate(
        profile=_table(space, candidates, summary, objective, to_user),
        minima=to_user(np.where(np.isfinite(minima), minima, np.nan)),
        minimizers=candidates[np.arange(slices), values[kept].argmin(axis=2)],
        candidates=candidates[:, shown].reshape(-1, dim),
        draws=to_user(draws[0][kept][:, :, shown]).reshape(len(kept), -1).astype(np.float32),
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
