"""From joint draws on the candidates to the profile, its band and the settings to recommend."""

import numpy as np

from pbo_hpc.profile.method_parts import Summary
from pbo_hpc.surrogates.base import Array

SURE = 0.975  # the chance of meeting the requirements that a recommendation should have
RIVALS = 8
LIKELY = 0.5  # below this for every candidate, the slice has nothing feasible


def summarize(draws: Array) -> Summary:
    """Recommend the candidate with the lowest mean, and report its median.

    The band runs from the lower quantile of the draws' minima to the upper quantile at the
    recommended setting. So it holds both the profile and what that setting will really give.
    """
    feasible = np.isfinite(draws)
    chance = feasible.mean(axis=0)
    mean = np.where(feasible, draws, 0).sum(axis=0) / np.maximum(feasible.sum(axis=0), 1)
    safest = chance.max(axis=1)
    choice = np.where(chance >= np.minimum(SURE, safest)[:, None], mean, np.inf).argmin(axis=1)
    value, upper = _quantiles(draws[:, np.arange(len(choice)), choice], [0.5, 0.975])
    (lower,) = _quantiles(draws.min(axis=2), [0.025])
    for index in np.flatnonzero(~feasible.all(axis=(0, 2))):
        lower[index] -= _slack(mean[index, chance[index] >= SURE])
    return Summary(choice, *np.where(safest >= LIKELY, [value, lower, upper], np.nan))


def _quantiles(values: Array, levels: list[float]) -> Array:
    """Of each column's finite values, (levels, columns). Few columns have any others."""
    finite = np.isfinite(values)
    found = np.quantile(np.where(finite, values, 0), levels, axis=0)
    for column in np.flatnonzero(finite.any(axis=0) & ~finite.all(axis=0)):
        found[:, column] = np.quantile(values[finite[:, column], column], levels)
    return found


def _slack(means: Array) -> float:
    """How far short the search may have stopped, judged by the scatter of its best finds.

    It converges slowly along the edge of a requirement, which shows once the model is accurate.
    """
    leaders = np.sort(means)[:RIVALS]
    return float(np.ptp(leaders)) if len(means) >= RIVALS else 0.0
