"""Equalities that are linear in the inputs, such as a mixture's `a + b + c == 1`.

The *unknowns* are the inputs that may be moved to meet them. Coefficients may depend in any way on
the other settings, so `count * pitch == length` is linear in `pitch`.
"""

import ast
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from pbo_hpc.formulas import Requirement
from pbo_hpc.formulas.arithmetic import evaluate
from pbo_hpc.formulas.syntax import conditions, names_in
from pbo_hpc.space.cube import Cube
from pbo_hpc.space.inputs import Constant, Ordered, Range, is_log
from pbo_hpc.space.linear import degree, normalized, project, shortest_step, times

MET = 1e-12  # of the size of an equality's terms; ten times stricter than `require` is
NOISE = 1e-15  # of an input's largest value: what its trip through the cube may change


def difference(node: ast.AST) -> ast.expr | None:
    """Left side minus right, if this is an equality that may be one of numbers."""
    match node:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            if not any(isinstance(getattr(side, "value", 0), str) for side in (left, right)):
                return ast.BinOp(left, ast.Sub(), right)
    return None


def differences(lines: Iterable[Requirement]) -> list[ast.expr]:
    return [each for line in lines for node in conditions(line.tree) if (each := difference(node))]


def equated(lines: Iterable[Requirement]) -> set[str]:
    """The names in the equalities that must always hold."""
    return {name for each in differences(lines) for name in names_in(each)}


class Equalities:
    """Those of the requirements' equalities that are linear. False if there are none."""

    def __init__(self, cube: Cube, lines: Sequence[Requirement]) -> None:
        numeric = [each for each in cube.inputs if isinstance(each, Range | Ordered)]
        names = {each.name for each in numeric if each.count == np.inf}
        columns = cube.columns(np.zeros((1, cube.dim)))
        texts = [name for name, column in columns.items() if column.dtype.kind in "UO"]
        sides = [side for side in differences(lines) if not degree(side, texts)]
        sides = [
            side
            for side in sides
            if degree(side, names) <= 1 and any(degree(side, [each.name]) == 1 for each in numeric)
        ]
        for each in numeric:
            if all(degree(side, names | {each.name}) <= 1 for side in sides):
                names.add(each.name)
        self.cube, self.sides = cube, [side for side in sides if degree(side, names)]
        self.named = {name for side in self.sides for name in names_in(side)}
        self.unknowns = [each for each in numeric if each.name in names & self.named]
        self.columns = np.array([cube.input_of_column.index(u.name) for u in self.unknowns], int)
        self.low = np.array([each.low for each in self.unknowns], dtype=float)
        self.high = np.array([each.high for each in self.unknowns], dtype=float)
        self.log = np.array([is_log(each) for each in self.unknowns], dtype=bool)
        self.discrete = np.array([each.count < np.inf for each in self.unknowns], dtype=bool)

    def __bool__(self) -> bool:
        return bool(self.sides)

    def residuals(self, unit: np.ndarray) -> np.ndarray:
        """(points, equalities), in the user's units."""
        if not self:
            return np.empty((len(unit), 0))
        matrix, target = self._system(unit)
        return times(matrix, self._values(unit)) - target

    def snap(self, unit: np.ndarray) -> np.ndarray:
        """Real settings moved onto the equalities; unchanged if they meet them, or can't.

        Discrete inputs move only where the continuous ones are not enough.
        """
        (matrix, target), start = self._system(unit), self._values(unit)
        unit, left = unit.copy(), ~self._met(matrix, target, start)
        for movable in (~self.discrete, np.ones_like(self.discrete))[: 1 + self.discrete.any()]:
            if movable.any() and len(rows := np.flatnonzero(left)):
                system = matrix[rows], target[rows]
                values = self._solve(*system, start[rows], movable)
                met = self._met(*system, values)
                moved = np.ix_(rows[met], self.columns[movable])
                unit[moved] = np.clip(self._places(values[met]), 0, 1)[:, movable]
                left[rows[met]] = False
        return unit

    @cached_property
    def dependent(self) -> np.ndarray:
        """A mask of unknowns that the other settings determine, one for each independent equality.

        Best is the continuous one that can make up for most; then the one with the finest steps.
        """
        chosen = np.zeros(len(self.unknowns), dtype=bool)
        if self:
            sample = self.cube.hypercube(8, np.random.default_rng(0))
            effect = np.nan_to_num(self._system(sample)[0]) * (self.high - self.low)
            effect /= np.abs(effect).max(axis=2, keepdims=True) + np.finfo(float).tiny
            reach = np.abs(effect).sum(axis=(0, 1))
            step = reach / [each.count - 1 for each in self.unknowns]
            for index in np.lexsort((-reach, step.round(12))):
                chosen[index] = True
                chosen[index] = np.linalg.matrix_rank(effect[..., chosen]).max() == chosen.sum()
        return chosen

    def complete(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points with the dependent inputs worked out, maybe beyond their ranges.

        Also the log of each one's weight in a uniform sample, as a logarithmic input favours its
        small values whether it is dependent or not.
        """
        if not self:
            return unit, np.zeros(len(unit))
        unit, solved = self.cube.rounded(unit), self.dependent
        values = self._values(unit)
        weight = np.broadcast_to((self.high - self.low) ** 2 * solved, values.shape)
        matrix, target = normalized(*self._system(unit), weight)
        for _ in range(2):  # the second step removes the error of the first one's ridge
            gap = target - times(matrix, values)
            values[:, solved] += shortest_step(matrix[..., solved], gap, weight[:, solved])
        with np.errstate(all="ignore"):
            unit[:, self.columns[solved]] = np.nan_to_num(self._places(values)[:, solved], nan=-1)
            return unit, -np.log(values[:, solved & self.log]).sum(axis=1)

    def _solve(
        self, matrix: np.ndarray, target: np.ndarray, values: np.ndarray, movable: np.ndarray
    ) -> np.ndarray:
        """Project, then round the discrete unknowns in turn while the rest make up for it."""
        span, bounds = self.high - self.low, (self.low, self.high)
        weight = np.where(self.log, values, span) * span * movable
        values = project(np.clip(values, *bounds), matrix, target, weight, bounds)
        order = np.argsort(self.dependent, kind="stable")
        for index in order[(movable & self.discrete)[order]]:
            each = self.unknowns[index]
            values[:, index], weight[:, index] = each.column(each.place(values[:, index])), 0.0
            values = project(values, matrix, target, weight, bounds)
        return values

    def _met(self, matrix: np.ndarray, target: np.ndarray, values: np.ndarray) -> np.ndarray:
        largest = np.where(self.log, 0.0, np.maximum(-self.low, self.high))
        room = times(np.abs(matrix), MET * np.abs(values) + NOISE * largest)
        return (np.abs(times(matrix, values) - target) <= room).all(axis=1)

    def _system(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`matrix` (points, equalities, unknowns) and `target`, with matrix @ unknowns = target.

        Each side is worked out with all unknowns at 0, and then with each in turn at a power of 2.
        """
        probe = 2.0 ** np.ceil(np.log2(np.maximum(-self.low, self.high)))
        probes = np.column_stack([np.zeros_like(probe), np.diag(probe)])
        values = {u.name: row[None, None] for u, row in zip(self.unknowns, probes, strict=True)}
        for each, block in self.cube.blocks(unit):
            if each.name in self.named and each.name not in values:
                given = np.array([each.value]) if isinstance(each, Constant) else each.column(block)
                values[each.name] = given[None, :, None]
        with np.errstate(all="ignore"):
            found = [evaluate(side, values) for side in self.sides]
            points = max((each.shape[1] for each in found if each.shape[1] != 1), default=1)
            shaped = [np.broadcast_to(each, (len(each), points, len(probe) + 1)) for each in found]
            table = np.concatenate(shaped, dtype=float).transpose(1, 0, 2)
            table[~np.isfinite(table).all(axis=2)] = 1.0  # undefined: as 0 = -1, it never holds
            matrix, target = (table[..., 1:] - table[..., :1]) / probe, -table[..., 0]
        shape = (len(unit), *matrix.shape[1:])
        return np.broadcast_to(matrix, shape), np.broadcast_to(target, shape[:2])

    def _values(self, unit: np.ndarray) -> np.ndarray:
        pairs = zip(self.unknowns, self.columns, strict=True)
        return np.column_stack([each.relaxed(unit[:, column, None]) for each, column in pairs])

    def _places(self, values: np.ndarray) -> np.ndarray:
        return np.hstack([each.place(values[:, i]) for i, each in enumerate(self.unknowns)])
