"""The log posterior density of θ, its gradient and its curvature.

    log p(y | θ) = -½ log|K| - (n / 2) log(gᵀ K⁻¹ g) + Σ log g'(u) + constant

K is the covariance among the runs, and g the transformed and centred output. The overall scale τ²
is integrated out under the prior 1 / τ². Parts that share θ each have a τ² of their own, and their
log likelihoods are averaged and weighted as `Runs` describes.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.covariance import JITTER, factorize, invert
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
        kernel, self.by_rough, self.by_stretch, self.by_r2 = blend_with_slopes(
            self.latent, at.rough, at.stretch
        )
        self.factor = factorize(kernel, at, runs.features)
        self.transform = runs.transform(at)
        g = np.atleast_2d(self.transform.forward(runs.u))
        self.g = g - g.sum(axis=1, keepdims=True) / len(self.factor)
        self.alpha = lapack.dpotrs(self.factor, self.g.T, lower=True)[0].T
        self.tau2 = (self.g * self.alpha).sum(axis=1) / len(self.factor)
        likelihood = (
            self.transform.log_slope(runs.u).sum()
            - np.log(self.factor.diagonal()).sum()
            - 0.5 * len(self.factor) * np.log(self.tau2).sum() / len(g)
        )
        self.value = float(runs.independent * likelihood - 0.5 * theta @ theta)

    def gradient(self) -> Array:
        """By θ. The derivative by K is G / 2, with G = ααᵀ / τ² - K⁻¹."""
        at, features = self.parameters, self.runs.features
        G = np.dot(self.alpha.T / (len(self.tau2) * self.tau2), self.alpha)
        G -= invert(self.factor)
        by_total = G.sum() + JITTER * G.trace()
        kernel = [
            np.vdot(G, self.by_rough) + at.rough * by_total,
            np.vdot(G, self.by_stretch),
            at.nugget * G.trace(),
        ]
        trend = at.trend * (np.einsum("ti,ti->t", features @ G, features) + by_total)
        moved, log_slope = self._transform_derivatives()
        gaps = log_slope - moved @ self.alpha[0] / self.tau2[0]
        G *= self.by_r2
        warp = 2 * (self.latent * G.sum(axis=0) - self.latent @ G) @ features.T
        natural = np.concatenate(
            [0.5 * np.array(kernel), gaps, 0.5 * trend, warp[self.prior.node, self.prior.term]]
        )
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

    def _whiten(self, changes: Array, absorbed: Array) -> Array:
        rows = solve_triangular(self.factor, changes, lower=True, check_finite=False)
        return rows - np.outer(absorbed, absorbed @ rows / (absorbed @ absorbed))

    def _changes(self, alpha: Array) -> Array:
        """The derivative of Kα at fixed α by each natural parameter, (natural, runs)."""
        at, features = self.parameters, self.runs.features
        by_total = alpha.sum() + JITTER * alpha
        scalars = [
            self.by_rough @ alpha + at.rough * by_total,
            self.by_stretch @ alpha,
            at.nugget * alpha,
            *np.zeros((2, len(alpha))),
        ]
        trend = at.trend[:, None] * (features * (features @ alpha)[:, None] + by_total)
        # Σⱼ 2 ∂k/∂r² αⱼ (Wᵢ - Wⱼ)(Φᵢ - Φⱼ), multiplied out.
        pull = 2 * self.by_r2 * alpha[:, None]
        node, term = self.prior.node, self.prior.term
        W, phi = self.latent[node], features[term]
        warp = W * phi * pull.sum(axis=0) + (W * phi) @ pull
        warp -= W * (features @ pull)[term] + phi * (self.latent @ pull)[node]
        return np.vstack([scalars, trend, warp])

    def _transform_derivatives(self) -> tuple[Array, Array]:
        """Those of the centred g and of the log Jacobian, by the logarithms of the gaps."""
        moved, log_slope = self.transform.derivatives(self.runs.u)
        gaps = self.parameters.gaps
        centred = moved - moved.sum(axis=1, keepdims=True) / len(self.factor)
        return gaps[:, None] * centred, gaps * log_slope.sum(axis=1)
