"""The parts that a method is made of, and what each is given.

grid        (slices,)                control values in the unit interval
candidates  (slices, width, dim)     settings to compare in each slice
draws       (count, slices, width)   joint draws there: standardized, lower is better,
                                     infinite where a draw finds the setting infeasible
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pbo_hpc.surrogates.base import Array, Surrogate

if TYPE_CHECKING:
    from pbo_hpc.model.ensemble import Ensemble


@dataclass(frozen=True)
class Summary:
    """The profile in each slice; NaN where nothing is feasible."""

    choice: Array  # index of the recommended candidate
    value: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Situation:
    """What an acquisition rule knows, with the runs in flight already allowed for."""

    grid: Array
    draws: Array
    open: Array  # (slices, width), False where a candidate is not to be run (again)
    best: float  # the lowest feasible output so far
    spent: float  # the share of the runs after the initial design that have been started


Search = Callable[["Ensemble", Array, np.random.Generator], Array]
Summarize = Callable[[Array], Summary]
Acquire = Callable[[Situation, np.random.Generator], tuple[int, int]]


@dataclass(frozen=True)
class Method:
    """A choice of parts."""

    surrogates: Mapping[str, Surrogate]  # under the names "gp" and "dgp"
    automatic: tuple[str, ...]  # those that surrogate = "auto" stands for
    search: Search  # (ensemble, grid, rng) -> candidates
    summarize: Summarize  # draws -> the profile
    acquire: Acquire | None  # -> (slice, candidate); None spends the budget on the initial design
    inset: float = 0.0  # the most that a run is moved in from a face of the cube
    screens: bool = False  # whether runs that can't be believed are set aside
