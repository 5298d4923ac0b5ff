"""Uniform samples of a region, however small a part of its cube it is.

One pool of points is made for each region, evenly along the control. A sample is some points of
the pool after a short random walk. So the costly part is done once, and depends on no seed.
"""

import ast
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pbo_hpc.formulas import Requirement
from pbo_hpc.space.cube import Cube
from pbo_hpc.space.feasibility import first_points
from pbo_hpc.space.region import Region

POOL = 1024  # points in the pool: as many as a decision asks for
DRAWS = 20  # plain random tries for each point, which are enough for a large region
MIXING = 60  # steps for each column, after which the tests' closed forms are met
MAX_MIXING = 1500  # a few seconds with the most columns
FRESH = 12  # steps that make a sample differ from the pool
CANDIDATES = 512  # a design that is far smaller than this is picked from so many points
ENTRIES = 8  # points that are led into a slice where the pool's nearest ones are outside
KEPT = 16  # samplers that a process remembers

_samplers: dict[str, "Sampler"] = {}


def sampler_for(cube: Cube, lines: Sequence[Requirement]) -> "Sampler":
    """The same sampler for the same region, as a problem is read again for each decision."""
    key = repr((cube, [(line.text, ast.dump(line.tree)) for line in lines]))
    if len(_samplers) > KEPT:
        _samplers.clear()
    return _samplers.get(key) or _samplers.setdefault(key, Sampler(Region(cube, lines)))


class Sampler:
    def __init__(self, region: Region) -> None:
        self.region = region
        self._first: np.ndarray | None = None

    def check(self) -> np.ndarray:
        """A few points of the region. An error that names the cause if there are none."""
        if self._first is None:
            self._first = first_points(self.region)
        return self._first

    def design(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """`size` points, one from each equal part of the control's feasible values."""
        each = max(CANDIDATES // size, 1)
        places = (np.arange(size * each) + rng.random(size * each)) / (size * each)
        points = self._fresh(self._pool[(places * len(self._pool)).astype(int)], rng)
        if each > 1:
            points = _representative(points.reshape(size, each, -1), rng)
        return rng.permutation(points)

    def in_slices(self, grid: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(slices, count, dim), in the region wherever a slice has a part of it."""
        points, found = self._near(self._pool, grid, count, rng)
        for row, inside in zip(points, found, strict=True):
            if inside.any():
                row[:] = np.resize(row[inside], row.shape)
        some = found.any(axis=1)
        chosen = points[some]
        points[some] = self._fresh(chosen.reshape(-1, points.shape[2]), rng).reshape(chosen.shape)
        return points

    @cached_property
    def _pool(self) -> np.ndarray:
        """Points in order of the control."""
        region, rng = self.region, np.random.default_rng(0)
        pool = self._spread(0.0, 1.0, self.check(), rng)
        if len(pool) < POOL / 2:  # much of the control's range has no setting: look closer
            if not len(pool):
                seeds = np.resize(self.check(), (POOL // 8, region.cube.dim))
                pool = self._walked(seeds, self._mixing, rng, move_control=True)
            low, high = np.quantile(pool[:, Cube.CONTROL], [0, 1])
            edge = (high - low) / len(pool)
            closer = self._spread(max(low - edge, 0.0), min(high + edge, 1.0), pool, rng)
            pool = max(closer, pool, key=len)
        return pool[np.argsort(pool[:, Cube.CONTROL], kind="stable")]

    @property
    def _mixing(self) -> int:
        return min(MIXING * self.region.cube.dim, MAX_MIXING)

    def _spread(
        self, low: float, high: float, known: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A uniform point of each slice that has one, for POOL slices from `low` to `high`."""
        region, cube = self.region, self.region.cube
        grid = cube.control.spread(low + (high - low) * (np.arange(POOL) + 0.5) / POOL)[:, 0]
        points, drawn = np.empty((POOL, cube.dim)), np.zeros(POOL, dtype=bool)
        for _ in range(DRAWS):
            points[~drawn] = cube.at_control(cube.hypercube((~drawn).sum(), rng), grid[~drawn])
            if (drawn := region.holds(points)).all():
                return points
        points = region.enter(points)
        found = region.holds(points)
        if not found.all():  # start again, from points that are known to be inside
            known = np.vstack([known, points[found]])
            again, inside = self._near(known, grid[~found], 1, rng)
            points[~found], found[~found] = again[:, 0], inside[:, 0]
        # Rounding may have kept discrete inputs out of a slice that random steps can reach.
        walking = ~drawn & (found | any(1 < each.count < np.inf for each in cube.inputs))
        points[walking] = self._walked(points[walking], self._mixing, rng)
        return points[region.holds(points)]

    def _near(
        self, known: np.ndarray, grid: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The known points nearest to each slice, moved into it, and which are in the region."""
        region, known = self.region, rng.permutation(known)
        gaps = np.abs(known[:, Cube.CONTROL] - grid[:, None])
        nearest = np.argsort(gaps, axis=1)[:, np.arange(count) % len(known)]
        points = region.cube.at_control(known[nearest], grid[:, None]).reshape(-1, known.shape[1])
        points = region.snap(points)
        found = region.holds(points).reshape(nearest.shape)
        few = found.sum(axis=1, keepdims=True) < min(ENTRIES, count)
        led = (few & ~found & (np.cumsum(~found, axis=1) <= ENTRIES)).ravel()
        if led.any():
            points[led] = region.enter(points[led])
            found.flat[np.flatnonzero(led)] = region.holds(points[led])
        return points.reshape(*nearest.shape, -1), found

    def _fresh(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._walked(points, FRESH, rng)

    def _walked(
        self, points: np.ndarray, steps: int, rng: np.random.Generator, move_control: bool = False
    ) -> np.ndarray:
        """After a walk. A point that rounding then puts outside stays where it was."""
        moved = self.region.walk(points, steps, rng, move_control)
        return np.where(self.region.holds(moved)[:, None], moved, points)


def _representative(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One point of each group (groups, points, dim), so that together they resemble all points.

    Each in turn is the one that lowers the energy distance most: far from those picked, yet not
    far from the rest (Mak and Joseph's support points, 2018).
    """
    points = groups.reshape(-1, groups.shape[2])
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + np.finfo(float).eps)
    squares = (points**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
    to_all, to_picked = distances.mean(axis=1), np.zeros(len(points))
    members = np.arange(len(points)).reshape(groups.shape[:2])
    picked: list[int] = []
    for group in rng.permutation(members):
        gain = to_picked[group] - (len(picked) + 1) * to_all[group]
        picked.append(group[gain.argmax()] if picked else rng.choice(group))
        to_picked += distances[picked[-1]]
    return groups.reshape(points.shape)[picked]
