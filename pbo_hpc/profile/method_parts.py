"""The parts that a method is made of, and what each is given.

grid        (slices,)                control values in the unit interval
candidates  (slices, width, dim)     settings to compare in each slice
draws       (count, slices, width)   joint draws there: standardized, lower is better,
                                     infinite where a draw finds the setting infeasible
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.profile.slices import Slices
from pbo_hpc.surrogates.base import Array, Surrogate


@dataclass(frozen=True)
class Situation:
    """What an acquisition rule knows, with the runs in flight already allowed for."""

    grid: Array
    objective: Array  # draws, infinite only where the inputs are ruled out or the solver fails
    open: Array  # (slices, width), False where a candidate is not to be run (again)
    best: float  # the lowest feasible output so far
    margins: Array = field(default_factory=lambda: np.empty((0, 1, 1, 1)))  # (limits, *draws)
    zero: float = 1e30  # where the objective is 0 in the user's units

    @property
    def draws(self) -> Array:
        return np.where((self.margins >= 0).all(axis=0), self.objective, np.inf)


Rng = np.random.Generator
Acquire = Callable[[Situation, Rng], tuple[int, int]]


@dataclass(frozen=True)
class Method:
    """A choice of parts."""

    surrogates: Mapping[str, Surrogate]  # under the names "gp" and "dgp"
    automatic: tuple[str, ...]  # those that surrogate = "auto" stands for
    search: Callable[[Ensemble, Array, Rng], Array]  # from a grid to a decision's candidates
    acquire: Acquire | None  # -> (slice, candidate); None spends the budget on the initial design
    working_answer: Callable[[Ensemble, Array], Slices]  # from such candidates
    answer: Callable[[Ensemble, Array, Rng], Slices]  # on a grid
    between: Callable[[Ensemble, Slices, float, Rng], Slices]  # at one value off that grid
    smooth: bool = False  # whether a draw is one function, which a gradient search can follow
    inset: float = 0.0  # the most that a run is moved in from a face of the cube
