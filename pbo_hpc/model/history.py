"""What the optimizer has been told: finished runs and runs in flight."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.problem import Problem
from pbo_hpc.space import Point, Space
from pbo_hpc.surrogates.base import Array

MAX_RUNS = 5000
LARGEST = 1e150  # an output beyond this is an overflow, and its square can't be represented


@dataclass(frozen=True)
class Observations:
    """The finished runs as arrays."""

    x: Array  # (successes, dim)
    # (outputs, successes): the objective, negated when maximizing, then the margin of each
    # requirement on outputs, which is 0 or more where it holds
    outputs: Array
    failed: Array  # (failures, dim)


@dataclass(frozen=True)
class Success:
    inputs: Point
    outputs: dict[str, Array]


@dataclass
class History:
    problem: Problem
    done: list[Success] = field(default_factory=list)
    failed: list[Point] = field(default_factory=list)
    outcomes: list[bool] = field(default_factory=list)  # of all finished runs, in order
    pending: list[Point] = field(default_factory=list)
    _encoded: tuple[Array, Array] | None = None

    @property
    def space(self) -> Space:
        return self.problem.space

    def add(self, point: Mapping[str, Any], result: Any) -> None:
        parsed = self.space.parse(point)
        run = self._read(parsed, result)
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
            if gaps.min() < 1e-3:
                del self.pending[gaps.argmin()]

    def finished(self) -> tuple[Array, Array]:
        """The settings of the runs that succeeded, and of those that failed."""
        if self._encoded is None:
            self._encoded = (
                self.space.encode(run.inputs for run in self.done),
                self.space.encode(self.failed),
            )
        return self._encoded

    def known(self) -> Array:
        """Every setting that has been run or is running."""
        return np.vstack([*self.finished(), self.space.encode(self.pending)])

    def observations(self) -> Observations:
        x, failed = self.finished()
        problem = self.problem
        margins = np.empty((len(problem.limits), len(x)))
        for row, line in zip(margins, problem.limits, strict=True):
            row[:] = [line.margin(problem.arrays(run)) for run in self.done]
            # Where a condition is undefined it does not hold.
            defined = np.abs(row) < LARGEST
            row[~defined] = -np.abs(row[defined]).max(initial=0.0) or -1.0
        values = problem.sign * np.array([problem.value(run) for run in self.done])
        return Observations(x, np.vstack([values, margins]), failed)

    def _read(self, point: Point, result: Any) -> Success | None:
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
        run = Success(point, {name: _numbers(name, result[name]) for name in needed})
        finite = all((np.abs(entries) < LARGEST).all() for entries in run.outputs.values())
        return run if finite and abs(problem.value(run)) < LARGEST else None


def _numbers(name: str, value: Any) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        if len(entries := np.array(value, dtype=float).ravel()):
            return entries
    raise InputError(
        f"{name}: {value!r} is not a number; tell() takes a number, a dict of outputs, "
        "or None for a failed run"
    )
