"""Inputs that are numbers in an order: a range, or a list of values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError
from pbo_hpc.space.base import Input, Value, cell

DIGITS = 12  # kept when decoding, so that a deck says 0.3 and not 0.30000000000000004
FINEST = 1e-3  # of a range: DIGITS places below this is all that a float in the cube holds


@dataclass(frozen=True)
class Range(Input):
    """Any number from `low` to `high`, or those that are a whole number of steps above `low`.

    `step` is 0 for a continuous range. `precise` keeps DIGITS digits of values near 0 too, which an
    equality between small values needs.
    """

    low: float
    high: float
    log: bool = False
    integer: bool = False
    step: float = 0
    precise: bool = field(default=False, compare=False)

    @property
    def count(self) -> float:
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def parse(self, value: Any) -> Value:
        number = self._number(value)
        if self.log and number <= 0:
            raise InputError(f"{self.name}: {value!r} must be above 0, as the scale is logarithmic")
        if self.integer:
            if not number.is_integer():
                raise InputError(f"{self.name}: {value!r} is not a whole number")
            return int(number)
        if self.step and math.isclose(number, tidy := self._on_step(number), rel_tol=1e-14):
            return tidy  # 3 * 0.1 is the step 0.3
        return number

    def contains(self, value: Any) -> bool:
        return self.low <= value <= self.high and (not self.step or self._on_step(value) == value)

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return self.place(np.array([self.parse(value) for value in values], dtype=float))

    def place(self, numbers: np.ndarray) -> np.ndarray:
        """The block for an array of numbers."""
        start, end = self._ends
        return (((np.log(numbers) if self.log else numbers) - start) / (end - start))[:, None]

    def relaxed(self, block: np.ndarray) -> np.ndarray:
        start, end = self._ends
        values = start + block[:, 0] * (end - start)
        return np.exp(values) if self.log else values

    def stretch(self, value: Any) -> float:
        """The derivative of the value by its place in the cube."""
        return float(np.ptp(self._ends)) * (value if self.log else 1.0)

    def column(self, block: np.ndarray) -> np.ndarray:
        block = np.asarray(block, dtype=float)
        place, values, span = block[:, 0], self.relaxed(block), self.high - self.low
        if self.step:
            values = self.low + np.rint((values - self.low) / self.step) * self.step
            values = values if self.integer else np.round(values, self._decimals) + 0.0
        elif self.log:
            values = _tidy(values, np.minimum(values, span))
        else:
            scale = np.clip(np.abs(values), FINEST * span, span) if self.precise else span
            values = _tidy(values, scale)
        values = np.where((place > 0) & (place < 1), np.clip(values, self.low, self.high), values)
        values = np.where(place == 0, self.low, np.where(place == 1, self.high, values))
        return values.astype(np.int64) if self.integer else values

    def snap(self, block: np.ndarray) -> np.ndarray:
        inside = np.clip(block, 0.0, 1.0)
        return self.place(self.column(inside)) if self.step else inside

    @cached_property
    def _ends(self) -> np.ndarray:
        below = min(self.step, self.low) if self.log else self.step  # stay above 0
        ends = np.array([self.low - below / 2, self.high + self.step / 2])
        return np.log(ends) if self.log else ends

    @cached_property
    def _decimals(self) -> int:
        """As many as the user wrote in the low end and the step."""
        texts = (np.format_float_positional(each) for each in (self.low, self.step))
        return max(len(text.partition(".")[2]) for text in texts)

    def _on_step(self, number: float) -> float:
        return self.column(self.snap(self.place(np.array([number], dtype=float))))[0].item()


@dataclass(frozen=True)
class Ordered(Input):
    """One of a few ascending numbers, evenly spaced in the cube whatever their gaps."""

    values: tuple[float, ...]

    @property
    def count(self) -> float:
        return len(self.values)

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]

    def parse(self, value: Any) -> Value:
        number = self._number(value)
        return next((known for known in self.values if known == number), number)

    def contains(self, value: Any) -> bool:
        return value in self.values

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return self.place(np.array([self._number(value) for value in values]))

    def place(self, numbers: np.ndarray) -> np.ndarray:
        """The block for an array of numbers."""
        known = np.array(self.values, dtype=float)
        below = np.clip(np.searchsorted(known, numbers) - 1, 0, len(known) - 2)
        rank = below + (numbers - known[below]) / (known[below + 1] - known[below])
        return self._centre(rank)

    def column(self, block: np.ndarray) -> np.ndarray:
        return np.array(self.values)[self._rank(block)]

    def relaxed(self, block: np.ndarray) -> np.ndarray:
        ranks = np.arange(len(self.values))
        return np.interp(block[:, 0] * len(ranks) - 0.5, ranks, self.values)

    def decode(self, block: np.ndarray) -> list[Value]:
        return [self.values[rank] for rank in self._rank(block)]

    def snap(self, block: np.ndarray) -> np.ndarray:
        return self._centre(self._rank(block))

    def _rank(self, block: np.ndarray) -> np.ndarray:
        return cell(block[:, 0], len(self.values))

    def _centre(self, rank: np.ndarray) -> np.ndarray:
        return ((rank + 0.5) / len(self.values))[:, None]


def _tidy(values: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """Round to DIGITS places below the leading digit of `scale`."""
    factor = 10.0 ** np.clip(DIGITS - np.floor(np.log10(scale)), 0, 300)
    return np.rint(values * factor) / factor + 0.0  # adding zero turns -0.0 into 0.0
