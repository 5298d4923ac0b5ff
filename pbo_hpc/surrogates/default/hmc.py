"""Hamiltonian Monte Carlo with a dense mass matrix: a warm-up, then an exact Markov chain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from pbo_hpc.surrogates.base import Array

# From a position to its log density and gradient. A density of -inf rejects the trajectory.
Target = Callable[[Array], tuple[float, Array]]

ACCEPTANCE = 0.7
ADAPTATION = 0.4  # the change of the log step, for each unit by which the acceptance is off
WINDOW = 8  # trajectories of the warm-up under one mass matrix
DIVERGED = 200.0  # an error in energy from which a trajectory does not come back


@dataclass(frozen=True)
class _Walker:
    position: Array
    log_density: float
    gradient: Array


@dataclass(frozen=True)
class Sampler:
    """`curvature` estimates the negative Hessian at a position. A trajectory has `leaps` steps."""

    target: Target
    curvature: Callable[[Array], Array]
    leaps: int

    def sample(
        self, start: Array, step: float, warm_up: int, count: int, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """The `count` positions that follow the warm-up, and the step that it chose.

        Only the warm-up adapts the step and the mass matrix, so what follows is exact.
        """
        walker, mass = _Walker(start, *self.target(start)), self.curvature(start)
        root, positions = _whitener(mass), []
        for index in range(warm_up + count):
            if 0 < index < warm_up and index % WINDOW == 0:
                mass = (mass + self.curvature(walker.position)) / 2
                root = _whitener(mass)
            end, chance = self._trajectory(walker, root, step, rng)
            walker = end if rng.random() < chance else walker
            if index < warm_up:
                step = min(1.0, step * np.exp(ADAPTATION * (chance - ACCEPTANCE)))
            else:
                positions.append(walker.position)
        return np.array(positions), step

    def _trajectory(
        self, start: _Walker, root: Array, step: float, rng: np.random.Generator
    ) -> tuple[_Walker, float]:
        """Where it ends, and the chance of accepting that."""
        step *= rng.uniform(0.6, 1.4)
        momentum = rng.standard_normal(len(root))
        energy = 0.5 * momentum @ momentum - start.log_density
        position, force = start.position, start.gradient @ root
        for _ in range(self.leaps):
            momentum = momentum + 0.5 * step * force
            position = position + step * (root @ momentum)
            log_density, gradient = self.target(position)
            force = gradient @ root
            momentum = momentum + 0.5 * step * force
            error = 0.5 * momentum @ momentum - log_density - energy
            if not error < DIVERGED:
                return start, 0.0
        return _Walker(position, log_density, gradient), np.exp(min(0.0, -error))


def _whitener(mass: Array) -> Array:
    """A matrix R with R Rᵀ = mass⁻¹."""
    mass = mass + 1e-12 * np.diag(mass.diagonal())  # rounding can leave it just short of definite
    return lapack.dtrtri(cholesky(mass, check_finite=False))[0]
