"""What the model asks of a surrogate.

Shapes, here and in the rest of the package:

    x       (runs, dim)       settings of the runs, in the unit cube; the control comes first
    y       (runs,)           their outputs, standardized; or (parts, runs) for several outputs
                              that share one set of parameters, if the surrogate is `joint`
    chain   (states, width)   the newest states of a Markov chain, oldest first
    points  (points, dim)     where to draw
    draws   (count, points)   or (parts, count, points), following y
"""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Paths(Protocol):
    """Joint draws of the noise-free output."""

    def __call__(self, points: Array, which: Array | None = None, level: int = 0) -> Array:
        """All the draws, or those numbered in `which`.

        That is (count, 1) for the same draws at every point, or (1, points) for one at each.
        `level` is that of fidelity, as in `Sites`.
        """


class Posterior(Protocol):
    """One state of a chain, conditioned on the runs."""

    def coefficients(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """`count` draws as plain arrays, to store or send. This is the costly half of `paths`."""

    def paths_of(self, coefficients: Mapping[str, Array]) -> Paths:
        """Those draws as functions."""

    def paths(self, count: int, rng: np.random.Generator) -> Paths:
        """`count` draws."""
        return self.paths_of(self.coefficients(count, rng))

    def leave_one_out(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of each run's output, given the other runs."""

    def log_forecasts(self, first: int) -> Array:
        """The log density of each run from `first` on, given only the runs before it."""


class Surrogate(Protocol):
    """A model and its sampler. It holds no data, and is sent to workers by pickling."""

    @property
    def joint(self) -> bool:
        """Whether it takes several outputs at once, and `Sites` in place of `x`."""

    @property
    def chains(self) -> int:
        """How many independent chains it is to have."""

    def advance(
        self, x: Any, y: Array, chain: Array | None, rng: np.random.Generator, length: int = 1
    ) -> Array:
        """New states, carrying on from `chain`; from cold if that is None or does not fit.

        `length` multiplies their number and the work. It is 1 for a decision.
        """

    def condition(self, x: Any, y: Array, state: Array) -> Posterior:
        """The posterior at one row of a chain."""
