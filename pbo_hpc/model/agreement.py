"""Whether a coarse level of fidelity says anything about the last level.

A level that does not would waste the budget, and spoil the lengthscales that the levels share. So
some settings are run at both, as *pairs*. Wald's sequential test then weighs a rank correlation of
USEFUL against one of 0. Fisher's z = atanh(correlation) has a variance of about 1 / (pairs - 3).
"""

from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.decomposition import Decomposition
from pbo_hpc.model.history import History, Success
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import SAME, squared_distances

USEFUL = 0.9
PERFECT = 0.99  # a rank correlation of 1 counts as this, so that z is finite
ODDS = 10.0  # that settle it, either way
# Only the first pairs count. Later runs are all near the profile, so their order says little.
FEWEST_PAIRS, MOST_PAIRS = 4, 18


@dataclass(frozen=True)
class Agreement:
    """Masks over the levels, counted down from the last. One that is in neither is undecided."""

    useful: Array
    useless: Array

    @classmethod
    def of(cls, history: History) -> "Agreement":
        fidelity = history.space.fidelity
        log_odds = np.full(len(fidelity.values) if fidelity else 1, np.inf)
        if fidelity:
            x, levels = history.finished()[0], history.levels(run.inputs for run in history.done)
            fine = np.flatnonzero(levels == 0)
            for level in range(1, len(log_odds)):
                coarse = np.flatnonzero(levels == level)
                same = squared_distances(x[fine], x[coarse]) <= SAME
                rows = np.flatnonzero(same.any(axis=1))[:MOST_PAIRS]
                numbers = [*fine[rows], *(coarse[same[row].argmax()] for row in rows)]
                log_odds[level] = _log_odds(history, [history.done[each] for each in numbers])
        return cls(log_odds > np.log(ODDS), log_odds < -np.log(ODDS))

    @property
    def undecided(self) -> Array:
        return ~self.useful & ~self.useless


def _log_odds(history: History, runs: list[Success]) -> float:
    """`runs` holds the pairs' fine runs, then their coarse ones.

    A level is of use if it predicts the objective, or else the limits.
    """
    if (pairs := len(runs) // 2) < FEWEST_PAIRS:
        return 0.0
    data = Decomposition.of(history.problem, runs, by_parts=False)
    objective, limits = sides = list[float](), list[float]()
    for index, (expression, values) in enumerate(zip(data.expressions, data.observed, strict=True)):
        if expression.outputs and np.ptp(values[:pairs]):
            correlation = _rank_correlation(values[:pairs], values[pairs:])
            (limits if index else objective).append(np.arctanh(PERFECT * correlation))
    useful = np.arctanh(USEFUL)
    z = max((np.mean(side) for side in sides if side), default=useful / 2)
    log_odds = float((pairs - 3) * useful * (z - useful / 2))
    return log_odds if pairs < MOST_PAIRS else np.copysign(np.inf, log_odds)


def _rank_correlation(fine: Array, coarse: Array) -> float:
    """Spearman's; 0 for a coarse level that is constant. `scipy.stats` is slow to import."""
    first, second = (np.sign(each[:, None] - each).sum(axis=1) for each in (fine, coarse))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1.0))
