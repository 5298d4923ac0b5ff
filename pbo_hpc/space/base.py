"""What every kind of input does: it maps its values to its own columns of the unit cube, and back.

A discrete input gives each of its values an equal cell of [0, 1] and sits at the cell's centre,
so a uniform sample favours none of them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError

Value = float | int | str | bool


@dataclass(frozen=True)
class Input(ABC):
    """One setting of the simulator. A `block` is its part of the cube: (points, width).

    `was` is the value that it had in runs made before it became an input.
    """

    name: str
    unit: str
    was: Value | None = field(default=None, kw_only=True)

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

    def relaxed(self, block: np.ndarray) -> np.ndarray:
        """The block's values without rounding, so that numbers change smoothly with it."""
        return self.column(block)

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


def cell(place: np.ndarray, cells: int) -> np.ndarray:
    """Which of so many equal cells of [0, 1] each place is in."""
    return np.clip(np.floor(place * cells), 0, cells - 1).astype(int)
