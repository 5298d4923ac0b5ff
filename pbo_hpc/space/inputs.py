"""The kinds of input. Each maps its values to its own columns of the unit cube, and back.

A discrete input gives each of its values an equal cell of [0, 1] and sits at the cell's centre,
so a uniform sample favours none of them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest

Value = float | int | str | bool

DIGITS = 12  # kept when decoding, so that a deck says 0.3 and not 0.30000000000000004


@dataclass(frozen=True)
class Input(ABC):
    """One setting of the simulator. A `block` is its part of the cube: (points, width)."""

    name: str
    unit: str

    @property
    def width(self) -> int:
        """How many columns of the cube it takes."""
        return 1

    @property
    @abstractmethod
    def count(self) -> float:
        """How many values it can take; infinite if continuous."""

    @abstractmethod
    def parse(self, value: Any) -> Value:
        """The canonical form of a value or of its text. A number may lie outside the range."""

    @abstractmethod
    def contains(self, value: Any) -> bool:
        """Whether a parsed value is one that the optimizer could choose."""

    @abstractmethod
    def encode(self, values: Sequence[Any]) -> np.ndarray:
        """The block for these values."""

    @abstractmethod
    def column(self, block: np.ndarray) -> np.ndarray:
        """The block's values, as an array."""

    @abstractmethod
    def snap(self, block: np.ndarray) -> np.ndarray:
        """The nearest block of real settings."""

    def decode(self, block: np.ndarray) -> list[Value]:
        """The block's values, as plain Python ones."""
        return self.column(block).tolist()

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        """The block of real settings that a uniform sample of shape (points,) stands for."""
        return self.snap(uniform[:, None])

    def _number(self, value: Any) -> float:
        if type(value) is float and math.isfinite(value):  # nearly every call, and a hot one
            return value
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, bool | np.bool_) and math.isfinite(number := float(value)):
                return number
        raise InputError(f"{self.name}: {value!r} is not a finite number")


@dataclass(frozen=True)
class Range(Input):
    """Any number, or any whole number, from `low` to `high`."""

    low: float
    high: float
    log: bool = False
    integer: bool = False

    @property
    def count(self) -> float:
        return self.high - self.low + 1 if self.integer else math.inf

    def parse(self, value: Any) -> Value:
        number = self._number(value)
        if self.log and number <= 0:
            raise InputError(f"{self.name}: {value!r} must be above 0, as the scale is logarithmic")
        if self.integer and not number.is_integer():
            raise InputError(f"{self.name}: {value!r} is not a whole number")
        return int(number) if self.integer else number

    def contains(self, value: Any) -> bool:
        return self.low <= value <= self.high

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return self._place(np.array([self.parse(value) for value in values], dtype=float))

    def column(self, block: np.ndarray) -> np.ndarray:
        place = np.asarray(block[:, 0], dtype=float)
        start, end = self._ends
        values = start + place * (end - start)
        if self.log:
            values = np.exp(values)
        if self.integer:
            values = np.rint(values)
        else:
            values = _tidy(values, np.minimum(values if self.log else np.inf, self.high - self.low))
        values = np.where((place > 0) & (place < 1), np.clip(values, self.low, self.high), values)
        values = np.where(place == 0, self.low, np.where(place == 1, self.high, values))
        return values.astype(np.int64) if self.integer else values

    def snap(self, block: np.ndarray) -> np.ndarray:
        inside = np.clip(block, 0.0, 1.0)
        return self._place(self.column(inside)) if self.integer else inside

    @property
    def _ends(self) -> np.ndarray:
        margin = 0.5 if self.integer else 0.0
        ends = np.array([self.low - margin, self.high + margin])
        return np.log(ends) if self.log else ends

    def _place(self, values: np.ndarray) -> np.ndarray:
        start, end = self._ends
        return (((np.log(values) if self.log else values) - start) / (end - start))[:, None]


@dataclass(frozen=True)
class Ordered(Input):
    """One of a few ascending numbers, evenly spaced in the cube whatever their gaps."""

    values: tuple[float, ...]

    @property
    def count(self) -> float:
        return len(self.values)

    def parse(self, value: Any) -> Value:
        number = self._number(value)
        return next((known for known in self.values if known == number), number)

    def contains(self, value: Any) -> bool:
        return value in self.values

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        numbers = np.array([self._number(value) for value in values])
        known = np.array(self.values, dtype=float)
        below = np.clip(np.searchsorted(known, numbers) - 1, 0, len(known) - 2)
        rank = below + (numbers - known[below]) / (known[below + 1] - known[below])
        return self._place(rank)

    def column(self, block: np.ndarray) -> np.ndarray:
        return np.array(self.values)[self._rank(block)]

    def decode(self, block: np.ndarray) -> list[Value]:
        return [self.values[rank] for rank in self._rank(block)]

    def snap(self, block: np.ndarray) -> np.ndarray:
        return self._place(self._rank(block))

    def _rank(self, block: np.ndarray) -> np.ndarray:
        return _cell(block[:, 0], len(self.values))

    def _place(self, rank: np.ndarray) -> np.ndarray:
        return ((rank + 0.5) / len(self.values))[:, None]


@dataclass(frozen=True)
class Choice(Input):
    """One of a few categories, with a column for each."""

    choices: tuple[Value, ...]

    @property
    def width(self) -> int:
        return len(self.choices)

    @property
    def count(self) -> float:
        return len(self.choices)

    def parse(self, value: Any) -> Value:
        if (known := _match(value, self.choices)) is None:
            hint = suggest(str(value), map(str, self.choices))
            raise InputError(f"{self.name}: {value!r} is not one of its choices; {hint}")
        return known

    def contains(self, value: Any) -> bool:
        return value in self.choices

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return np.eye(self.width)[[self.choices.index(self.parse(value)) for value in values]]

    def column(self, block: np.ndarray) -> np.ndarray:
        kinds = {float if type(choice) is int else type(choice) for choice in self.choices}
        return np.array(self.choices, dtype=None if len(kinds) == 1 else object)[block.argmax(1)]

    def decode(self, block: np.ndarray) -> list[Value]:
        return [self.choices[index] for index in block.argmax(1)]

    def snap(self, block: np.ndarray) -> np.ndarray:
        return np.eye(self.width)[block.argmax(1)]

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        return np.eye(self.width)[_cell(uniform, self.width)]


@dataclass(frozen=True)
class Constant(Input):
    """A value that every run gets. It takes no column."""

    value: Value

    @property
    def width(self) -> int:
        return 0

    @property
    def count(self) -> float:
        return 1

    def parse(self, value: Any) -> Value:
        if _match(value, (self.value,)) is None:
            raise InputError(
                f"{self.name}: {value!r} differs from its constant value, {self.value!r}"
            )
        return self.value

    def contains(self, value: Any) -> bool:
        return value == self.value

    def encode(self, values: Sequence[Any]) -> np.ndarray:
        return np.empty((len(values), 0))

    def column(self, block: np.ndarray) -> np.ndarray:
        return np.full(len(block), self.value)

    def snap(self, block: np.ndarray) -> np.ndarray:
        return block[:, :0]


def is_log(setting: Input) -> bool:
    return isinstance(setting, Range) and setting.log


def _cell(place: np.ndarray, cells: int) -> np.ndarray:
    return np.clip(np.floor(place * cells), 0, cells - 1).astype(int)


def _tidy(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Round to DIGITS places below the leading digit of `scale`."""
    factor = 10.0 ** np.clip(DIGITS - np.floor(np.log10(scale)), 0, 300)
    return np.rint(values * factor) / factor + 0.0  # adding zero turns -0.0 into 0.0


def _match(value: Any, known: Sequence[Value]) -> Value | None:
    """The one known value that is equal, or else the same but for case, spaces or notation."""
    if value in known:
        return known[known.index(value)]
    alike = [candidate for candidate in known if _plain(candidate) == _plain(value)]
    return alike[0] if len(alike) == 1 else None


def _plain(value: Any) -> float | str:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    text = str(value).strip().casefold()
    return {"true": 1.0, "false": 0.0}.get(text, text)
