"""Where the solver fails, learnt from the runs by support vector classifiers.

Cross-validation chooses how closely they follow the failures. So a region is fenced off, while
failures that strike at random, as when a node dies, are passed over. A setting's *clearance* is the
lowest score that the folds' classifiers give it: about -1 at the failures nearest the fence, and 1
at the nearest successes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new, squared_distances

POSSIBLE, SAFE = -1.5, 0.95  # the clearance at which a setting might work, and may be recommended
BOLD, WARY = -0.2, 0.85  # that at which it may be run, while failures are rare and when not
RARE = 0.05

# The kernel's sharpness, times the dimension, and the penalty C. The earliest wins a tie.
SETTINGS = ((1.0, 1e4), (6.0, 1e3), (40.0, 30.0), (6.0, 3.0))
FOLDS = 5
MOST_RUNS = 500  # to train on; with more, failures at random make it take seconds
BATCH = 4096


def runnable(outcomes: Sequence[bool]) -> float:
    """The clearance that a run needs, given which of the chosen runs so far have worked.

    Only a run that may fail can move the fence outwards, so a few failures are spent on that.
    """
    return BOLD if outcomes.count(False) <= RARE * len(outcomes) else WARY


@dataclass(frozen=True)
class Committee:
    """The folds' classifiers as plain arrays, so that workers need not import scikit-learn."""

    support: Array  # (vectors, dim)
    weights: Array  # (vectors, folds)
    intercepts: Array
    gamma: float

    @classmethod
    def train(
        cls, x: Array, works: Array, fold: Array, sharpness: float, penalty: float
    ) -> "Committee":
        from sklearn.svm import SVC  # slow to import, and many campaigns never need it

        gamma = sharpness / x.shape[1]
        weights, intercepts = np.zeros((len(x), fold.max() + 1)), np.zeros(fold.max() + 1)
        for held in range(len(intercepts)):
            rows = np.flatnonzero(fold != held)
            fitted = SVC(C=penalty, gamma=gamma).fit(x[rows], works[rows])
            weights[rows[fitted.support_], held] = fitted.dual_coef_[0]
            intercepts[held] = fitted.intercept_[0]
        used = weights.any(axis=1)
        return cls(x[used], weights[used], intercepts, gamma)

    def scores(self, points: Array) -> Array:
        """(points, folds)."""
        kernel = np.exp(-self.gamma * squared_distances(points, self.support))
        return kernel @ self.weights + self.intercepts


@dataclass(frozen=True)
class Viability:
    failed: Array = field(default_factory=lambda: np.empty((0, 0)))
    committee: Committee | None = None

    @classmethod
    def learn(cls, worked: Array, failed: Array) -> "Viability":
        failed = failed[is_new(failed, worked)]  # a setting that worked on a retry is viable
        stride = 1 + (len(worked) + len(failed)) // MOST_RUNS
        classes = worked[::stride], failed[::stride]
        if min(sizes := [len(each) for each in classes]) < 2:
            return cls(failed)
        x, works = np.vstack(classes), np.repeat([1, -1], sizes)
        fold = np.arange(len(x)) % FOLDS
        # A failure let through counts twice as much as a success shut out. No fence is an option.
        chosen, fewest = None, 0.85 * sizes[1]
        for setting in SETTINGS:
            committee = Committee.train(x, works, fold, *setting)
            passed = committee.scores(x)[np.arange(len(x)), fold] > 0.3
            if (mistakes := np.where(works < 0, passed, 0.5 * ~passed).sum()) < fewest:
                chosen, fewest = committee, mistakes
        return cls(failed, chosen)

    def clearance(self, points: Array) -> Array:
        """For points of shape (..., dim). It is -inf where a run has failed."""
        flat = points.reshape(-1, points.shape[-1])
        clearance = np.full(len(flat), np.inf)
        for start in range(0, len(flat) if len(self.failed) else 0, BATCH):
            batch = flat[start : start + BATCH]
            lowest = self.committee.scores(batch).min(axis=1) if self.committee else np.inf
            clearance[start : start + BATCH] = np.where(is_new(batch, self.failed), lowest, -np.inf)
        return clearance.reshape(points.shape[:-1])
