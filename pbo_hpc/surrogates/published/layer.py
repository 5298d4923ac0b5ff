"""One zero-mean Matérn 5/2 layer of the published surrogates, at given places.

`places` (runs, dim) are in units of the lengthscale √θ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import squared_distances
from pbo_hpc.surrogates.published.neighbours import nearest_predecessors
from pbo_hpc.surrogates.published.vecchia import Vecchia, correlate, lower_correlation

NUGGET = 1.5e-8
FIT_NEIGHBOURS = 25
MAX_DENSE = 400  # beyond this many runs, the likelihood is quicker by Vecchia's approximation


def correlation(left: Array, right: Array) -> Array:
    return correlate(squared_distances(left, right).ravel()).reshape(len(left), len(right))


@dataclass(frozen=True)
class Dense:
    """The exact covariance, as its lower Cholesky factor."""

    factor: Array

    @classmethod
    def build(cls, places: Array) -> "Dense":
        matrix = lower_correlation(np.ascontiguousarray(places.T), NUGGET)
        return cls(dpotrf(matrix, lower=True, overwrite_a=True, clean=False)[0])

    @property
    def spread(self) -> Array:
        """Each value's standard deviation given those before it."""
        return self.factor.diagonal()

    def whiten(self, values: Array) -> Array:
        return dtrsv(self.factor, values, lower=True)

    def colour(self, normals: Array) -> Array:
        return self.factor @ normals

    def solve(self, values: Array) -> Array:
        return dpotrs(self.factor, values, lower=True)[0]

    def precisions(self) -> Array:
        """The inverse's diagonal."""
        return dpotri(self.factor, lower=True)[0].diagonal()


@dataclass(frozen=True)
class Layer:
    """Makes covariances over one set of runs. Neighbours, if used, are the same for all of them."""

    neighbours: Array | None

    @classmethod
    def over(cls, x: Array) -> "Layer":
        return cls(nearest_predecessors(x, FIT_NEIGHBOURS) if len(x) > MAX_DENSE else None)

    def covariance(self, places: Array) -> Dense | Vecchia:
        if self.neighbours is None:
            return Dense.build(places)
        return Vecchia.build(places, self.neighbours, NUGGET)

    def log_density(self, places: Array, values: Array) -> float:
        """At unit variance, up to a constant."""
        covariance = self.covariance(places)
        white = covariance.whiten(values)
        return -np.log(covariance.spread).sum() - white @ white / 2

    def log_marginal(self, places: Array, values: Array) -> float:
        """With the variance τ² integrated out under the prior 1/τ², up to a constant."""
        covariance = self.covariance(places)
        white = covariance.whiten(values)
        return -np.log(covariance.spread).sum() - len(values) / 2 * np.log(white @ white + 1e-300)
