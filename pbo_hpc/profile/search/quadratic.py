"""Many small quadratic programs, each solved as a least-distance problem.

    minimize ½ vᵀ H v + qᵀ v   subject to   A v ≤ b

With H = L Lᵀ and u = Lᵀ v + L⁻¹ q, that is the shortest u which meets the constraints, and one
non-negative least-squares problem finds it (Lawson and Hanson 1974, chapter 23).
"""

from contextlib import suppress

import numpy as np
from scipy.optimize import nnls

from pbo_hpc.surrogates.base import Array


def solve(H: Array, q: Array, A: Array, b: Array, used: Array) -> tuple[Array, Array]:
    """Solutions (problems, size) and multipliers (problems, constraints).

    Only the constraints marked `used` count. A problem that can't be solved gets v = 0.
    """
    root = np.linalg.inv(np.linalg.cholesky(H))
    shift = np.einsum("pij,pj->pi", root, q)
    normals = root @ A.transpose(0, 2, 1)
    system = -np.concatenate([normals, b[:, None] + shift[:, None] @ normals], axis=1)
    target = np.zeros(system.shape[1])
    target[-1] = 1.0
    weights = np.zeros(b.shape)
    for matrix, columns, found in zip(system, used, weights, strict=True):
        with suppress(RuntimeError, ValueError):  # it did not converge, or the data are not finite
            found[columns] = nnls(matrix[:, columns], target)[0]
    residual = np.einsum("pij,pj->pi", system, weights) - target
    solved = weights.any(axis=1) & (residual[:, -1] < -1e-14)
    size = np.where(solved, -residual[:, -1], np.inf)[:, None]
    v = np.einsum("pji,pj->pi", root, residual[:, :-1] / size - shift)
    return np.where(solved[:, None], v, 0.0), weights / size
