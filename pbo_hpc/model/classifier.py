"""A Gaussian process classifier with a sharp boundary, fitted by expectation propagation (EP).

    a run works  ⇔  f(x) > 0 and no accident strikes,    f ~ GP(0, 1 + Matérn 5/2)

EP replaces each run's outcome by a noisy observation of f, its *site*. A run's *cavity* is the
forecast of f there from the other sites (Rasmussen and Williams 2006, 3.6 and 5.5.2). While the
sites settle, the lengthscales and the rate of accidents move towards their most probable values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import ndtr

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import squared_distances

SWEEPS, DAMPING, STEP = 40, 0.5, 0.15  # STEP is the most that a log lengthscale moves in a sweep
JITTER = 1e-6
PRIOR_RUNS = np.array([0.1, 3.0])  # the prior on the rate, as runs with an accident and without


@dataclass(frozen=True)
class Classifier:
    x: Array  # (runs, dim), divided by the lengthscales
    lengths: Array
    weights: Array  # (runs,)
    root: Array  # times its transpose, the inverse of the sites' covariance
    log_odds: float  # against the model in which every failure is an accident

    @classmethod
    def fit(cls, x: Array, works: Array) -> "Classifier":
        """A log lengthscale has a standard normal prior, about half the cube's diagonal."""
        usual, logs = np.sqrt(x.shape[1]) / 2, np.full(x.shape[1], -1.0)
        sign, rate = np.where(works, 1.0, -1.0), 0.03
        precision, pull = np.ones(len(x)), sign.copy()  # a site's mean is pull / precision
        for sweep in range(SWEEPS):
            scaled = x / (lengths := usual * np.exp(logs))
            covariance, slope = kernel(scaled, scaled)
            root = lapack.dtrtri(cholesky(covariance + np.diag(JITTER + 1 / precision)))[0]
            inverse = root @ root.T
            weights, diagonal = inverse @ (pull / precision), inverse.diagonal()
            mean, variance = pull / precision - weights / diagonal, 1 / diagonal - 1 / precision

            z = mean / np.sqrt(variance)
            likelihood = (1 - rate) * ndtr(sign * z) + np.where(works, 1e-300, rate)
            rise = sign * (1 - rate) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi * variance)
            rise /= likelihood  # the derivative of the log likelihood by the cavity's mean
            # A likely accident would widen its cavity. Its site then only shifts it.
            shrink = np.clip(rise * (rise * variance + mean), 1e-6 * variance, 0.99)
            wanted = shrink / (1 - shrink) / variance
            precision += DAMPING * (wanted - precision)
            pull += DAMPING * (wanted * mean + rise / (1 - shrink) - pull)

            accidents = rate * (ndtr(z) / likelihood)[~works].sum()
            prior = PRIOR_RUNS @ np.log([rate, 1 - rate]) - logs @ logs / 2
            rate = (accidents + PRIOR_RUNS[0]) / (accidents + works.sum() + PRIOR_RUNS.sum())
            if 2 < sweep < SWEEPS - 5:  # the first sweeps and the last are for the sites alone
                pairs = (np.outer(weights, weights) - inverse) * slope
                gradient = pairs.sum(axis=1) @ scaled**2 - (scaled * (pairs @ scaled)).sum(axis=0)
                logs = logs + STEP * np.clip(gradient - logs, -1, 1)
        evidence = np.log(likelihood * root.diagonal() / diagonal**0.5).sum() - weights @ mean / 2
        counts = PRIOR_RUNS + np.bincount(works, minlength=2)
        at_random = counts @ np.log(counts / counts.sum())
        return cls(scaled, lengths, weights, root, evidence + prior - at_random)

    def latent(self, points: Array) -> tuple[Array, Array]:
        """The mean and the deviation of f."""
        cross = kernel(points / self.lengths, self.x)[0]
        return cross @ self.weights, np.sqrt(2 + JITTER - np.square(cross @ self.root).sum(axis=1))


def kernel(left: Array, right: Array) -> tuple[Array, Array]:
    """The covariance, and its derivative by -r² / 2."""
    s = np.sqrt(5 * squared_distances(left, right))
    decay = np.exp(-s)
    return 1 + (1 + s + s * s / 3) * decay, 5 / 3 * (1 + s) * decay
