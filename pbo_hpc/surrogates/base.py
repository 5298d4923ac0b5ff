"""What the optimizer asks of a surrogate.

Shapes, here and in the rest of the package:

    x       (runs, dim)       settings of the runs, in the unit cube; column 0 is the control
    y       (runs,)           their outputs, standardized, lower is better
    chain   (states, width)   the newest states of a Markov chain, oldest first
    points  (points, dim)     where to draw
    draws   (count, points)
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Paths = Callable[[Array], Array]


class Posterior(Protocol):
    """One state of a chain, conditioned on the runs."""

    def paths(self, count: int, rng: np.random.Generator) -> Paths:
        """A function from points to `count` joint draws of the noise-free output there."""

    def leave_one_out(self, count: int, rng: np.random.Generator) -> Array:
        """Draws (count, runs) of each run's output, given the other runs."""


class Surrogate(Protocol):
    """A model and its sampler. It holds no data, and is sent to workers by pickling."""

    def advance(self, x: Array, y: Array, chain: Array | None, rng: np.random.Generator) -> Array:
        """New states, carrying on from `chain`; from cold if that is None or does not fit."""

    def condition(self, x: Array, y: Array, state: Array) -> Posterior:
        """The posterior at one row of a chain."""
