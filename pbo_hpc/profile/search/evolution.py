"""Continuous search for each draw's minimizer in each slice.

A block's draws are functions that cost little more together than alone, so every setting tried for
one is scored on all. The search needs no gradient, and so treats integers, categories,
requirements and failure regions alike. Row 0 follows the mean of the draws.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.model.ensemble import Block, Effort, Ensemble, Region, one_thread
from pbo_hpc.model.failures import POSSIBLE, SAFE
from pbo_hpc.surrogates.base import Array

SCATTERED, NEAR_RUNS, HINTS = 20, 16, 12  # starting points of each kind, in each slice
WIDEST, NARROWEST = 0.25, 0.02  # typical steps of the first round and of the last
NEIGHBOURS = np.array([-3, -1, -1, 1, 1, 3])  # slices to borrow from, counted from this one
CAUTION = 4.5  # deviations by which the mean's minimizer keeps clear of a requirement
INFEASIBLE = 1e9  # above any standardized output

# From settings (slices, tries, dim) to scores (rows, slices, tries).
Score = Callable[[Array], Array]


@dataclass(frozen=True)
class _Task:
    blocks: tuple[Block, ...]
    region: Region
    starts: Array
    effort: Effort
    seed: int


def search_slices(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Array:
    """Candidates (slices, width, dim): the minimizers of the followed draws and of the means."""
    effort, region = ensemble.effort, ensemble.region
    tasks = [
        _Task((block,), region, _starts(ensemble, grid, rng), effort, int(rng.integers(2**63)))
        for block in ensemble.blocks
    ]
    found = list(ensemble.map(_search, tasks))
    if effort.thorough:
        # Settings are recommended by the mean of all blocks, so polish that one's minimizer too.
        means = np.stack([minimizers[:, 0] for minimizers in found], axis=1)
        polish = replace(effort, followed=0)
        found.append(_search(_Task(ensemble.blocks, region, means, polish, tasks[0].seed)))
    return np.concatenate(found, axis=1)


def _starts(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Array:
    """Scattered points, some on the faces; good runs near the slice; the last step's minimizers."""
    x, hints = ensemble.x, ensemble.hints
    scattered = rng.uniform(
        -0.1, 1.1, (len(grid), SCATTERED * (1 + ensemble.effort.sweeps), x.shape[1])
    )
    rank = np.argsort(np.argsort(ensemble.y)) / len(x)
    runs = _nearby(x, grid, NEAR_RUNS, 0.2 * rank + 0.3 * rng.random((len(grid), len(x))))
    earlier = _nearby(hints, grid, HINTS, 0.1 * rng.random((len(grid), len(hints))))
    starts = np.concatenate([scattered, runs, earlier], axis=1)
    starts[:, :, 0] = grid[:, None]
    return starts


def _nearby(points: Array, grid: Array, count: int, handicap: Array) -> Array:
    distance = np.abs(points[:, 0] - grid[:, None]) + handicap
    return points[np.argsort(distance, axis=1)[:, :count]]


def _search(task: _Task) -> Array:
    """Minimizers (slices, rows, dim)."""
    rng = np.random.default_rng(task.seed)
    snap, grid = task.region.space.snap, task.starts[:, :1, 0]
    with one_thread():
        score = _scorer(task)
        best, lowest = _winners(score, snap(task.starts))
        for step in _steps(task):
            tries = _propose(best, step, rng)
            tries[:, :, 0] = grid
            rivals, scores = _winners(score, snap(tries))
            better = scores < lowest
            best[better], lowest[better] = rivals[better], scores[better]
    return best


def _steps(task: _Task) -> Array:
    """The typical step of each round. More inputs take more rounds."""
    space, rounds = task.region.space, task.effort.rounds
    steps = np.geomspace(WIDEST, NARROWEST, rounds + space.dim // 4)
    if task.effort.thorough and (space.requirements or len(task.blocks[0].members) > 1):
        # On the edge of a requirement the error is first order in the distance, so go finer.
        return np.append(steps, np.geomspace(NARROWEST, NARROWEST / 20, rounds // 2))
    return steps


def _scorer(task: _Task) -> Score:
    paths = [block.paths for block in task.blocks]
    # The clearance that each row needs. A band must reach into what may fail; a run must not.
    needed = np.full(
        (1 + task.effort.followed, 1), POSSIBLE if task.effort.thorough else task.region.runnable
    )
    needed[0] = SAFE

    def score(tries: Array) -> Array:
        points = tries.reshape(-1, tries.shape[-1])
        draws = np.concatenate([path(points) for path in paths], axis=1)
        # The mean's row is held to cautious margins, as a recommendation will be.
        centre = draws.mean(axis=1, keepdims=True)
        centre[1:] -= CAUTION * draws[1:].std(axis=1, keepdims=True)
        rows = np.concatenate([centre, draws[:, : task.effort.followed]], axis=1)
        shortfall = np.maximum(-rows[1:], 0).sum(axis=0)
        shortfall += np.maximum(needed - task.region.clearance(points), 0)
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
    size = step * np.exp(rng.normal(-0.3, 0.8, (slices, rows, 1)))
    chance = rng.random(parents.shape)
    moved = chance <= np.maximum(min(0.5, 3 / dim), chance[:, :, 1:].min(axis=2, keepdims=True))
    stepped = parents + size * moved * rng.standard_normal(parents.shape)

    here, row = np.arange(slices)[:, None], np.arange(rows)
    reach = NEIGHBOURS[rng.integers(len(NEIGHBOURS), size=(slices, rows))]
    ahead, behind = parents[np.clip([here + reach, here - reach], 0, slices - 1), row]
    mates = parents[here, rng.integers(rows, size=(2, slices, rows))]
    options = np.array([ahead, (ahead + behind) / 2, parents + 0.6 * (mates[0] - mates[1])])
    borrowed = options[rng.integers(3, size=(slices, rows)), here, row]
    stale = (borrowed[:, :, 1:] == parents[:, :, 1:]).all(axis=2, keepdims=True)
    return np.concatenate([stepped, np.where(stale, 2 * parents - stepped, borrowed)], axis=1)
