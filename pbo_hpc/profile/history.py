"""What the optimizer has been told: finished runs and runs in flight."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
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


@dataclass
class History:
    space: Space
    objective: str
    sign: float  # -1 when maximizing
    done: list[Point] = field(default_factory=list)
    outputs: list[dict[str, float]] = field(default_factory=list)
    failed: list[Point] = field(default_factory=list)
    outcomes: list[bool] = field(default_factory=list)  # of all finished runs, in order
    pending: list[Point] = field(default_factory=list)
    _encoded: tuple[Array, Array] | None = None

    def add(self, point: Mapping[str, Any], result: Any) -> None:
        parsed, outputs = self.space.parse(point), self._read(result)
        if len(self.done) + len(self.failed) >= MAX_RUNS:
            raise InputError(f"runs: the limit is {MAX_RUNS:,}; leave some out")
        self.forget(parsed)
        self._encoded = None
        self.outcomes.append(outputs is not None)
        if outputs is None:
            self.failed.append(parsed)
        else:
            self.done.append(parsed)
            self.outputs.append(outputs)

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
            self._encoded = self.space.encode(self.done), self.space.encode(self.failed)
        return self._encoded

    def known(self) -> Array:
        """Every setting that has been run or is running."""
        return np.vstack([*self.finished(), self.space.encode(self.pending)])

    def observations(self) -> Observations:
        x, failed = self.finished()
        values = {name: np.array([run[name] for run in self.outputs]) for name in self._needed()}
        lines = self.space.output_requirements
        margins = np.empty((len(lines), len(x)))
        for row, line in zip(margins, lines, strict=True):
            row[:] = line.margin(self.space.columns(x) | values)
            # Where a condition is undefined it does not hold.
            defined = np.abs(row) < LARGEST
            row[~defined] = -np.abs(row[defined]).max(initial=0.0) or -1.0
        outputs = np.vstack([self.sign * values[self.objective], margins])
        return Observations(x, outputs, failed)

    def _needed(self) -> list[str]:
        required = (name for line in self.space.output_requirements for name in line.outputs)
        return list(dict.fromkeys([self.objective, *required]))

    def _read(self, result: Any) -> dict[str, float] | None:
        """The outputs that matter, or None for a failed run."""
        if not isinstance(result, Mapping):
            if not abs(number := _number(self.objective, result)) < LARGEST:
                return None
            result = {self.objective: number}
        for name in self._needed():
            if name not in result:
                raise InputError(
                    f"the result has no output '{name}'; tell() needs a dict with "
                    f"{', '.join(self._needed())}, or else {suggest(name, map(str, result))}"
                )
        outputs = {name: _number(name, result[name]) for name in self._needed()}
        return outputs if all(abs(value) < LARGEST for value in outputs.values()) else None


def _number(name: str, value: Any) -> float:
    try:
        return math.nan if value is None else float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{name}: {value!r} is not a number; tell() takes a number, a dict of outputs, "
            "or None for a failed run"
        ) from None
