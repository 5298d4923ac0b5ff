"""Hamiltonian Monte Carlo with a dense mass matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from pbo_hpc.surrogates.base import Array

# From a position to its log density and gradient. A density of -inf rejects the trajectory.
Target = Callable[[Array], tuple[float, Array]]

ACCEPTANCE = 0.7
DIVERGED = 200.0  # an error in energy from which a trajectory does not come back


@dataclass(frozen=True)
class Walker:
    position: Array
    log_density: float
    gradient: Array
    step: float


def whitener(mass: Array) -> Array:
    """A matrix R with R Rᵀ = mass⁻¹."""
    mass = mass + 1e-12 * np.diag(mass.diagonal())  # rounding can leave it just short of definite
    return lapack.dtrtri(cholesky(mass, check_finite=False))[0]


def trajectory(
    target: Target, start: Walker, root: Array, leaps: int, adapt: float, rng: np.random.Generator
) -> Walker:
    """One Metropolis-corrected trajectory, with `root` from `whitener`.

    The step then moves towards the wanted acceptance at the rate `adapt`. At 0 the chain is exact.
    """
    step = start.step * rng.uniform(0.6, 1.4)
    momentum = rng.standard_normal(len(root))
    energy = 0.5 * momentum @ momentum - start.log_density
    position, gradient, force = start.position, start.gradient, start.gradient @ root
    for _ in range(leaps):
        momentum = momentum + 0.5 * step * force
        position = position + step * (root @ momentum)
        log_density, gradient = target(position)
        force = gradient @ root
        momentum = momentum + 0.5 * step * force
        error = 0.5 * momentum @ momentum - log_density - energy
        if not error < DIVERGED:
            error = np.inf
            break
    chance = np.exp(min(0.0, -error))
    tuned = min(1.0, start.step * np.exp(adapt * (chance - ACCEPTANCE)))
    if rng.random() < chance:
        return Walker(position, log_density, gradient, tuned)
    return Walker(start.position, start.log_density, start.gradient, tuned)
