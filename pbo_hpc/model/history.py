"""What the optimizer has been told: finished runs and runs in flight."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.problem.problem import LARGEST, Problem
from pbo_hpc.space import Point, Space
from pbo_hpc.surrogates.base import Array

MAX_RUNS = 5000


@dataclass(frozen=True)
class Success:
    """`trusted` is the user's word that the result is real, however odd it looks."""

    inputs: Point
    outputs: dict[str, Array]
    value: float = np.nan  # of the objective
    trusted: bool = False
    derivatives: dict[str, Array] = field(default_factory=dict)  # by names such as d(loss)/d(bend)


@dataclass
class History:
    problem: Problem
    done: list[Success] = field(default_factory=list)
    failed: list[Point] = field(default_factory=list)
    outcomes: list[bool] = field(default_factory=list)  # of all finished runs, in order
    pending: list[Point] = field(default_factory=list)
    _encoded: tuple[Array, Array] | None = None
    _checked: set[tuple[int, ...]] = field(default_factory=set)  # outputs' lengths that fit

    @property
    def space(self) -> Space:
        return self.problem.space

    def add(self, point: Mapping[str, Any], result: Any, trusted: bool = False) -> None:
        parsed = self.space.parse(point)
        run = self._read(parsed, result, trusted)
        if len(self.done) + len(self.failed) >= MAX_RUNS:
            raise InputError(f"runs: the limit is {MAX_RUNS:,}; leave some out")
        self.forget(parsed)
        self._encoded = None
        self.outcomes.append(run is not None)
        if run is None:
            self.failed.append(parsed)
        else:
            self.done.append(run)

    def forget(self, point: Point) -> None:
        """Drop the pending run at this point, allowing for digits lost on the way back."""
        if point in self.pending:
            self.pending.remove(point)
        elif self.pending:
            gaps = np.abs(self.space.encode(self.pending) - self.space.encode([point])).max(axis=1)
            gaps[self.levels(self.pending) != self.space.level(point)] = np.inf
            if gaps.min() < 1e-3:
                del self.pending[gaps.argmin()]

    def finished(self) -> tuple[Array, Array]:
        """The settings of the runs that succeeded, and of those that failed."""
        if self._encoded is None:
            succeeded = self.space.encode(run.inputs for run in self.done)
            self._encoded = succeeded, self.space.encode(self.failed)
        return self._encoded

    def levels(self, points: Iterable[Point] | None = None) -> Array:
        """The level of fidelity of each point, or else of each run that `known` lists."""
        if points is None:
            points = [*(run.inputs for run in self.done), *self.failed, *self.pending]
        return np.array([self.space.level(point) for point in points], dtype=int)

    def known(self, level: int | None = None) -> Array:
        """Every setting that has been run or is running: at any level, or at this or a finer."""
        known = np.vstack([*self.finished(), self.space.encode(self.pending)])
        return known if level is None else known[self.levels() <= level]

    def at_level(self, level: int) -> tuple[Array, Array]:
        """`finished`, for one level of fidelity."""
        (worked, failed), levels = self.finished(), self.levels() == level
        return worked[levels[: len(worked)]], failed[levels[len(worked) :][: len(failed)]]

    def _read(self, point: Point, result: Any, trusted: bool) -> Success | None:
        """None for a failed run."""
        problem = self.problem
        if not isinstance(result, Mapping):
            if not (np.abs(numbers := _numbers(problem.objective, result)) < LARGEST).all():
                return None
            result = {problem.objective: numbers}
        needed = problem.needed(result)
        for name in needed:
            if name not in result:
                raise InputError(
                    f"the result has no output '{name}'; tell() needs a dict with "
                    f"{', '.join(needed)}, or else {suggest(name, map(str, result))}"
                )
        kept = dict.fromkeys([*needed, *(name for name in problem.goal.outputs if name in result)])
        outputs = {name: _numbers(name, result[name]) for name in kept}
        if not problem.succeeded(run := Success(point, outputs)):
            return None
        if (lengths := tuple(map(len, outputs.values()))) not in self._checked:
            problem.broken(run)  # raises if they don't fit a requirement
            self._checked.add(lengths)
        named = {str(name).removeprefix("d(").rpartition(")/d(")[0] for name in result}
        named &= {*kept, problem.objective, *problem.formulas}
        names = (name for output in sorted(named) for name in problem.derivatives(output))
        given = {name: _numbers(name, result[name]) for name in names if name in result}
        derivatives = {name: each for name, each in given.items() if (np.abs(each) < LARGEST).all()}
        return Success(point, outputs, problem.value(run), trusted, derivatives)


def _numbers(name: str, value: Any) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        if not np.iscomplexobj(value) and len(entries := np.array(value, dtype=float).ravel()):
            return entries
    raise InputError(
        f"{name}: {value!r:.80} is not a number; tell() takes a number, a dict of outputs that "
        "are real numbers or lists of them, or None for a failed run"
    )
