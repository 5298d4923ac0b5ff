"""The log posterior density of θ, its gradient and its curvature.

    K = blend(W, W) + Φᵀ diag(trend) Φ + total · 11ᵀ + noise · I
    log p(y | θ) = -½ log|K| - (n / 2) log(gᵀ K⁻¹ g) + Σ log g'(u) + constant

Φ is the basis at the runs, g the transformed and centred output, and `total` the prior variance at
a point. The overall scale τ² is integrated out under the prior 1 / τ².
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import blend_with_slopes
from pbo_hpc.surrogates.polynomials import basis
from pbo_hpc.surrogates.prior import Parameters, Prior
from pbo_hpc.surrogates.transform import Transform, least_gaps

JITTER = 1e-10  # the least noise, as a share of the prior variance
PROBES = 4  # simulated data sets behind the curvature


@dataclass(frozen=True)
class Runs:
    """The data, scaled so that the settings and the outputs `u` all lie in [0, 1]."""

    corner: Array
    sides: Array
    lowest: float
    spread: float
    features: Array  # Φ, (terms, runs)
    u: Array
    floors: Array

    @classmethod
    def scale(cls, x: Array, y: Array) -> "Runs":
        corner = x.min(axis=0, initial=0.0)
        sides = x.max(axis=0, initial=1.0) - corner
        spread = float(np.ptp(y))
        u = (y - y.min()) / (spread or 1.0)
        return cls(corner, sides, y.min(), spread, basis((x - corner) / sides), u, least_gaps(u))

    def thinned(self, most: int) -> "Runs":
        """An even sample, scaled as the whole is. Adding a run swaps at most one of its members."""
        golden = np.arange(len(self.u)) * (np.sqrt(5) - 1) / 2 % 1
        kept = np.sort(np.argsort(golden)[:most])
        return replace(self, features=np.ascontiguousarray(self.features[:, kept]), u=self.u[kept])

    def features_at(self, points: Array) -> Array:
        return basis((points - self.corner) / self.sides)

    def transform(self, parameters: Parameters) -> Transform:
        return Transform(*(self.floors + parameters.gaps))

    def output(self, parameters: Parameters, g: Array) -> Array:
        """From transformed values back to y."""
        return self.lowest + self.spread * self.transform(parameters).inverse(g)


def total_variance(parameters: Parameters) -> float:
    return 1 + parameters.rough + parameters.trend.sum()


def noise_variance(parameters: Parameters) -> float:
    return parameters.nugget + JITTER * total_variance(parameters)


def factorize(kernel: Array, parameters: Parameters, features: Array) -> Array:
    """The lower Cholesky factor of K, given its kernel part."""
    scaled = features * np.sqrt(parameters.trend)[:, None]
    covariance = scaled.T @ scaled
    covariance += kernel
    covariance += total_variance(parameters)
    covariance.flat[:: len(kernel) + 1] += noise_variance(parameters)
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return factor


def invert(factor: Array) -> Array:
    """K⁻¹ from the Cholesky factor."""
    root = lapack.dtrtri(factor, lower=True)[0]
    return root.T @ root


class Density:
    """The posterior density at one θ, with what its derivatives share."""

    def __init__(self, prior: Prior, runs: Runs, theta: Array) -> None:
        self.prior, self.runs, self.theta = prior, runs, theta
        self.parameters = at = prior.parameters(theta)
        self.latent = at.warp @ runs.features
        kernel, self.by_rough, self.by_stretch, self.by_r2 = blend_with_slopes(
            self.latent, 1.0, at.rough, at.stretch
        )
        self.factor = factorize(kernel, at, runs.features)
        self.transform = runs.transform(at)
        g = self.transform.forward(runs.u)
        self.g = g - g.mean()
        self.alpha = lapack.dpotrs(self.factor, self.g, lower=True)[0]
        self.tau2 = self.g @ self.alpha / len(g)
        self.value = float(
            self.transform.log_slope(runs.u).sum()
            - np.log(self.factor.diagonal()).sum()
            - 0.5 * len(g) * np.log(self.tau2)
            - 0.5 * theta @ theta
        )

    def gradient(self) -> Array:
        """By θ. The derivative by K is G / 2, with G = ααᵀ / τ² - K⁻¹."""
        at, features = self.parameters, self.runs.features
        G = np.outer(self.alpha / self.tau2, self.alpha)
        G -= invert(self.factor)
        by_total = G.sum() + JITTER * G.trace()
        kernel = [
            np.vdot(G, self.by_rough) + at.rough * by_total,
            np.vdot(G, self.by_stretch),
            at.nugget * G.trace(),
        ]
        trend = at.trend * (np.einsum("ti,ti->t", features @ G, features) + by_total)
        moved, log_slope = self._transform_derivatives()
        gaps = log_slope - moved @ self.alpha / self.tau2
        G *= self.by_r2
        warp = 2 * (self.latent * G.sum(axis=0) - self.latent @ G) @ features.T
        natural = np.concatenate(
            [0.5 * np.array(kernel), gaps, 0.5 * trend, warp[self.prior.node, self.prior.term]]
        )
        return self.prior.pull_back(self.theta, natural[:, None])[:, 0] - self.theta

    def curvature(self, rng: np.random.Generator) -> Array:
        """The prior's precision plus an estimate of the Fisher information.

        For data simulated from the model, ½ (∂ᵢK α)ᵀ K⁻¹ (∂ⱼK α) has the Fisher information as its
        mean. What a change of τ² could absorb is projected out.
        """
        size = len(self.g)
        information = np.eye(self.prior.size)
        for white in rng.standard_normal((PROBES, size)):
            alpha = solve_triangular(self.factor, white, lower=True, trans="T", check_finite=False)
            rows = self._whiten(self.prior.pull_back(self.theta, self._changes(alpha)), white)
            information += rows.T @ rows / (2 * PROBES)
        natural = np.zeros((len(self.prior.offsets), size))
        natural[3:5] = self._transform_derivatives()[0] / np.sqrt(self.tau2)
        rows = self._whiten(self.prior.pull_back(self.theta, natural), self.factor.T @ self.alpha)
        return information + rows.T @ rows

    def _whiten(self, changes: Array, absorbed: Array) -> Array:
        rows = solve_triangular(self.factor, changes.T, lower=True, check_finite=False)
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
        centred = moved - moved.mean(axis=1, keepdims=True)
        return gaps[:, None] * centred, gaps * log_slope.sum(axis=1)


def solve(factor: Array, right: Array) -> Array:
    """K⁻¹ right."""
    return cho_solve((factor, True), right, check_finite=False)
