"""Stationary kernels as functions of the squared distance r², in units of the lengthscale.

    squared exponential   exp(-r² / 2)
    Matérn 5/2            (1 + s + s² / 3) exp(-s),  s = √(5 r²)

The default surrogates use their sum, `SE(r²) + rough · Matérn(stretch · r²)`, so that
smoothness is a continuous parameter. Its loops are compiled: most of a decision is spent in them.
"""

import numpy as np
from scipy.spatial.distance import cdist

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.compilation import compiled

SAME = 1e-10  # the squared distance within which two settings are one


def squared_distances(left: Array, right: Array) -> Array:
    """Squared distances (len(left), len(right)) between rows."""
    return cdist(left, right, "sqeuclidean")


def is_new(points: Array, known: Array) -> Array:
    """Which points are not among the known ones."""
    return squared_distances(points, known).min(axis=1, initial=np.inf) > SAME


@compiled
def decay(x: float) -> float:
    """exp(-x) for x ≥ 0, within 1e-14, as (Taylor series at x / 32)³². This vectorizes."""
    t = min(x, 45.0) * (-1 / 32)
    e = 1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800)))
    e = 1 + t * (
        1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t * e)))))
    )
    e *= e
    e *= e
    e *= e
    e *= e
    return e * e


@compiled
def matern(s: float) -> float:
    return (1 + s + s * s * (1 / 3)) * decay(s)


@compiled
def logistic(values: Array) -> Array:
    """1 / (1 + exp(-value)), for a flat array."""
    out = np.empty(len(values))
    for i in range(len(values)):
        small = decay(abs(values[i]))
        out[i] = (1.0 if values[i] > 0 else small) / (1 + small)
    return out


@compiled
def distances_from(left: Array, column: int, right: Array, r2: Array) -> None:
    """Fill r2 with squared distances from a column of `left` to the first columns of `right`."""
    r2[:] = 0.0
    for node in range(right.shape[0]):
        origin = left[node, column]
        for j in range(len(r2)):
            r2[j] += (origin - right[node, j]) ** 2


@compiled
def blend(left: Array, right: Array, rough: float, stretch: float) -> Array:
    """The summed kernel between the columns of `left` (nodes, m) and of `right` (nodes, n)."""
    kernel = np.empty((left.shape[1], right.shape[1]))
    r2 = np.empty(right.shape[1])
    for i in range(left.shape[1]):
        distances_from(left, i, right, r2)
        for j in range(right.shape[1]):
            kernel[i, j] = decay(0.5 * r2[j]) + rough * matern(np.sqrt(5 * stretch * r2[j]))
    return kernel


@compiled
def blend_with_slopes(latent: Array, rough: float, stretch: float) -> Array:
    """Four (n, n) matrices: the summed kernel, its derivatives by log rough, log stretch and r²."""
    n = latent.shape[1]
    out = np.empty((4, n, n))
    r2 = np.empty(n)
    for i in range(n):
        distances_from(latent, i, latent, r2)
        kernel, by_rough, by_stretch, by_r2 = out[0, i], out[1, i], out[2, i], out[3, i]
        for j in range(n):
            s = np.sqrt(5 * stretch * r2[j])
            bell, tail = decay(0.5 * r2[j]), rough * matern(s)
            slope = (-5 / 6) * stretch * rough * (1 + s) * decay(s)
            kernel[j] = bell + tail
            by_rough[j] = tail
            by_stretch[j] = slope * r2[j]
            by_r2[j] = slope - 0.5 * bell
    return out
