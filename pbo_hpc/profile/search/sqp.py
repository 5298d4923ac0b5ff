"""Sequential quadratic programming in the unit cube, for many small problems at once.

Each problem is to minimize the greatest of several smooth branches, while no violation is above 0
and each equality's residual stays 0. Steps are held to a trust region, the Hessian comes from
damped BFGS updates, and progress is judged by an exact penalty (Nocedal and Wright 2006, ch. 18).
All the problems' points are evaluated in one call, which is what makes it quick.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from pbo_hpc.profile.search import quadratic
from pbo_hpc.surrogates.base import Array

# From the problems' numbers and points (problems, tries, dim) to their branches, violations and
# residuals, each (any, problems, tries).
Evaluate = Callable[[Array, Array], tuple[Array, Array, Array]]

DIFFERENCE = 2e-4  # the step of finite differences: draws are in single precision in part
INSIDE = 1e-7  # how far within a limit a solution is aimed, so that rounding can't break it
SETTLED = 3e-6  # a step so short ends a problem
ELASTIC = 300.0  # the price of a violation in a step, beside the objective's slope


@dataclass
class _Linearized:
    """Values (problems, rows) and slopes (problems, rows, free) at `point` (problems, dim)."""

    point: Array
    values: Array
    slopes: Array

    def take(self, rows: Array) -> "_Linearized":
        return _Linearized(self.point[rows], self.values[rows], self.slopes[rows])

    def put(self, rows: Array, other: "_Linearized") -> None:
        for each in fields(self):
            getattr(self, each.name)[rows] = getattr(other, each.name)


@dataclass(frozen=True)
class Solution:
    points: Array
    values: Array  # the objective there, plus the penalty for what is left of any violation
    feasible: Array  # to within a small share of the last step's length


def minimize(
    evaluate: Evaluate,
    starts: Array,
    free: Array,
    snap: Callable[[Array], Array],
    iterations: int,
    radius: float = 0.1,
    central: bool = False,
    tolerance: Array | float = 0.0,
) -> Solution:
    """Move the columns marked `free` (dim,) or (problems, dim), from `starts` (problems, dim).

    `central` differences cost twice as much, and are needed to follow a narrow valley to its end.
    A problem ends when its next step promises less than its `tolerance`.
    """
    free = np.broadcast_to(free, starts.shape)
    columns, rows = np.flatnonzero(free.any(axis=0)), np.arange(len(starts))
    best, (branches, limits) = _linearize(evaluate, rows, starts.copy(), columns, central)
    goal, bound = slice(0, branches), slice(branches, branches + limits)
    # Violations are measured as distances, by their slopes at the start.
    units = np.ones(best.values.shape)
    slopes = np.linalg.norm(best.slopes[:, branches:] * free[:, None, columns], axis=2)
    units[:, branches:] = np.maximum(slopes, 1e-6 * np.abs(best.values[:, branches:]) + 1e-300)

    def scaled(at: _Linearized, rows: Array) -> _Linearized:
        values = at.values / units[rows]
        values[:, bound] += INSIDE * (np.abs(values[:, bound]) > 0)
        return _Linearized(at.point, values, at.slopes / units[rows][..., None])

    def merit(at: _Linearized, price: Array) -> Array:
        return at.values[:, goal].max(axis=1) + price * at.values[:, bound].max(axis=1, initial=0.0)

    best = scaled(best, rows)
    here, radii, prices = best.take(rows), np.full(len(rows), radius), np.full(len(rows), 1e-12)
    hessians = np.zeros((len(rows), len(columns), len(columns)))
    strayed, tolerances = np.zeros(len(rows), dtype=bool), np.broadcast_to(tolerance, len(rows))
    for _ in range(iterations if len(columns) else 0):
        at = here.take(rows)
        room = np.where(free[rows], radii[rows, None], 0.0)[:, columns]
        step, multipliers = _pruned_step(
            at, hessians[rows], room, radii[rows], columns, goal, bound
        )
        prices[rows] = np.maximum(2 * multipliers[:, bound].sum(axis=1), 0.5 * prices[rows])
        length = np.abs(step).max(axis=1)
        # A short step that only ends a violation is still taken.
        foreseen = at.values + np.einsum("prc,pc->pr", at.slopes, step)
        change = np.abs(at.values[:, goal].max(axis=1) - foreseen[:, goal].max(axis=1))
        going = (length > SETTLED) & (change >= tolerances[rows])
        going |= at.values[:, bound].max(axis=1, initial=0.0) > INSIDE / 2
        going &= length > 1e-10
        rows, at, step, length = rows[going], at.take(going), step[going], length[going]
        if not len(rows):
            break
        moved = at.point.copy()
        moved[:, columns] += step
        trial = scaled(_linearize(evaluate, rows, snap(moved), columns, central)[0], rows)
        turn = np.einsum("pr,prc->pc", multipliers[going], trial.slopes - at.slopes)
        hessians[rows] = _update(hessians[rows], (trial.point - at.point)[:, columns], turn)

        # A step along a curved limit can look worse until the next one corrects it. So one step
        # that fails is followed up, and only after a second does the search go back.
        better = merit(trial, prices[rows]) < merit(best.take(rows), prices[rows])
        back = ~better & (strayed[rows] | (limits + branches == 1))
        best.put(rows[better], trial.take(better))
        here.put(rows, trial)
        here.put(rows[back], best.take(rows[back]))
        strayed[rows] = ~better & ~back
        grown = np.minimum(np.maximum(radii[rows], 2 * length), 0.5)
        radii[rows] = np.where(
            better, grown, np.where(back, 0.3, 0.7) * np.minimum(length, radii[rows])
        )
    worst = best.values[:, bound].max(axis=1, initial=0.0)
    return Solution(best.point, merit(best, prices), worst < 1e-3)


def _linearize(
    evaluate: Evaluate, rows: Array, points: Array, columns: Array, central: bool
) -> tuple[_Linearized, tuple[int, int]]:
    """By differences that stay in the cube. Also the numbers of branches and of violations."""
    size, here = len(columns), points[:, columns]
    inwards = np.where(here > 0.5, -DIFFERENCE, DIFFERENCE)
    ahead, behind = here + inwards, np.clip(here - central * inwards, 0, 1)
    tries = np.repeat(points[:, None], 1 + size * (1 + central), axis=1)
    for side, moved in enumerate([ahead, behind][: 1 + central]):
        tries[:, 1 + side * size + np.arange(size), columns] = moved
    branches, violations, residuals = evaluate(rows, tries)
    values = np.concatenate([branches, violations, residuals]).transpose(1, 0, 2)
    values = np.nan_to_num(values, nan=1e30, posinf=1e30, neginf=-1e30)
    rise = values[:, :, 1 : 1 + size] - (values[:, :, 1 + size :] if central else values[:, :, :1])
    found = _Linearized(points, values[:, :, 0].copy(), rise / (ahead - behind)[:, None])
    return found, (len(branches), len(violations))


def _pruned_step(
    at: _Linearized,
    hessians: Array,
    room: Array,
    radii: Array,
    columns: Array,
    goal: slice,
    bound: slice,
) -> tuple[Array, Array]:
    """`_step` without the rows that no step within the trust region could bring to the top."""
    reach = np.einsum("prc,pc->pr", np.abs(at.slopes), room)
    floors = np.full(at.values.shape, -np.inf)
    floors[:, goal] = (at.values - reach)[:, goal].max(axis=1, keepdims=True)
    floors[:, bound] = (at.values - reach)[:, bound].max(axis=1, keepdims=True, initial=0.0)
    kept = ~(at.values + reach < floors).all(axis=0)
    first, second = int(kept[goal].sum()), int(kept[: bound.stop].sum())
    pruned = _Linearized(at.point, at.values[:, kept], at.slopes[:, kept])
    multipliers = np.zeros(at.values.shape)
    step, multipliers[:, kept] = _step(
        pruned, hessians, room, radii, columns, slice(0, first), slice(first, second)
    )
    return step, multipliers


def _step(
    at: _Linearized,
    hessians: Array,
    room: Array,
    radii: Array,
    columns: Array,
    goal: slice,
    bound: slice,
) -> tuple[Array, Array]:
    """The best step of the linearized problems, and the multiplier of each of their rows.

    The unknowns are the step, the change in the greatest branch and the violation that is left,
    all in units of the trust region.
    """
    count, rows, size = at.slopes.shape
    top = at.values[:, goal].argmax(axis=1)
    slope = np.linalg.norm(at.slopes[np.arange(count), top], axis=1)
    slope = np.maximum(slope, 1e-5 * np.abs(hessians).max(axis=(1, 2)) * radii) + 1e-9
    A, b = np.zeros((count, rows, size + 2)), -at.values / radii[:, None]
    A[:, :, :size] = at.slopes
    A[:, goal] /= slope[:, None, None]
    b[:, goal] = (b[:, goal] - b[:, goal].min(axis=1, keepdims=True)) / slope[:, None]
    A[:, goal, -2], A[:, bound, -1] = -1.0, -1.0
    # A violation that is far beyond this step's reach is brought near, which changes no step.
    b[:, bound] -= np.minimum(b[:, bound].min(axis=1, initial=0.0) + size, 0)[:, None]
    b[:, bound.stop :] = 1e-9  # `snap` keeps the residuals at 0

    box = np.broadcast_to(np.eye(size + 2), (count, size + 2, size + 2))
    point = at.point[:, columns]
    ends = np.minimum([1 - point, point], room) / radii[:, None] + 1e-9
    A = np.concatenate(
        [A, -A[:, bound.stop :], box[:, :size], -box[:, :size], -box[:, -1:]], axis=1
    )
    b = np.concatenate([b, b[:, bound.stop :], *ends, np.zeros((count, 1))], axis=1)
    H = np.zeros_like(box)
    H[:, :size, :size] = hessians * (radii / slope)[:, None, None]
    H += np.diag([*[1e-3] * size, 0.05 / size, 1.0])
    q = np.broadcast_to([*[0.0] * size, 1.0, ELASTIC], (count, size + 2))
    reachable = b <= np.abs(A[:, :, :size]).sum(axis=2) + 2 * size
    v, multipliers = quadratic.solve(H, q, A, b, reachable)

    multipliers = multipliers[:, :rows] / np.maximum(multipliers[:, goal].sum(1), 1e-3)[:, None]
    multipliers[:, goal.stop :] *= slope[:, None]
    multipliers[:, bound.stop :] = 0.0
    return np.clip(v[:, :size] * radii[:, None], -room, room), multipliers


def _update(hessians: Array, step: Array, change: Array) -> Array:
    """Powell's damped BFGS update. The first one also sets the scale."""
    squared = (step * step).sum(axis=1) + 1e-300
    fresh = np.trace(hessians, axis1=1, axis2=2) == 0
    scale = np.abs((step * change).sum(axis=1)) / squared + 1e-12
    hessians = hessians + (fresh * scale)[:, None, None] * np.eye(step.shape[1])
    expected = np.einsum("pij,pj->pi", hessians, step)
    along, seen = (step * expected).sum(axis=1) + 1e-300, (step * change).sum(axis=1)
    share = np.where(seen < 0.2 * along, 0.8 * along / np.maximum(along - seen, 1e-300), 1.0)
    change = expected + share[:, None] * (change - expected)
    seen = (step * change).sum(axis=1) + 1e-300
    updated = (
        hessians
        + change[:, :, None] * change[:, None] / seen[:, None, None]
        - expected[:, :, None] * expected[:, None] / along[:, None, None]
    )
    # Over a step far shorter than that of the differences, the change in slope is mostly noise.
    useful = (squared > (0.1 * DIFFERENCE) ** 2) & np.isfinite(updated.sum(axis=(1, 2)))
    updated += 1e-9 * np.abs(updated).max(axis=(1, 2), keepdims=True) * np.eye(step.shape[1])
    return np.where(useful[:, None, None], updated, hessians * ~fresh[:, None, None])
