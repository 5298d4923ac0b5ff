"""The posterior as a list of blocks. Each is a small task that any process can work out alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from pbo_hpc.formulas.arithmetic import Values
from pbo_hpc.model.failures import Viability
from pbo_hpc.model.fitting import Map, Seed, State
from pbo_hpc.model.targets import Targets
from pbo_hpc.model.threads import one_thread
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array, Paths, Posterior

CACHED = 200_000  # draws of parts worked on at a time, so that they stay in the processor's cache
THINNING = 4
LIGHT_RUNS, LIGHT_PARTS, BUNDLES = 300, 8, 4
FEW_POINTS = {False: 500, True: 4000}  # by whether the blocks are light


@dataclass(frozen=True)
class Effort:
    """How much work goes into a posterior."""

    advances: int  # of the chains, beyond those of the fit
    blocks: int
    draws: int  # in each block
    followed: int  # of those, how many have their own minimizer searched for
    rounds: int  # of that search

    @property
    def thorough(self) -> bool:
        """Whether it is for a profile to report, and not for a decision."""
        return self.advances > 0


QUICK = Effort(advances=0, blocks=8, draws=32, followed=5, rounds=7)
THOROUGH = Effort(advances=6, blocks=24, draws=16, followed=8, rounds=9)


@dataclass(frozen=True)
class Block:
    """Joint draws from one chain state of each group. Each call gives the same draws.

    `which` picks some of them, as for `Paths`.
    """

    states: tuple[State, ...]
    targets: Targets
    count: int
    seed: Seed
    known: Sequence[Mapping[str, Array]] | None = None  # `coefficients`, if they are at hand

    def draw(self, points: Array, which: Array | None = None, level: int = 0) -> Array:
        """The objective and the margins, (1 + limits, count, points)."""
        count = self.count if which is None else len(which)
        batches = [self.targets.evaluate(each, count) for each in self.values(points, which, level)]
        return np.concatenate(batches, axis=2)

    def branches(self, points: Array, which: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Those of `Targets.branches`, for one batch of points after another."""
        count = self.count if which is None else len(which)
        return (self.targets.branches(each, count) for each in self.values(points, which))

    def values(
        self, points: Array, which: Array | None = None, level: int = 0
    ) -> Iterator[list[Values]]:
        """What each expression is to be evaluated with, for one batch of points after another."""
        parts = max((state.group.parts for state in self.states), default=1)
        count = self.count if which is None else len(which)
        batch = max(32, CACHED // (parts * count)) if parts > 1 else len(points)
        problem = self.targets.problem
        used = any(
            each.inputs for each in (problem.goal, *problem.limits, *problem.formulas.values())
        )
        for start in range(0, len(points), batch):
            rows = slice(start, start + batch)
            picked = which if which is None or which.shape[1] == 1 else which[:, rows]
            draws: dict[str, Array] = {}
            for state, paths in zip(self.states, self._paths, strict=True):
                draws |= state.group.restore(paths(points[rows], picked, level))
            inputs = problem.space.arrays(points[rows]) if used else {}
            yield list(self.targets.values(inputs, draws))

    @property
    def parts(self) -> int:
        return sum(state.group.parts for state in self.states)

    @cached_property
    def needed(self) -> Array:
        """Each draw's own boundary of failures: it finds that settings work from this chance on."""
        return np.random.default_rng([*self.seed, 1]).random(self.count)

    @cached_property
    def coefficients(self) -> Sequence[Mapping[str, Array]]:
        """Those of each state's draws. They cost a factorization each."""
        if self.known is not None:
            return self.known
        rng = np.random.default_rng(self.seed)
        return [each.coefficients(self.count, rng) for each in self._posteriors()]

    def _posteriors(self) -> Iterator[Posterior]:
        """Not kept, as each comes to hold its factor."""
        return (state.posterior() for state in self.states)

    @cached_property
    def _paths(self) -> list[Paths]:
        pairs = zip(self._posteriors(), self.coefficients, strict=True)
        return [posterior.paths_of(coefficients) for posterior, coefficients in pairs]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker makes the paths anew."""
        return Block, (self.states, self.targets, self.count, self.seed, self.known)


@dataclass(frozen=True)
class Region:
    """Where runs may go: the space's real, allowed settings at which the solver should work."""

    space: Space
    viability: Viability
    runnable: float  # the chance of working that a run needs

    def chance(self, points: Array) -> Array:
        return self.space.allowed(points) * self.viability.chance(points)

    def shortfall(self, points: Array, needed: Array | float) -> Array:
        """How far the chance is below what is needed; infinite where a setting is ruled out."""
        chance = self.chance(points)
        return np.where(chance > 0, np.maximum(needed - chance, 0), np.inf)

    def admits(self, points: Array) -> Array:
        return self.chance(points) > self.runnable


@dataclass(frozen=True)
class Ensemble:
    region: Region
    x: Array  # the runs that the model has
    targets: Targets
    hints: Array  # (any, dim): minimizers from the step before
    blocks: tuple[Block, ...]
    effort: Effort
    map: Map

    @property
    def space(self) -> Space:
        return self.region.space

    @property
    def _is_light(self) -> bool:
        """Whether sending a block to a worker costs about as much as the work on it."""
        return len(self.x) <= LIGHT_RUNS and self.blocks[0].parts <= LIGHT_PARTS

    def share_out(self, function: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
        """`map`, for one task a block. Light tasks travel in bundles."""
        count = min(len(tasks), BUNDLES) if self._is_light else len(tasks)
        edges = np.arange(count + 1) * len(tasks) // count
        bundles = [(function, tasks[start:end]) for start, end in pairwise(edges)]
        return [result for results in self.map(_work_through, bundles) for result in results]

    def thinned(self) -> "Ensemble":
        """With a share of the blocks, for rougher work."""
        return replace(self, blocks=self.blocks[::THINNING])

    def prepared(self) -> "Ensemble":
        """With each block's coefficients worked out once, for all the processes that need them."""
        spread = map if self._is_light else self.map
        pairs = zip(self.blocks, spread(_coefficients, list(self.blocks)), strict=True)
        return replace(self, blocks=tuple(replace(block, known=known) for block, known in pairs))

    def draw(self, points: Array, level: int = 0) -> Array:
        """The objective and the margins, (1 + limits, count, ...), at points (..., dim)."""
        flat = points.reshape(-1, points.shape[-1])
        # A few points cost less than sending the blocks to workers.
        spread = self.share_out if len(flat) > FEW_POINTS[self._is_light] else map
        draws = np.concatenate(
            list(spread(_draw, [(each, flat, level) for each in self.blocks])), axis=1
        )
        return draws.reshape(*draws.shape[:2], *points.shape[:-1])


def feasible_values(draws: Array, admitted: Array) -> Array:
    """The objective's draws, infinite where the setting is ruled out or a margin is negative."""
    if len(draws) == 1 and admitted.all():
        return draws[0]
    return np.where(admitted & (draws[1:] >= 0).all(axis=0), draws[0], np.inf)


def _work_through(bundle: tuple[Callable[[Any], Any], list[Any]]) -> list[Any]:
    return list(map(*bundle))


def _coefficients(block: Block) -> Sequence[Mapping[str, Array]]:
    with one_thread():
        return block.coefficients


def _draw(task: tuple[Block, Array, int]) -> Array:
    block, points, level = task
    with one_thread():
        return block.draw(points, level=level)
