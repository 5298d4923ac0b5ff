"""The two gradient-free Markov chain steps of the published surrogates.

Each takes a log density and the current value with its log density, and returns the next pair.
"""

from collections.abc import Callable

import numpy as np

from pbo_hpc.surrogates.base import Array

MAX_SHRINKS = 100  # by then the bracket is narrower than rounding error


def sliding_metropolis(
    log_density: Callable[[float], float], value: float, current: float, rng: np.random.Generator
) -> tuple[float, float]:
    """A step for a positive number, proposed uniformly between its half and its double."""
    proposal = rng.uniform(value / 2, 2 * value)
    proposed = log_density(proposal)
    # The proposal's density is 2 / (3 value), hence the Hastings term.
    if proposed - current + np.log(value / proposal) > -rng.exponential():
        return proposal, proposed
    return value, current


def elliptical_slice(
    log_likelihood: Callable[[Array], float],
    value: Array,
    current: float,
    prior_draw: Array,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """A step for a vector with a zero-mean Gaussian prior, given a fresh draw from that prior.

    Murray, Adams and MacKay (2010), *Elliptical slice sampling*.
    """
    level = current - rng.exponential()
    angle = rng.uniform(0, 2 * np.pi)
    low, high = angle - 2 * np.pi, angle
    for _ in range(MAX_SHRINKS):
        proposal = value * np.cos(angle) + prior_draw * np.sin(angle)
        if (proposed := log_likelihood(proposal)) > level:
            return proposal, proposed
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = rng.uniform(low, high)
    return value, current
