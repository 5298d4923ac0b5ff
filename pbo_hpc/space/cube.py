"""The control and the inputs together, as one unit cube whose first column is the control."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.formulas import Requirement
from pbo_hpc.space.inputs import Constant, Input, Value
from pbo_hpc.space.specs import read_input

Point = dict[str, Value]

MAX_COLUMNS = 50
POOL = 4096  # points tried at a time when requirements or repeats thin a design
MAX_POOLS = 100


@dataclass(frozen=True)
class Space:
    """What can be set, and what is required of that. `unit` is an array of shape (points, dim)."""

    control: Input
    inputs: tuple[Input, ...]
    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def from_specs(cls, control: Mapping[str, Any], inputs: Mapping[str, Any]) -> "Space":
        """Read and check a space as users write it."""
        if not isinstance(control, Mapping) or len(control) != 1:
            raise InputError(
                "control: give exactly one name and its range, such as length = [2, 9]"
            )
        if not isinstance(inputs, Mapping):
            raise InputError("inputs: give each input's name and its range, such as bend = [0, 1]")
        space = cls(
            read_input("control", *next(iter(control.items()))),
            tuple(read_input("inputs", name, spec) for name, spec in inputs.items()),
        )
        space._check_inputs()
        return space

    def requiring(self, lines: Sequence[Requirement]) -> "Space":
        """The part of it that meets these requirements on inputs. An error if there is none."""
        space = replace(self, requirements=tuple(lines))
        if lines:
            space.design(1, np.random.default_rng(0))
        return space

    @property
    def settings(self) -> tuple[Input, ...]:
        """The control, then the inputs."""
        return (self.control, *self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(setting.name for setting in self.settings)

    @property
    def dim(self) -> int:
        return sum(setting.width for setting in self.settings)

    @property
    def input_of_column(self) -> tuple[str, ...]:
        return tuple(setting.name for setting in self.settings for _ in range(setting.width))

    def parse(self, point: Mapping[str, Any]) -> Point:
        """A point with canonical values, in order, and with any constants that it left out."""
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
        columns = [setting.decode(block) for setting, block in self._blocks(unit)]
        names = self.names
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def columns(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """The same values as `decode`, as an array for each name."""
        return {setting.name: setting.column(block) for setting, block in self._blocks(unit)}

    def arrays(self, unit: np.ndarray) -> dict[str, np.ndarray]:
        """The same again, as formulas take them: (1, points)."""
        return {name: column[None] for name, column in self.columns(unit).items()}

    def snap(self, unit: np.ndarray) -> np.ndarray:
        """Move points of shape (..., dim) to the nearest real settings."""
        if all(setting.count == np.inf for setting in self.settings if setting.width):
            return np.clip(unit, 0.0, 1.0)
        blocks = [setting.snap(block) for setting, block in self._blocks(unit)]
        return np.hstack(blocks).reshape(np.shape(unit))

    def allowed(self, unit: np.ndarray) -> np.ndarray:
        """Which points of shape (..., dim) meet every requirement on inputs."""
        holds = np.ones(np.shape(unit)[:-1], dtype=bool)
        if lines := self.requirements:
            columns = self.arrays(unit)
            for line in lines:
                holds &= (line.margin(columns) >= 0).reshape(holds.shape)
        return holds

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

    def design(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube of real settings.

        Points that break a requirement or repeat another give way to fresh ones. Repeats come
        last, and only when the space has too few settings.
        """
        found = self._usable(self._hypercube(size, rng))
        for _ in range(MAX_POOLS):
            if len(found) >= min(size, math.prod(float(each.count) for each in self.settings)):
                break
            found = self._usable(np.vstack([found, self._hypercube(max(POOL, size), rng)]))
        if size and not len(found):
            lines = " and ".join(repr(line.text) for line in self.requirements)
            raise InputError(
                f"require: none of {POOL * MAX_POOLS:,} settings tried meets {lines}; "
                "loosen it, or narrow the ranges to where it holds"
            )
        return np.resize(found, (size, self.dim))

    def _hypercube(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return np.hstack(
            [
                setting.spread((rng.permutation(size) + rng.random(size)) / size)
                for setting in self.settings
                if setting.width
            ]
        )

    def _usable(self, unit: np.ndarray) -> np.ndarray:
        """The allowed points, each once, in their order."""
        unit = unit[self.allowed(unit)]
        rows = np.ascontiguousarray(unit).view(f"V{unit.itemsize * self.dim}")
        return unit[np.sort(np.unique(rows, return_index=True)[1])]

    def _blocks(self, unit: np.ndarray) -> Iterator[tuple[Input, np.ndarray]]:
        rows = np.reshape(unit, (-1, self.dim))
        start = 0
        for setting in self.settings:
            yield setting, rows[:, start : start + setting.width]
            start += setting.width

    def _check_inputs(self) -> None:
        if self.control.name in self.names[1:]:
            raise InputError(
                f"inputs.{self.control.name}: that is the control; remove or rename it"
            )
        if self.dim == 1:
            raise InputError("inputs: give at least one that varies, such as bend = [0, 1]")
        if self.dim > MAX_COLUMNS:
            raise InputError(
                f"inputs: {self.dim} dimensions, counting the control and each choice of a "
                f"category; the limit is {MAX_COLUMNS}. Make some of them constants"
            )


def _value(point: Mapping[str, Any], setting: Input) -> Any:
    if setting.name in point:
        return point[setting.name]
    if isinstance(setting, Constant):
        return setting.value
    raise InputError(f"the point has no value for '{setting.name}'")
