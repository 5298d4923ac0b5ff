"""The default surrogates' covariance among the runs.

    K = blend(W, W) + Φᵀ diag(trend) Φ + total · 11ᵀ + noise · I

Φ is the basis at the runs, and `total` the prior variance at a point.
"""

import numpy as np
from scipy.linalg import cho_solve, lapack

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.prior import Parameters

JITTER = 1e-10  # the least noise, as a share of the prior variance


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


def solve(factor: Array, right: Array) -> Array:
    """K⁻¹ right."""
    return cho_solve((factor, True), right, check_finite=False)
