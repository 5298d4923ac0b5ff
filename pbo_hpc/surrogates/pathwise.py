"""Posterior draws that are functions: a draw from the prior, plus an exact update by the runs.

    f(x) = prior(x) + k(x, X) K⁻¹ (g - prior(X) - noise)

After Wilson et al. (2020). Each draw has a scale τ of its own, so the draws are Student-t.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln

from pbo_hpc.surrogates.base import Array, Paths
from pbo_hpc.surrogates.covariance import (
    factorize,
    invert,
    noise_variance,
    solve,
    total_variance,
)
from pbo_hpc.surrogates.kernels import blend
from pbo_hpc.surrogates.prior import Parameters
from pbo_hpc.surrogates.scaling import Runs
from pbo_hpc.surrogates.spectral import spectrum, waves

CACHED = 60_000  # kernel entries worked on at a time, so that they stay in the processor's cache


class PathwisePosterior:
    """The GP or deep GP at fixed parameters, conditioned on the runs.

    `caution` multiplies the spread of the draws.
    """

    def __init__(self, runs: Runs, parameters: Parameters, caution: float = 1.0) -> None:
        self.runs, self.parameters, self.caution = runs, parameters, caution
        self.latent = parameters.warp @ runs.features
        self.factor = factorize(
            _kernel(parameters, self.latent, self.latent), parameters, runs.features
        )
        self.transform = runs.transform(parameters)
        g = self.transform.forward(runs.u)
        self.centre = g.mean()
        self.g = g - self.centre
        self.white = solve_triangular(self.factor, self.g, lower=True, check_finite=False)

    def paths(self, count: int, rng: np.random.Generator) -> Paths:
        at, features = self.parameters, self.runs.features
        tau = self._scales(count, rng)

        def normal(variances: Array) -> Array:
            return np.sqrt(variances)[:, None] * rng.standard_normal((len(variances), count)) * tau

        frequencies, variances = spectrum(len(at.warp), at.rough, at.stretch, rng)
        amplitudes = normal(np.tile(variances, 2)).astype(np.float32)
        trend, level = normal(at.trend), normal(np.array([total_variance(at)]))
        prior = waves(frequencies, self.latent).T @ amplitudes + features.T @ trend + level
        noise = normal(np.full(len(self.g), noise_variance(at)))
        alpha = solve(self.factor, self.g[:, None] - prior - noise)
        trend += at.trend[:, None] * (features @ alpha)
        level += total_variance(at) * alpha.sum(axis=0) + self.centre

        return _Paths(self.runs, at, self.latent, alpha, frequencies, amplitudes, trend, level)

    def leave_one_out(self, count: int, rng: np.random.Generator) -> Array:
        precision = invert(self.factor).diagonal()
        mean = self.g - solve(self.factor, self.g) / precision
        spread = self._scales(count, rng)[:, None] / np.sqrt(precision)
        g = self.centre + mean + spread * rng.standard_normal(spread.shape)
        return self.runs.output(self.parameters, g)

    def log_forecasts(self, first: int) -> Array:
        """The Student-t log density of each run from `first` on, given only the runs before it."""
        earlier = np.arange(first, len(self.g))
        squares = np.cumsum(self.white**2) + 1e-300
        before, after = squares[earlier - 1], squares[earlier]
        density = 0.5 * (earlier * np.log(before) - (earlier + 1) * np.log(after))
        density -= betaln(0.5, earlier / 2) + np.log(self.factor.diagonal()[first:])
        return density + self.transform.log_slope(self.runs.u[first:])

    def _scales(self, count: int, rng: np.random.Generator) -> Array:
        return self.caution * np.sqrt(self.white @ self.white / rng.chisquare(len(self.g), count))


@dataclass(frozen=True)
class _Paths:
    """Draws as functions. The last axis of the weights runs over the draws."""

    runs: Runs
    parameters: Parameters
    latent: Array  # W at the runs
    alpha: Array  # weights on the kernel at each run
    frequencies: Array
    amplitudes: Array
    trend: Array
    level: Array

    def __call__(self, points: Array) -> Array:
        at = self.parameters
        draws = np.empty((self.alpha.shape[1], len(points)))
        batch = max(128, CACHED // len(self.alpha))
        for start in range(0, len(points), batch):
            features = self.runs.features_at(points[start : start + batch])
            latent = at.warp @ features
            g = self.alpha.T @ _kernel(at, latent, self.latent).T
            g += self.trend.T @ features
            g += self.level.T
            g += self.amplitudes.T @ waves(self.frequencies, latent)
            draws[:, start : start + batch] = self.runs.output(at, g)
        return draws


def _kernel(parameters: Parameters, left: Array, right: Array) -> Array:
    return blend(left, right, parameters.rough, parameters.stretch)
