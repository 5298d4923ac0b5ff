"""Where the solver fails, learnt from the runs by a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbo_hpc.surrogates.base import Array


@dataclass(frozen=True)
class Viability:
    classifier: Any = None

    @classmethod
    def learn(cls, worked: Array, failed: Array) -> "Viability":
        if not len(failed) or not len(worked):
            return cls()
        from sklearn.svm import SVC  # slow to import, and most campaigns never need it

        labels = np.repeat([1, 0], [len(worked), len(failed)])
        return cls(SVC(C=100.0).fit(np.vstack([worked, failed]), labels))

    def holds(self, points: Array) -> Array:
        """Which points of shape (..., dim) are likely to give a result."""
        if self.classifier is None:
            return np.ones(points.shape[:-1], dtype=bool)
        score = self.classifier.decision_function(points.reshape(-1, points.shape[-1]))
        return (score > 0.7).reshape(points.shape[:-1])
