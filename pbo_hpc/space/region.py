"""The part of a cube that meets the requirements on inputs: how to get in, and how to move in it.

`unit` is (points, dim). Nothing here needs SciPy, as every command checks that the region exists.
"""

from collections.abc import Sequence

import numpy as np

from pbo_hpc.formulas import Requirement
from pbo_hpc.formulas.requirement import margin
from pbo_hpc.formulas.syntax import conditions
from pbo_hpc.space.cube import Cube
from pbo_hpc.space.equalities import Equalities
from pbo_hpc.space.inputs import Choice
from pbo_hpc.space.linear import project

NUDGE = 1e-7  # for finite differences: about the square root of a float's precision
DEPTH = 1e-3  # how far inside a limit Newton's method aims at first, in the cube
# The share of that aim at each step. It shrinks to nothing, for regions that are thinner.
AIMS = np.concatenate([np.ones(6), np.geomspace(0.5, 1e-10, 20)])
MATES = 16  # a walker takes its steps from so many neighbours on either side
JUMPS = 0.2  # the share of steps in all columns that try to jump
UNDEFINED = -1e100  # the margin of a condition such as sqrt(-1) > 0


class Region:
    def __init__(self, cube: Cube, lines: Sequence[Requirement]) -> None:
        self.cube, self.lines = cube, tuple(lines)
        self.equalities = Equalities(cube, lines)
        self.conditions = [(line, node) for line in lines for node in conditions(line.tree)]

    def margins(self, unit: np.ndarray, relaxed: bool = False) -> np.ndarray:
        """(points, conditions); at least 0 where one holds. `relaxed` rounds no discrete input."""
        values = {}
        for each, block in self.cube.blocks(unit):
            smooth = relaxed or (each.count == np.inf and each is not self.cube.control)
            values[each.name] = (each.relaxed(block) if smooth else each.column(block))[None]
        found = np.empty((len(self.conditions), len(unit)))
        with np.errstate(all="ignore"):
            for row, (_, node) in zip(found, self.conditions, strict=True):
                row[:] = margin(node, values)[0]
        return np.fmin(np.fmax(found, UNDEFINED), -UNDEFINED).T

    def holds(self, unit: np.ndarray) -> np.ndarray:
        """Which points meet every requirement, with their values as a run would get them."""
        values, holds = self.cube.arrays(unit), np.ones(len(unit), dtype=bool)
        for line in self.lines:
            holds &= line.margin(values) >= 0
        return holds

    def snap(self, unit: np.ndarray) -> np.ndarray:
        unit = self.cube.rounded(unit)
        return self.equalities.snap(unit) if self.equalities else unit

    def enter(self, unit: np.ndarray, move_control: bool = False) -> np.ndarray:
        """Real settings near these that are in the region, where Gauss-Newton steps find one.

        Discrete inputs move as if continuous, and aim far enough inside to survive rounding.
        """
        settings = [each for each in self.cube.settings for _ in range(each.width)]
        movable = np.array([not isinstance(each, Choice) for each in settings])
        movable[Cube.CONTROL] = move_control
        depth = np.array([0.5 / each.count or DEPTH for each in settings]) * movable
        result = self.snap(unit)
        index = np.flatnonzero(~self.holds(result))
        x = result[index]
        for aim in AIMS:
            if not len(index):
                break
            x, stuck = self._newton_step(x, movable, aim * depth)
            result[index] = self.snap(x)
            going = ~self.holds(result[index]) & ~stuck
            index, x = index[going], x[going]
        return result

    def walk(
        self, unit: np.ndarray, steps: int, rng: np.random.Generator, move_control: bool = False
    ) -> np.ndarray:
        """Metropolis steps that leave a uniform sample of the region uniform.

        A walker outside the region takes any step that leads no further from it. Most steps are the
        difference of two neighbouring rows (ter Braak's differential evolution, 2006), which fits
        them to the region's size and direction. So rows should be in order of the control.
        """
        free = np.ones(self.cube.dim, dtype=bool)
        free[Cube.CONTROL] = move_control
        free[self.equalities.columns[self.equalities.dependent]] = False
        if not (free.any() and len(unit)):
            return unit
        unit, margins = unit.copy(), self.margins(unit)
        scale = np.median(np.abs(margins), axis=0) + NUDGE
        distance, weight = _distance(margins, scale), self.equalities.complete(unit)[1]
        for column in np.resize(rng.permutation(np.flatnonzero(free)), steps):
            tries = unit + _step(unit, free, column, rng)
            usable = _in_cube(tries)
            tries, new_weight = self.equalities.complete(np.clip(tries, 0, 1))
            usable &= _in_cube(tries)
            new_distance = _distance(self.margins(np.clip(tries, 0, 1)), scale)
            likely = new_weight - weight >= -rng.exponential(size=len(unit))
            taken = usable & np.where(likely, new_distance <= distance, new_distance < distance)
            unit[taken], distance[taken] = tries[taken], new_distance[taken]
            weight[taken] = new_weight[taken]
        return self.cube.rounded(unit)

    def _newton_step(
        self, x: np.ndarray, movable: np.ndarray, depth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next points, and which of them can get no nearer to the region."""
        nudges = np.where(x > 0.5, -NUDGE, NUDGE)
        offsets = np.eye(x.shape[1] + 1, x.shape[1], -1) * movable
        around = (x[:, None] + offsets * nudges[:, None]).reshape(-1, x.shape[1])
        rows = np.hstack([self.margins(around, relaxed=True), self.equalities.residuals(around)])
        rows = rows.reshape(len(x), len(offsets), -1).transpose(0, 2, 1)
        value, slope = rows[..., 0], (rows[..., 1:] - rows[..., :1]) / nudges[:, None]
        equal = np.arange(value.shape[1]) >= len(self.conditions)
        # A condition that is only true or false has no slope: where it jumps, ignore it.
        smooth = equal | (np.abs(rows) != 1).any(axis=2)
        aim = np.where(equal, 0.0, np.abs(slope) @ depth)
        slope *= (smooth & (equal | (value <= 1.001 * aim)))[..., None]
        norm = np.linalg.norm(slope, axis=2)
        gap = np.where(norm > 0, aim - value, 0.0)
        target = gap + np.einsum("pru,pu->pr", slope, x)
        moved = project(x, slope, target, np.ones_like(x) * movable, (0.0, 1.0))
        # Stuck: the step is a tiny share of the way that would be left even with no aim.
        way = ((np.abs(gap) - 2 * aim) / np.where(norm > 0, norm, np.inf)).max(axis=1, initial=0)
        return moved, np.abs(moved - x).max(axis=1) <= DEPTH * way


def _step(unit: np.ndarray, free: np.ndarray, column: int, rng: np.random.Generator) -> np.ndarray:
    """A symmetric proposal: in all free columns, or in one."""
    first, second = rng.choice(np.r_[-MATES:0, 1 : MATES + 1], 2, replace=False)
    between = np.roll(unit, first, axis=0) - np.roll(unit, second, axis=0)
    step, kind = np.zeros_like(unit), rng.integers(5)
    if kind <= 1:
        # Edges are about 1 / columns of the region's size away. A whole difference jumps between
        # separate parts of the region.
        share = rng.uniform(0, 3 / free.sum(), (len(unit), 1))
        return between * free * np.where(rng.random(share.shape) < JUMPS, 1.0, share)
    if kind == 2:  # of any size, which parts walkers that are at one place
        step[:, column] = rng.uniform(-1, 1, len(unit)) * rng.random(len(unit)) ** 2
    else:
        step[:, column] = between[:, column]
    return step


def _in_cube(unit: np.ndarray) -> np.ndarray:
    return (np.abs(unit - 0.5) <= 0.5).all(axis=1)


def _distance(margins: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """0 in the region. A broken condition counts even if only just broken, as a < b at a tie."""
    return ((margins < 0) * (DEPTH - margins / scale)).sum(axis=1)
