"""New runs: spread over the space, or from the posterior with runs in flight allowed for."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from pbo_hpc.model.ensemble import Ensemble, Region
from pbo_hpc.model.history import History
from pbo_hpc.profile.levels import best_level
from pbo_hpc.profile.method_parts import Acquire, Situation
from pbo_hpc.profile.search.polish import SAFETY
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import SAME, is_new, squared_distances

SLICES = 20
POOL = 1024
INSET_SHARE = 0.3
FAILURES = 48  # the newest ones count as in flight: running there again would teach nothing
INFORMS = 0.3  # how far along the control a run in flight is taken to inform


def spread_out(region: Region, known: Array, rng: np.random.Generator) -> Iterator[Array]:
    """New settings, each as far as can be from all before it, until there are none."""
    while True:
        pool = region.space.design(min(POOL + len(known), _settings(region.space)), rng)
        room = squared_distances(pool, known).min(axis=1, initial=np.inf)
        if room.max() <= SAME:
            return
        preference = np.where(region.admits(pool), 1.0, 1e-6 * region.chance(pool))
        while room.max() > SAME:
            point = pool[np.where(room > SAME, room * preference, -1).argmax()]
            room = np.minimum(room, squared_distances(pool, point[None])[:, 0])
            known = np.vstack([known, point])
            yield point


def shifted_grid(space: Space, rng: np.random.Generator) -> Array:
    """Control values to choose among: both ends, and between them other ones at every step."""
    if space.control.count <= 2 * SLICES:
        return space.grid(2 * SLICES)
    inner = (np.arange(SLICES - 2) + rng.random()) / (SLICES - 2)
    return np.unique(space.control.spread(np.concatenate([[0.0, 1.0], inner])))


def choose(
    ensemble: Ensemble,
    candidates: Array,
    acquire: Acquire,
    history: History,
    costs: Callable[[Array], Array],
    rng: np.random.Generator,
) -> Iterator[tuple[Array, int]]:
    """Candidates to run and their levels, each given the runs in flight and those before it.

    `costs` gives what a run at a setting would cost at each level.
    """
    shape, targets = candidates.shape[:2], ensemble.targets
    best = targets.observed[0, targets.feasible].min(initial=targets.observed[0].max())
    flat = candidates.reshape(-1, candidates.shape[2])
    # The draws' columns: for each level the candidates, then the runs that are to be allowed for.
    pending, levels = ensemble.space.encode(history.pending), history.levels(history.pending)
    by_level = [np.vstack([flat, pending[levels == level]]) for level in range(len(costs(flat[0])))]
    by_level[0] = np.vstack([by_level[0], *ensemble.region.viability.failed[-FAILURES:]])
    draws = np.concatenate(
        [ensemble.draw(points, level) for level, points in enumerate(by_level)], axis=2
    )
    control = np.vstack(by_level)[:, Space.CONTROL]
    firsts = np.cumsum([0, *map(len, by_level)])
    waiting = [index for first, end in pairwise(firsts) for index in range(first + len(flat), end)]
    anticipate(draws, control, waiting)
    admitted = ensemble.region.admits(flat)
    varies = (np.ptp(draws[:, :, : len(flat)], axis=1) > 0).any(axis=0)
    unused = admitted & is_new(flat, history.known(0)) & varies
    while unused.any():
        objective, *margins = draws[:, :, : len(flat)].reshape(len(draws), -1, *shape)
        situation = Situation(
            candidates[:, 0, Space.CONTROL],
            np.where(admitted.reshape(shape), objective, np.inf),
            unused.reshape(shape),
            best,
            np.reshape(margins, (-1, *objective.shape)),
            targets.zero,
        )
        if not np.isfinite(situation.draws).any():
            return
        index = int(np.ravel_multi_index(acquire(situation, rng), shape))
        level = 0
        if len(by_level) > 1:
            there = draws[:, :, index]
            in_doubt = np.abs(there.mean(axis=1)) < SAFETY * there.std(axis=1)
            in_doubt[0] = True
            outcomes = draws[in_doubt][:, :, firsts[:-1] + index]
            level = best_level(draws[in_doubt, :, : len(flat)], outcomes, costs(flat[index]))
        yield flat[index], level
        unused &= is_new(flat, flat[[index]])
        anticipate(draws, control, [firsts[level] + index])


def off_faces(
    point: Array, inset: float, region: Region, known: Array, rng: np.random.Generator
) -> Array:
    """Now and then, move a point in from the faces that it lies on, if it may go there.

    Runs that all lie on a face can't show that the optimum is just inside it, so a model that
    wrongly puts it on the face would never be corrected.
    """
    margin = rng.uniform(0, inset, len(point)) * (rng.random() < INSET_SHARE)
    margin[Space.CONTROL] = 0.0
    moved = region.space.snap(np.clip(point, margin, 1 - margin)[None])
    return moved[0] if region.admits(moved)[0] and is_new(moved, known)[0] else point


def anticipate(draws: Array, control: Array, columns: Sequence[int]) -> None:
    """Take from the draws the spread that runs at some of their points will remove.

    It is a regression across the draws, as in an ensemble Kalman filter, so it suits any surrogate
    and needs no stand-in output. It works on normal scores, since one very high draw would
    otherwise push others far too low. The taper keeps chance correlations from piling up.
    """
    count = draws.shape[1]
    for output in draws if columns else ():
        order, scores = output.argsort(axis=0), np.empty_like(output)
        ordered = np.take_along_axis(output, order, axis=0)
        np.put_along_axis(scores, order, ndtri((np.arange(count)[:, None] + 0.5) / count), axis=0)
        scores *= ordered[-1] > ordered[0]
        for index in columns:
            taper = np.exp(-0.5 * ((control - control[index]) / INFORMS) ** 2)
            if size := (surprise := scores[:, index]) @ surprise:
                scores -= np.outer(surprise, taper * (surprise @ scores) / size)
        ranks = np.minimum(ndtr(scores) * count, count - 1).astype(int)
        output[:] = np.take_along_axis(ordered, ranks, axis=0)


def _settings(space: Space) -> int:
    return int(min(1e9, math.prod(float(each.count) for each in space.settings)))
