"""The chance that the solver works at a setting, leaving aside failures that strike at random."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pbo_hpc.model.classifier import Classifier
from pbo_hpc.model.threads import one_thread
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new

SAFE = 0.99  # the chance of working that a recommendation needs; a search seeks out the errors
FAIR = 0.75  # where no setting is that safe, the safest is recommended with this chance or more
SPARED = 0.05  # the share of the chosen runs that may be spent on finding where the solver fails
MOST_RUNS = 200  # of each outcome, to learn from
BATCH = 1024


def runnable(outcomes: Sequence[bool]) -> float:
    """The chance that a run needs, given which of the chosen runs so far have worked.

    Only a run that may fail can move the boundary outwards, and one at even odds tells most.
    """
    return float(np.clip(1 + outcomes.count(False) - SPARED * (len(outcomes) + 1), 0.5, 1 - SPARED))


@dataclass(frozen=True)
class Viability:
    failed: Array
    classifier: Classifier | None = None  # None unless the failures form a region

    @classmethod
    @one_thread()
    def learn(cls, worked: Array, failed: Array) -> "Viability":
        failed = failed[is_new(failed, worked)]  # a setting that worked on a retry is viable
        if not len(worked) or not len(failed):
            return cls(failed)
        good, bad = (each[:: 1 + (len(each) - 1) // MOST_RUNS] for each in (worked, failed))
        fitted = Classifier.fit(np.vstack([good, bad]), np.arange(len(good) + len(bad)) < len(good))
        return cls(failed, fitted if fitted.log_odds > 0 else None)

    def chance(self, points: Array) -> Array:
        """For points of shape (..., dim). It is 0 where a run has failed."""
        flat = points.reshape(-1, points.shape[-1])
        chance = np.ones(len(flat))
        for start in range(0, len(flat) if len(self.failed) else 0, BATCH):
            batch = flat[start : start + BATCH]
            works = ndtr(np.divide(*self.classifier.latent(batch))) if self.classifier else 1.0
            chance[start : start + BATCH] = works * is_new(batch, self.failed)
        return chance.reshape(points.shape[:-1])
