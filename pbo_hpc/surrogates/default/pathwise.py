"""Posterior draws that are functions: a draw from the prior, plus an exact update by the runs.

    f(x) = k(x, X) K⁻¹ g  +  τ e(x),    e(x) = prior(x) - k(x, X) K⁻¹ (prior(X) + noise)

After Wilson et al. (2020). Each draw has a scale τ of its own, so the draws are Student-t.

Several parts share K, and their errors are correlated as the runs show: Σ = G K⁻¹ Gᵀ / n, after
Conti and O'Hagan (2010). The mean of every part is exact. The errors lie in Σ's leading directions,
one e(x) for each, so a long vector costs little more than a short one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular, svd

from pbo_hpc.surrogates import student
from pbo_hpc.surrogates.base import Array, Paths, Posterior
from pbo_hpc.surrogates.default.covariance import (
    factorize,
    invert,
    level_covariances,
    noise_variances,
    prior_scale,
    solve,
    total_variance,
    trend_covariance,
)
from pbo_hpc.surrogates.default.prior import Parameters
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.kernels import blend
from pbo_hpc.surrogates.spectral import spectrum, waves

CACHED = 60_000  # kernel entries or draws worked on at a time, to stay in the processor's cache
DIRECTIONS = 16  # of Σ, at most
NEGLIGIBLE = 1e-4  # a direction with less than this share of one part's variance is left out


class PathwisePosterior(Posterior):
    """The GP or deep GP at fixed parameters, conditioned on the runs."""

    def __init__(self, runs: Runs, parameters: Parameters) -> None:
        self.runs, self.parameters = runs, parameters
        self.latent = parameters.warp @ runs.features
        self.transform = runs.transform(parameters)
        g = runs.transformed(self.transform)
        self.centre, self.g = runs.seen.centre(g), runs.seen.centred(g)

    @cached_property
    def factor(self) -> Array:
        runs, parameters = self.runs, self.parameters
        kernel = _kernel(parameters, self.latent, self.latent)
        trend = trend_covariance(parameters, runs.features)
        return factorize(kernel, trend, parameters, runs.seen)

    @cached_property
    def white(self) -> Array:
        return solve_triangular(self.factor, self.g.T, lower=True, check_finite=False).T

    @cached_property
    def _with_prior(self) -> Array:
        """`white` (parts, 1 + rows), after the run that the prior of τ² counts as."""
        s2 = prior_scale(self.parameters, np.atleast_2d(self.g), self.runs.seen)
        return np.column_stack([np.sqrt(s2), np.atleast_2d(self.white)])

    def coefficients(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        at, seen, loadings = self.parameters, self.runs.seen, self._loadings()
        parts, directions = loadings.shape
        errors, by_level = max(count, directions), seen.loadings(at.extras)

        def normal(variances: Array, mixture: Array) -> Array:
            """(levels, variances, errors)"""
            shape = (len(mixture), len(variances), errors)
            return np.tensordot(
                mixture, np.sqrt(variances)[:, None] * rng.standard_normal(shape), 1
            )

        frequencies, variances = spectrum(len(at.warp), at.rough, at.stretch, rng)
        amplitudes = normal(np.tile(variances, 2), by_level[0]).astype(np.float32)
        # Two parts are sums of features: the unresolved waves, and the trend with the constant.
        unresolved = seen.unresolved_at(seen.points)
        terms = np.vstack([self.runs.features, np.ones(self.latent.shape[1])])
        of_terms = np.append(at.trend, total_variance(at))
        linear = np.hstack(
            [normal(np.ones(len(unresolved)), by_level[2]), normal(of_terms, by_level[1])]
        )
        prior = waves(frequencies, self.latent).T @ amplitudes
        prior = prior + np.vstack([unresolved, terms]).T @ linear
        prior = seen.observe(prior[seen.level, np.arange(len(seen.level))])
        (noise,) = normal(noise_variances(at, seen), np.eye(1))
        alpha = seen.spread(solve(self.factor, np.column_stack([self.g.T, -prior - noise])))
        on_kernel, on_trend, on_waves = level_covariances(at, seen)[:, :, seen.level, None] * alpha
        linear = np.pad(linear, ((0, 0), (0, 0), (parts, 0)))
        linear += np.hstack([unresolved @ on_waves, of_terms[:, None] * (terms @ on_trend)])
        linear[:, -1, :parts] += self.centre.ravel()
        scales = self._scales(count, rng) * rng.choice([-1.0, 1.0], (directions, count))
        weights = np.concatenate([on_kernel, linear], axis=1).mT.copy()
        return {
            "weights": weights,
            "frequencies": frequencies,
            "amplitudes": amplitudes,
            "loadings": loadings,
            "scales": scales,
        }

    def paths_of(self, coefficients: Mapping[str, Array]) -> Paths:
        return _Paths(self.runs, self.parameters, self.latent, **coefficients)

    def leave_one_out(self, count: int, rng: np.random.Generator) -> Array:
        precision, loadings = invert(self.factor).diagonal(), self._loadings()
        mean = self.runs.transformed(self.transform) - solve(self.factor, self.g.T).T / precision
        spread = self._scales(count, rng)[:, None] / np.sqrt(precision)
        errors = spread * rng.standard_normal((loadings.shape[1], *spread.shape))
        g = np.tensordot(loadings, errors, 1) + mean[..., None, :]
        return self.runs.output(self.parameters, g)

    def log_forecasts(self, first: int) -> Array:
        """With several parts, the mean over those that vary."""
        diagonal = np.append(1.0, self.factor.diagonal())
        density = student.log_forecasts(self._with_prior, diagonal, 1 + first)
        density += self.transform.log_slope(self.runs.u[..., first:])
        return density[self.runs.typical_parts()].mean(axis=0)

    def _loadings(self) -> Array:
        """L (parts, directions), with L Lᵀ close to n Σ and equal to it on the diagonal."""
        white = np.atleast_2d(self.white)
        sizes = np.linalg.norm(self._with_prior, axis=1, keepdims=True)
        if len(white) == 1:
            return sizes
        left, singular, _ = svd(white / (sizes + 1e-300), full_matrices=False, check_finite=False)
        kept = np.clip(np.count_nonzero(singular**2 > NEGLIGIBLE), 1, DIRECTIONS)
        loadings = left[:, :kept] * singular[:kept]
        return sizes * loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-300)

    def _scales(self, count: int, rng: np.random.Generator) -> Array:
        return student.scale_factors(1 + len(self.factor), count, rng)


@dataclass(frozen=True)
class _Paths:
    """Draws as functions. Direction j of draw d takes the error function d + j, counted round."""

    runs: Runs
    parameters: Parameters
    latent: Array  # W at the runs
    weights: Array  # (levels, parts + errors, points + unresolved waves + terms + 1)
    frequencies: Array
    amplitudes: Array  # (levels, 2 frequencies, errors)
    loadings: Array  # (parts, directions)
    scales: Array  # (directions, count)

    def __call__(self, points: Array, which: Array | None = None, level: int = 0) -> Array:
        which = np.arange(self.scales.shape[1])[:, None] if which is None else which
        batch = max(128, CACHED // max(self.latent.shape[1], len(which)))
        if len(points) <= batch:
            return self._draws(points, which, level)
        draws = np.empty((*self.runs.u.shape[:-1], len(which), len(points)))
        for start in range(0, len(points), batch):
            rows = slice(start, start + batch)
            picked = which if which.shape[1] == 1 else which[:, rows]
            draws[..., rows] = self._draws(points[rows], picked, level)
        return draws

    def _draws(self, points: Array, which: Array, level: int) -> Array:
        parts, directions = self.loadings.shape
        functions = self._functions(points, level)
        means, errors = functions[:parts], functions[parts:]
        rows = (which + np.arange(directions)[:, None, None]) % len(errors)
        picked = errors[rows[..., 0]] if which.shape[1] == 1 else errors[rows, range(len(points))]
        picked *= self.scales[:, which]
        g = np.tensordot(self.loadings, picked, 1)
        g += means[:, None]
        return self.runs.output(self.parameters, g)

    def _functions(self, points: Array, level: int) -> Array:
        at, runs, weights = self.parameters, self.latent.shape[1], self.weights[level]
        features = self.runs.features_at(points)
        latent = at.warp @ features
        g = weights[:, :runs] @ _kernel(at, latent, self.latent).T
        g += weights[:, runs:-1] @ np.vstack([self.runs.seen.unresolved_at(points), features])
        g[len(self.loadings) :] += self.amplitudes[level].T @ waves(self.frequencies, latent)
        g += weights[:, -1:]
        return g


def _kernel(parameters: Parameters, left: Array, right: Array) -> Array:
    return blend(left, right, parameters.rough, parameters.stretch)
