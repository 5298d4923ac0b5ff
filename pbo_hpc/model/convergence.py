"""Whether the independent chains agree: R̂ of their predictions (Gelman and Rubin 1992)."""

import numpy as np

from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array

AGREED = 1.1
MOST_POINTS = 64


def r_hat(ensemble: Ensemble) -> float:
    """The median, over points between the better runs, for the states' mean predictions.

    Those are of the objective and of each limit. It is NaN if there is only one chain.
    """
    chains = min((state.surrogate.chains for state in ensemble.blocks[0].states), default=1)
    if chains == 1:
        return np.nan
    targets = ensemble.targets
    better = np.lexsort([targets.observed[0], ~targets.feasible])[: len(ensemble.x) // 2 + 1]
    runs = ensemble.x[better[:MOST_POINTS]]
    runs = runs[np.argsort(runs[:, Space.CONTROL])]
    draws = ensemble.draw(ensemble.space.snap((runs[1:] + runs[:-1]) / 2))
    means = draws.reshape(len(draws), -1, chains, ensemble.effort.draws, len(runs) - 1).mean(axis=3)
    return float(np.median(scale_reduction(means.transpose(2, 1, 0, 3))))


def scale_reduction(samples: Array) -> Array:
    """R̂ of samples (chains, states, ...), and 1 where they are all equal."""
    states = samples.shape[1]
    within = samples.var(axis=1, ddof=1).mean(axis=0)
    between = samples.mean(axis=1).var(axis=0, ddof=1)
    varies = np.ptp(samples, axis=(0, 1)) > 0
    return np.where(varies, np.sqrt((states - 1) / states + between / (within + 1e-300)), 1.0)
