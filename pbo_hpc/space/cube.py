"""The control and the inputs together, as one unit cube."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.space.inputs import Constant, Input, Value

Point = dict[str, Value]


@dataclass(frozen=True)
class Cube:
    """Between the user's values and the cube. `unit` is an array of shape (points, dim)."""

    CONTROL: ClassVar[int] = 0  # the control's column

    control: Input
    inputs: tuple[Input, ...]

    @property
    def settings(self) -> tuple[Input, ...]:
        """The control, then the inputs."""
        return (self.control, *self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(setting.name for setting in self.settings)

    @cached_property
    def dim(self) -> int:
        return sum(setting.width for setting in self.settings)

    @property
    def input_of_column(self) -> tuple[str, ...]:
        return tuple(setting.name for setting in self.settings for _ in range(setting.width))

    @property
    def continuous(self) -> np.ndarray:
        """Which columns are continuous inputs. The control's is not one."""
        names = [each.name for each in self.inputs if each.count == np.inf]
        return np.isin(self.input_of_column, names)

    def at_control(self, unit: np.ndarray, values: np.ndarray | float) -> np.ndarray:
        """A copy of points (..., dim) with the control at `values`, which broadcast to (...)."""
        moved = np.array(unit, dtype=float)
        moved[..., self.CONTROL] = values
        return moved

    def parse(self, point: Mapping[str, Any]) -> Point:
        """A point with canonical values, in order. A constant or `was` fills what it lacks."""
        names = self.names
        for name in point:
            if name not in names:
                raise InputError(f"'{name}' is not an input; {suggest(str(name), names)}")
        return {setting.name: setting.parse(_value(point, setting)) for setting in self.settings}

    def encode(self, points: Iterable[Mapping[str, Any]]) -> np.ndarray:
        """Place points in the cube. A number outside its range lands outside [0, 1]."""
        points = list(points)
        return np.hstack(
            [
                setting.encode([_value(point, setting) for point in points])
                for setting in self.settings
            ]
        )

    def decode(self, unit: np.ndarray) -> list[Point]:
        columns = [setting.decode(block) for setting, block in self.blocks(unit)]
        names = self.names
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def columns(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """The same values as `decode`, as an array for each name."""
        return {setting.name: setting.column(block) for setting, block in self.blocks(unit)}

    def arrays(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """The same again, as formulas take them: (1, points)."""
        return {name: column[None] for name, column in self.columns(unit).items()}

    def rounded(self, unit: np.ndarray) -> np.ndarray:
        """Points of shape (..., dim), with each input at its nearest real value."""
        points = np.clip(np.reshape(unit, (-1, self.dim)), 0.0, 1.0)
        for (setting, block), (_, given) in zip(
            self.blocks(points), self.blocks(unit), strict=True
        ):
            if setting.count < np.inf:
                block[:] = setting.snap(given)
        return points.reshape(np.shape(unit))

    def grid(self, size: int) -> np.ndarray:
        """Up to `size` evenly spread control values in the cube, both ends included."""
        if self.control.count <= size:
            # Enough places to land in the narrowest cell of a logarithmic integer range.
            size *= 20
        return np.unique(self.control.spread(np.linspace(0.0, 1.0, size)))

    def encode_control(self, values: Iterable[Any]) -> np.ndarray:
        return self.control.encode(list(values))[:, 0]

    def decode_control(self, unit: np.ndarray) -> list[Value]:
        return self.control.decode(np.reshape(unit, (-1, 1)))

    def hypercube(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube of real settings.

        `scipy.stats.qmc.LatinHypercube` gives the same, but takes most of a second to import.
        """
        return np.hstack(
            [
                setting.spread((rng.permutation(size) + rng.random(size)) / size)
                for setting in self.settings
                if setting.width
            ]
        )

    def blocks(self, unit: np.ndarray) -> Iterator[tuple[Input, np.ndarray]]:
        """Each setting with its columns."""
        rows = np.reshape(unit, (-1, self.dim))
        start = 0
        for setting in self.settings:
            yield setting, rows[:, start : start + setting.width]
            start += setting.width


def _value(point: Mapping[str, Any], setting: Input) -> Any:
    if setting.name in point:
        return point[setting.name]
    if isinstance(setting, Constant):
        return setting.value
    if setting.was is not None:
        return setting.was
    raise InputError(f"the point has no value for '{setting.name}'")
