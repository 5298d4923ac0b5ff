"""Where the solver fails, learnt from the runs by a support vector classifier.

Cross-validation chooses how closely it follows the failures. So a region is fenced off, while
failures that strike at random, as when a node dies, are passed over.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new, squared_distances

# The kernel's sharpness, times the dimension, and the penalty C. The earliest wins a tie.
SETTINGS = ((1.0, 1e4), (6.0, 1e3), (40.0, 30.0), (6.0, 3.0), (1.0, 1.0))
FOLDS = 5
SAFE = 0.6  # on a scale where the nearest failures score -1 and the nearest successes 1
BATCH = 4096


@dataclass(frozen=True)
class Viability:
    """The classifier as plain arrays, so that workers need not import scikit-learn."""

    failed: Array = field(default_factory=lambda: np.empty((0, 0)))
    support: Array = field(default_factory=lambda: np.empty((0, 0)))
    weights: Array = field(default_factory=lambda: np.empty(0))
    intercept: float = 1.0
    sharpness: float = 1.0

    @classmethod
    def learn(cls, worked: Array, failed: Array) -> "Viability":
        failed = failed[is_new(failed, worked)]  # a setting that worked on a retry is viable
        if len(failed) < 2 or len(worked) < 2:
            return cls(failed)
        x, works = np.vstack([worked, failed]), np.repeat([1, -1], [len(worked), len(failed)])
        setting = min(SETTINGS, key=lambda each: _mistakes(x, works, *each))
        fitted = _classifier(x, works, *setting)
        return cls(
            failed,
            fitted.support_vectors_,
            fitted.dual_coef_[0],
            fitted.intercept_[0],
            fitted.gamma,
        )

    def holds(self, points: Array) -> Array:
        """Which points of shape (..., dim) are likely to give a result."""
        flat = points.reshape(-1, points.shape[-1])
        viable = np.ones(len(flat), dtype=bool)
        for start in range(0, len(flat) if len(self.failed) else 0, BATCH):
            batch = flat[start : start + BATCH]
            viable[start : start + BATCH] = is_new(batch, self.failed) & (self._score(batch) > SAFE)
        return viable.reshape(points.shape[:-1])

    def _score(self, points: Array) -> Array:
        if not len(self.support):
            return np.full(len(points), self.intercept)
        kernel = np.exp(-self.sharpness * squared_distances(points, self.support))
        return kernel @ self.weights + self.intercept


def _classifier(x: Array, works: Array, sharpness: float, penalty: float) -> Any:
    from sklearn.svm import SVC  # slow to import, and many campaigns never need it

    return SVC(C=penalty, gamma=sharpness / x.shape[1]).fit(x, works)


def _mistakes(x: Array, works: Array, sharpness: float, penalty: float) -> float:
    """Held-out failures that would be let through, and at half weight successes that would not."""
    fold = np.arange(len(x)) % FOLDS
    mistakes = 0.0
    for held in (fold == each for each in range(min(FOLDS, len(x)))):
        score = _classifier(x[~held], works[~held], sharpness, penalty).decision_function(x[held])
        mistakes += np.where(works[held] < 0, score > SAFE, 0.5 * (score <= SAFE)).sum()
    return mistakes
