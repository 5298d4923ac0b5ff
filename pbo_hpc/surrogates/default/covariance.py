"""The default surrogates' covariance among the runs.

    K = blend(W, W) + Φᵀ diag(trend) Φ + total · 11ᵀ + noise · I

Φ is the basis at the runs, and `total` the prior variance at a point. `observations` says how
levels of fidelity and derivatives change that.
"""

import numpy as np
from scipy.linalg import blas, cho_solve, lapack

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.observations import Observations
from pbo_hpc.surrogates.default.prior import Parameters

JITTER = 1e-10  # the least noise, as a share of the prior variance
ONE_LEVEL = np.reshape([1.0, 1.0, 0.0], (3, 1, 1))


def total_variance(parameters: Parameters) -> float:
    return 1 + parameters.rough + parameters.trend.sum()


def prior_scale(parameters: Parameters, g: Array, seen: Observations) -> Array:
    """The τ² at which the prior variance is that of the centred outputs g (parts, rows).

    τ² has a scaled inverse χ² prior about this, with one degree of freedom: it counts as one run.
    """
    return np.square(g) @ seen.is_value / (seen.is_value.sum() * total_variance(parameters))


def noise_variances(parameters: Parameters, seen: Observations) -> Array:
    own = parameters.nugget * seen.is_value + parameters.extras @ seen.noise_shares
    return own + total_variance(parameters) * least_noise(parameters, seen)


def least_noise(parameters: Parameters, seen: Observations) -> Array:
    """Of each row, as a share of `total_variance`.

    It grows with the variance of the row's level. Otherwise dense, exact coarse runs would fit
    better as that level's error than as f.
    """
    of_levels = np.einsum("pll->l", level_covariances(parameters, seen)) / 2
    return JITTER * seen.jitter * of_levels[seen.sites.level]


def trend_covariance(parameters: Parameters, features: Array) -> Array:
    """That of the polynomial and of the constant."""
    scaled = np.full((len(features) + 1, features.shape[1]), np.sqrt(total_variance(parameters)))
    np.multiply(features, np.sqrt(parameters.trend)[:, None], out=scaled[1:])
    return scaled.T @ scaled


def level_covariances(parameters: Parameters, seen: Observations) -> Array:
    """B of the kernel, of the trend and of what coarse levels leave unresolved."""
    if seen.sites.levels == 1:
        return ONE_LEVEL
    loadings = seen.loadings(parameters.extras)
    return loadings @ loadings.mT


def factorize(kernel: Array, trend: Array, parameters: Parameters, seen: Observations) -> Array:
    """The lower Cholesky factor of K, given its two parts among the points."""
    of_kernel, of_trend, of_unresolved = level_covariances(parameters, seen)
    among_points = seen.weigh(kernel, of_kernel) + seen.weigh(trend, of_trend)
    if seen.sites.levels > 1:
        among_points += seen.weigh(seen.unresolved, of_unresolved)
    covariance = seen.observe(seen.observe(among_points).T)
    covariance.flat[:: len(covariance) + 1] += noise_variances(parameters, seen)
    factor, failed = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return factor


def invert(factor: Array) -> Array:
    """K⁻¹ from the Cholesky factor, which must be 0 above its diagonal."""
    lower = lapack.dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def quadratic_forms(rows: Array, symmetric: Array) -> Array:
    """The diagonal of rows · symmetric · rowsᵀ. One triangle gives it for half the work."""
    doubled = blas.dtrmm(2.0, symmetric.T, rows.T, lower=True).T
    return np.vecdot(doubled, rows) - np.square(rows) @ symmetric.diagonal().copy()


def solve(factor: Array, right: Array) -> Array:
    """K⁻¹ right."""
    return cho_solve((factor, True), right, check_finite=False)
