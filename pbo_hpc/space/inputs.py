"""Every kind of input. Those without an order, categories and constants, are defined here."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.space.base import Input, Value, cell
from pbo_hpc.space.numeric import Ordered, Range

__all__ = ["Choice", "Constant", "Input", "Ordered", "Range", "Value", "is_log"]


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
        return np.eye(self.width)[cell(uniform, self.width)]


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
