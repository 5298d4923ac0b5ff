"""The posterior as a list of blocks. Each is a small task that any process can work out alone."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbo_hpc.model.failures import Viability
from pbo_hpc.model.fitting import Member
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array, Paths

Map = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Effort:
    """How much work goes into a posterior."""

    sweeps: int  # further advances of the chains
    blocks: int
    draws: int  # in each block
    followed: int  # of those, how many have their own minimizer searched for
    rounds: int  # of that search

    @property
    def thorough(self) -> bool:
        """Whether it is for a profile to report, and not for a decision."""
        return self.sweeps > 0


QUICK = Effort(sweeps=0, blocks=8, draws=32, followed=5, rounds=7)
THOROUGH = Effort(sweeps=5, blocks=24, draws=16, followed=12, rounds=16)


@dataclass(frozen=True)
class Block:
    """Joint draws from one chain state: of the objective, then of each requirement's margin."""

    members: tuple[Member, ...]
    count: int
    seed: tuple[int, ...]

    @cached_property
    def paths(self) -> Paths:
        """A function from points to (outputs, count, points). Each call gives the same draws."""
        rng = np.random.default_rng(self.seed)
        paths = [member.posterior().paths(self.count, rng) for member in self.members]
        # Margins stay in standard deviations, but with their zero put back.
        zeros = [0.0, *(each.target.centre / each.target.scale for each in self.members[1:])]
        return lambda points: np.array(
            [path(points) + zero for path, zero in zip(paths, zeros, strict=True)]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker makes `paths` anew, which costs less than sending them."""
        return Block, (self.members, self.count, self.seed)


@dataclass(frozen=True)
class Region:
    """Where runs may go: the space's real, allowed settings at which the solver should work."""

    space: Space
    viability: Viability
    runnable: float  # the clearance that a run needs

    def clearance(self, points: Array) -> Array:
        return np.where(self.space.allowed(points), self.viability.clearance(points), -np.inf)

    def admits(self, points: Array) -> Array:
        return self.clearance(points) > self.runnable


@dataclass(frozen=True)
class Ensemble:
    region: Region
    x: Array  # the successful runs
    y: Array
    hints: Array  # (any, dim): minimizers from the step before
    blocks: tuple[Block, ...]
    effort: Effort
    map: Map

    @property
    def space(self) -> Space:
        return self.region.space

    def draw(self, points: Array) -> Array:
        """Joint draws (outputs, count, points)."""
        tasks = [(block, points) for block in self.blocks]
        return np.concatenate(list(self.map(_draw, tasks)), axis=1)


def feasible_values(draws: Array, admitted: Array) -> Array:
    """The objective's draws, infinite where the setting is ruled out or a margin is negative."""
    if len(draws) == 1 and admitted.all():
        return draws[0]
    return np.where(admitted & (draws[1:] >= 0).all(axis=0), draws[0], np.inf)


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: at these sizes more are slower, and they change the rounding."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _draw(task: tuple[Block, Array]) -> Array:
    block, points = task
    with one_thread():
        return block.paths(points)
