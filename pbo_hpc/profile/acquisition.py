"""The default rule for the next run."""

import numpy as np

from pbo_hpc.profile.parts import Situation
from pbo_hpc.surrogates.base import Array


def acquire(situation: Situation, rng: np.random.Generator) -> tuple[int, int]:
    draws = _capped(situation.draws)
    minima = draws.min(axis=2)
    lower, upper = np.quantile(minima, [0.025, 0.975], axis=0)
    index = int(np.where(situation.open.any(axis=1), upper - lower, -1).argmax())
    gain = np.maximum(minima[:, index].mean() - draws[:, index], 0).mean(axis=0)
    return index, int(np.where(situation.open[index], gain, -1).argmax())


def _capped(draws: Array) -> Array:
    """Infeasible draws count as a little worse than the worst of the profile."""
    minima = draws.min(axis=2)
    finite = minima[np.isfinite(minima)]
    cap = finite.max() + 0.1 * np.ptp(finite) + 1e-3 if len(finite) else 0.0
    return np.where(np.isfinite(draws), draws, cap)
