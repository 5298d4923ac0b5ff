"""A global search for each draw's minimizer in each slice.

A block's draws are functions that cost little more together than alone, so every setting tried for
one is scored on all. The search needs no gradient, and so treats integers, categories,
requirements and failure regions alike. Row 0 follows the mean of the draws.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.ensemble import Block, Effort, Ensemble, Region
from pbo_hpc.model.failures import SAFE
from pbo_hpc.model.threads import one_thread
from pbo_hpc.profile.search.polish import SAFETY, polish_draws
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.polynomials import FEW_COLUMNS

SCATTERED, NEAR_RUNS, HINTS = 20, 16, 12  # starting points of each kind, in each slice
WIDEST, NARROWEST = 0.25, 0.02  # typical steps of the first round and of the last
NEIGHBOURS = np.array([-3, -1, -1, 1, 1, 3])  # slices to borrow from, counted from this one
STEPS = 4  # of the polish for a decision, where a random search is slow
# For a decision, the draws are shrunk towards their mean, down to this share. That gives candidates
# at every distance from the best setting, where whole draws would all explore.
SHRUNK = 0.2
FEW_DRAWS = 8  # with more parts than this, the mean is that of so many draws
INFEASIBLE = 1e9  # above any standardized output

# From settings (slices, tries, dim) to scores (rows, slices, tries).
Score = Callable[[Array], Array]


@dataclass(frozen=True)
class _Task:
    block: Block
    region: Region
    starts: Array
    effort: Effort
    seed: int


def search_slices(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Array:
    """Candidates (slices, width, dim): the minimizers of the followed draws and of the means."""
    effort, region = ensemble.effort, ensemble.region
    tasks = [
        _Task(block, region, _starts(ensemble, grid, rng), effort, int(rng.integers(2**63)))
        for block in ensemble.blocks
    ]
    return np.concatenate(ensemble.share_out(_search, tasks), axis=1)


def _starts(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Array:
    """Scattered points, some on the faces; good runs near the slice; the last step's minimizers."""
    space, x, hints, targets = ensemble.space, ensemble.x, ensemble.hints, ensemble.targets
    count = SCATTERED * (4 if ensemble.effort.thorough else 1)
    scattered = rng.uniform(-0.1, 1.1, (len(grid), count, space.dim))
    if space.requirements:
        scattered[:, count // 4 :] = space.inside(grid, count - count // 4, rng)
    rank = np.argsort(np.lexsort([targets.observed[0], ~targets.feasible])) / len(x)
    runs = _nearby(x, grid, NEAR_RUNS, 0.2 * rank + 0.3 * rng.random((len(grid), len(x))))
    earlier = _nearby(hints, grid, HINTS, 0.1 * rng.random((len(grid), len(hints))))
    return space.at_control(np.concatenate([scattered, runs, earlier], axis=1), grid[:, None])


def _nearby(points: Array, grid: Array, count: int, handicap: Array) -> Array:
    distance = np.abs(points[:, Space.CONTROL] - grid[:, None]) + handicap
    return points[np.argsort(distance, axis=1)[:, :count]]


def _search(task: _Task) -> Array:
    """Minimizers (slices, rows, dim)."""
    rng, space, effort = np.random.default_rng(task.seed), task.region.space, task.effort
    grid = task.starts[:, :1, space.CONTROL]
    with one_thread():
        score = _scorer(task)
        best, lowest = _winners(score, space.snap(task.starts))
        for step in np.geomspace(WIDEST, NARROWEST, effort.rounds + space.dim // 4):
            tries = space.at_control(_propose(best, step, rng), grid)
            rivals, scores = _winners(score, space.snap(tries))
            better = scores < lowest
            best[better], lowest[better] = rivals[better], scores[better]
        if not effort.thorough and (task.block.targets.creased or space.dim > FEW_COLUMNS):
            needed = np.full(effort.followed, task.region.runnable)
            found = polish_draws(task.block, task.region, best[:, 1:], needed, STEPS).points
            best[:, 1:] = np.where(task.region.admits(found)[..., None], found, best[:, 1:])
    return best


def _scorer(task: _Task) -> Score:
    block, followed = task.block, task.effort.followed
    # Each row's chance of working. A band must reach into what may fail; a run must not.
    own = block.needed[:followed] if task.effort.thorough else [task.region.runnable] * followed
    needed = np.array([SAFE, *own])[:, None]
    shares = np.geomspace(1, 1 if task.effort.thorough else SHRUNK, followed)[:, None]
    which = np.arange(max(followed, FEW_DRAWS))[:, None] if block.parts > FEW_DRAWS else None

    def score(tries: Array) -> Array:
        points = tries.reshape(-1, tries.shape[-1])
        draws = block.draw(points, which)
        # The mean's row is held to cautious margins, as a recommendation will be.
        centre = draws.mean(axis=1, keepdims=True)
        centre[1:] -= SAFETY * draws[1:].std(axis=1, keepdims=True)
        rows = np.concatenate([centre, draws[:, :followed]], axis=1)
        rows[0, 1:] += (1 - shares) * (rows[0, 0] - rows[0, 1:])
        shortfall = np.maximum(-rows[1:], 0).sum(axis=0)
        shortfall += task.region.shortfall(points, needed)
        scores = np.where(shortfall > 0, INFEASIBLE * (1 + shortfall), rows[0])
        return scores.reshape(-1, *tries.shape[:2])

    return score


def _winners(score: Score, tries: Array) -> tuple[Array, Array]:
    """Each row's best try in each slice (slices, rows, dim), and its score (slices, rows)."""
    scores = score(tries)
    return tries[np.arange(len(tries))[:, None], scores.argmin(axis=2).T], scores.min(axis=2).T


def _propose(best: Array, step: float, rng: np.random.Generator) -> Array:
    """Two tries for each row, and a few more for the mean.

    One is a random step in some of the inputs. The other borrows from elsewhere: it moves towards
    or away from a minimizer of a neighbouring slice, which follows valleys and hops between basins.
    """
    parents = np.concatenate([best, best[:, [0, 0]]], axis=1)
    slices, rows, dim = parents.shape
    inputs = np.arange(dim) != Space.CONTROL
    size = step * np.exp(rng.normal(-0.3, 0.8, (slices, rows, 1)))
    chance = rng.random(parents.shape)
    moved = chance <= np.maximum(min(0.5, 3 / dim), chance[:, :, inputs].min(axis=2, keepdims=True))
    stepped = parents + size * moved * rng.standard_normal(parents.shape)

    here, row = np.arange(slices)[:, None], np.arange(rows)
    reach = NEIGHBOURS[rng.integers(len(NEIGHBOURS), size=(slices, rows))]
    ahead, behind = parents[np.clip([here + reach, here - reach], 0, slices - 1), row]
    mates = parents[here, rng.integers(rows, size=(2, slices, rows))]
    options = np.array([ahead, (ahead + behind) / 2, parents + 0.6 * (mates[0] - mates[1])])
    borrowed = options[rng.integers(3, size=(slices, rows)), here, row]
    stale = (borrowed == parents)[:, :, inputs].all(axis=2, keepdims=True)
    return np.concatenate([stepped, np.where(stale, 2 * parents - stepped, borrowed)], axis=1)
