"""The log posterior density of θ, its gradient and its curvature.

    log p(y | θ) = -½ log|K| + ½ log s² - ½ (n + 1) log(gᵀ K⁻¹ g + s²) + Σ log g'(u) + constant

K is the covariance among the runs, and g the transformed and centred output. The overall scale τ²
is integrated out under its prior, about s². Parts that share θ each have a τ² of their own, and
their log likelihoods are averaged and weighted as `Runs` describes.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.covariance import (
    JITTER,
    factorize,
    invert,
    least_noise,
    level_covariances,
    prior_scale,
    quadratic_forms,
    total_variance,
    trend_covariance,
)
from pbo_hpc.surrogates.default.prior import Prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.kernels import blend_with_slopes

PROBES = 4  # simulated data sets behind the curvature


class Density:
    """The posterior density at one θ, with what its derivatives share."""

    def __init__(self, prior: Prior, runs: Runs, theta: Array) -> None:
        self.prior, self.runs, self.theta = prior, runs, theta
        self.parameters = at = prior.parameters(theta)
        self.latent = at.warp @ runs.features
        self.kernel, *slopes = blend_with_slopes(self.latent, at.rough, at.stretch)
        self.trend = trend_covariance(at, runs.features)
        of_kernel, self.of_trend, _ = level_covariances(at, runs.seen)
        self.by_rough, self.by_stretch, self.by_r2 = (runs.seen.weigh(s, of_kernel) for s in slopes)
        self.factor = factorize(self.kernel, self.trend, at, runs.seen)
        self.transform = runs.transform(at)
        self.g = g = runs.seen.centred(np.atleast_2d(runs.transformed(self.transform)))
        self.alpha = lapack.dpotrs(self.factor, self.g.T, lower=True)[0].T
        self.s2, freedom = prior_scale(at, g, runs.seen), len(self.factor) + 1
        self.tau2 = ((g * self.alpha).sum(axis=1) + self.s2) / freedom
        likelihood = (
            self.transform.log_slope(runs.u).sum()
            - np.log(self.factor.diagonal()).sum()
            + 0.5 * (np.log(self.s2) - freedom * np.log(self.tau2)).sum() / len(g)
        )
        self.value = float(runs.independent * likelihood - 0.5 * theta @ theta)

    def gradient(self) -> Array:
        """By θ. The derivative by K is G / 2, with G = ααᵀ / τ² - K⁻¹."""
        at, features, seen = self.parameters, self.runs.features, self.runs.seen
        G = np.dot(self.alpha.T / (len(self.tau2) * self.tau2), self.alpha)
        G -= invert(self.factor)
        by_noise = G.diagonal().copy()
        G = seen.spread(seen.spread(G).T).T  # from here on, among the points
        for_trend = seen.weigh(G, self.of_trend)
        by_s2 = 1 - (self.s2 / self.tau2).sum() / len(self.s2)  # by its logarithm
        by_total = for_trend.sum() + by_noise @ least_noise(at, seen) - by_s2 / total_variance(at)
        kernel = [
            np.vdot(G, self.by_rough) + at.rough * by_total,
            np.vdot(G, self.by_stretch),
            at.nugget * (by_noise @ seen.is_value),
        ]
        trend = at.trend * (quadratic_forms(features, for_trend) + by_total)
        extras = at.extras * (seen.noise_shares @ by_noise)
        if seen.sites.levels > 1:
            blocks = np.array([seen.members.T @ (G * each) @ seen.members for each in self._parts])
            by_floor = np.bincount(seen.sites.level, by_noise * seen.jitter, seen.sites.levels)
            blocks += np.diag(JITTER * total_variance(at) * by_floor / 2)
            extras += np.tensordot(seen.level_slopes(at.extras), blocks, 3)
        moved, log_slope = self._transform_derivatives()
        values = self.g[0] * seen.is_value
        gaps = log_slope + moved @ (
            by_s2 * values / (values @ values) - self.alpha[0] / self.tau2[0]
        )
        G *= self.by_r2
        warp = 2 * (self.latent * G.sum(axis=0) - self.latent @ G) @ features.T
        weights = warp[self.prior.node, self.prior.term]
        natural = 0.5 * np.concatenate([kernel, 2 * gaps, trend, extras, 2 * weights])
        natural *= self.runs.independent
        return self.prior.pull_back(at, natural) - self.theta

    def curvature(self, rng: np.random.Generator) -> Array:
        """The prior's precision plus an estimate of the Fisher information.

        For data simulated from the model, ½ (∂ᵢK α)ᵀ K⁻¹ (∂ⱼK α) has the Fisher information as its
        mean. What a change of τ² could absorb is projected out.
        """
        size = len(self.factor)
        information = np.eye(self.prior.size)
        for white in rng.standard_normal((PROBES, size)):
            alpha = solve_triangular(self.factor, white, lower=True, trans="T", check_finite=False)
            rows = self._whiten(
                self.prior.pull_back(self.parameters, self._changes(alpha).T), white
            )
            information += rows.T @ rows * (self.runs.independent / (2 * PROBES))
        natural = np.zeros((len(self.prior.offsets), size))
        natural[3:5] = self._transform_derivatives()[0] / np.sqrt(self.tau2[0])
        rows = self._whiten(
            self.prior.pull_back(self.parameters, natural.T), self.factor.T @ self.alpha[0]
        )
        return information + rows.T @ rows

    @property
    def _parts(self) -> tuple[Array, Array, Array]:
        """Of the covariance among the points, before the levels weigh them."""
        return self.kernel, self.trend, self.runs.seen.unresolved

    def _whiten(self, changes: Array, absorbed: Array) -> Array:
        rows = solve_triangular(self.factor, changes, lower=True, check_finite=False)
        return rows - np.outer(absorbed, absorbed @ rows / (absorbed @ absorbed))

    def _changes(self, alpha: Array) -> Array:
        """The derivative of Kα at fixed α by each natural parameter, (natural, rows)."""
        at, features, seen = self.parameters, self.runs.features, self.runs.seen
        at_rows, alpha = alpha, seen.spread(alpha)
        by_level = alpha[:, None] * seen.members
        for_trend = by_level @ self.of_trend  # α as the points of each level weigh it
        by_total = for_trend.sum(axis=0)[seen.level]
        scalars = [
            self.by_rough @ alpha + at.rough * by_total,
            self.by_stretch @ alpha,
            *np.zeros((3, len(alpha))),
        ]
        trend = at.trend[:, None] * (features * (features @ for_trend)[:, seen.level] + by_total)
        products = np.array([each @ by_level for each in self._parts])
        extras = np.einsum("epil,pil->ei", seen.level_slopes(at.extras)[:, :, seen.level], products)
        # Σⱼ 2 ∂k/∂r² αⱼ (Wᵢ - Wⱼ)(Φᵢ - Φⱼ), multiplied out.
        pull = 2 * self.by_r2 * alpha[:, None]
        node, term = self.prior.node, self.prior.term
        W, phi = self.latent[node], features[term]
        warp = W * phi * pull.sum(axis=0) + (W * phi) @ pull
        warp -= W * (features @ pull)[term] + phi * (self.latent @ pull)[node]
        changes = seen.observe(np.vstack([scalars, trend, extras, warp]).T).T
        changes[2] = at.nugget * seen.is_value * at_rows
        changes[len(scalars) + len(trend) :][: len(extras)] += (
            at.extras[:, None] * seen.noise_shares * at_rows
        )
        return changes

    def _transform_derivatives(self) -> tuple[Array, Array]:
        """Those of the centred g and of the log Jacobian, by the logarithms of the gaps."""
        moved, log_slope = self.transform.derivatives(self.runs.u)
        gaps, seen = self.parameters.gaps, self.runs.seen
        if self.runs.rates is not None:
            moved = np.where(seen.is_value, moved, self.g[0] * log_slope)
        return gaps[:, None] * seen.centred(moved), gaps * log_slope.sum(axis=1)
