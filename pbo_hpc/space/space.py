"""The settings that may be run: the cube, and the requirements on inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError
from pbo_hpc.formulas import Requirement
from pbo_hpc.space.cube import Cube
from pbo_hpc.space.equalities import equated
from pbo_hpc.space.fidelity import Fidelity
from pbo_hpc.space.inputs import Range
from pbo_hpc.space.sampling import Sampler, sampler_for
from pbo_hpc.space.specs import read_input

MAX_COLUMNS = 50
BATCH = 4096  # points drawn at a time when repeats thin a design


@dataclass(frozen=True)
class Space(Cube):
    """What can be set, and what is required of that."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def from_specs(
        cls,
        control: Mapping[str, Any],
        inputs: Mapping[str, Any],
        fidelity: Mapping[str, Any] | None = None,
    ) -> "Space":
        """Read and check a space as users write it."""
        if not isinstance(control, Mapping) or len(control) != 1:
            raise InputError(
                "control: give exactly one name and its range, such as length = [2, 9]"
            )
        if not isinstance(inputs, Mapping):
            raise InputError("inputs: give each input's name and its range, such as bend = [0, 1]")
        levels = [Fidelity.read(fidelity)] if fidelity else []
        for each in levels:
            if each.name in (*control, *inputs):
                raise InputError(f"fidelity.{each.name}: an input has this name too; rename one")
        space = cls(
            read_input("control", *next(iter(control.items()))),
            (*(read_input("inputs", name, spec) for name, spec in inputs.items()), *levels),
        )
        space._check_inputs()
        return space

    @property
    def fidelity(self) -> Fidelity | None:
        return self.inputs[-1] if isinstance(self.inputs[-1], Fidelity) else None

    def level(self, point: Mapping[str, Any]) -> int:
        """How many levels of fidelity below the last a run is; 0 if there are none."""
        return self.fidelity.level(point) if self.fidelity else 0

    def requiring(self, lines: Sequence[Requirement]) -> "Space":
        """The part of it that meets these requirements on inputs. An error if there is none."""
        names = equated(lines)
        inputs = tuple(
            replace(each, precise=each.name in names) if isinstance(each, Range) else each
            for each in self.inputs
        )
        space = Space(self.control, inputs, tuple(lines))
        if lines:
            space._sampler.check()
        return space

    def snap(self, unit: np.ndarray) -> np.ndarray:
        """Move points (..., dim) to the nearest real settings that meet the linear equalities.

        Equalities never move the control. A point that can't meet them is only rounded.
        """
        points = self.rounded(unit).reshape(-1, self.dim)
        if self.requirements and (equalities := self._sampler.region.equalities):
            points[:, self._involved] = equalities.snap(points[:, self._involved])
        return points.reshape(np.shape(unit))

    def equalities(self, unit: np.ndarray) -> np.ndarray:
        """Left side minus right of each equality that `snap` enforces: (equalities, points)."""
        points = np.reshape(unit, (-1, self.dim))
        return self._sampler.region.equalities.residuals(points[:, self._involved]).T

    def allowed(self, unit: np.ndarray) -> np.ndarray:
        """Which points of shape (..., dim) meet every requirement on inputs."""
        holds = np.ones(np.shape(unit)[:-1], dtype=bool)
        if lines := self.requirements:
            columns = self.arrays(unit)
            for line in lines:
                holds &= (line.margin(columns) >= 0).reshape(holds.shape)
        return holds

    def inside(self, grid: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random real settings (slices, count, dim) with the control at each value of `grid`.

        They are allowed, except in a slice that has no allowed setting.
        """
        grid = np.asarray(grid, dtype=float)
        points = self.hypercube(len(grid) * count, rng).reshape(len(grid), count, self.dim)
        if self.requirements and points.size:
            points[..., self._involved] = self._sampler.in_slices(grid, count, rng)
        return self.at_control(points, grid[:, None])

    def design(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Allowed settings, spread evenly along the control and uniformly at each value of it.

        Inputs that no requirement names form a Latin hypercube. Repeats come last, and only when
        the space has too few settings.
        """
        wanted = min(size, math.prod(float(each.count) for each in self.settings))
        found, before = self._usable(self._sample(size, rng)), -1
        while before < len(found) < wanted:
            before = len(found)
            found = self._usable(np.vstack([found, self._sample(max(BATCH, size), rng)]))
        return np.resize(found, (size, self.dim))

    def _sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        points = self.hypercube(size, rng)
        if self.requirements and size:
            points[:, self._involved] = self._sampler.design(size, rng)
        return points

    def _usable(self, unit: np.ndarray) -> np.ndarray:
        """The allowed points, each once, in their order."""
        unit = unit[self.allowed(unit)]
        rows = np.ascontiguousarray(unit).view(f"V{unit.itemsize * self.dim}")
        return unit[np.sort(np.unique(rows, return_index=True)[1])]

    @cached_property
    def _sampler(self) -> Sampler:
        """It works in the smaller cube of the control and the inputs that requirements name."""
        names = {name for line in self.requirements for name in line.inputs}
        cube = Cube(self.control, tuple(each for each in self.inputs if each.name in names))
        return sampler_for(cube, self.requirements)

    @cached_property
    def _involved(self) -> np.ndarray:
        """The columns of that smaller cube."""
        return np.flatnonzero(np.isin(self.input_of_column, self._sampler.region.cube.names))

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
