"""The default method's answer in each slice: a setting to recommend, its value and the band.

The recommended setting has the lowest posterior mean of those that keep safely within the limits.
The value is the median there, less the improvement on that setting which most draws agree on, if
that setting might itself give it. The band reaches up to the 97.5% quantile at that setting, and
down until it holds 95% of the draws' own minima. So it holds both the profile and what that setting
will really give.
"""

import numpy as np

from pbo_hpc.model.ensemble import Block, Ensemble, Region, feasible_values
from pbo_hpc.model.failures import FAIR, SAFE
from pbo_hpc.model.threads import one_thread
from pbo_hpc.profile.search.evolution import search_slices
from pbo_hpc.profile.search.polish import SAFETY, polish_draws, polish_mean
from pbo_hpc.profile.slices import Slices, finite_quantiles, lower_end, lowest
from pbo_hpc.surrogates.base import Array

LAST_STEPS = 5
OTHER_BASIN = 0.15  # settings that differ by more in some input are polished separately
SURE = 0.9  # where no setting is safe, the safest is recommended only with this chance or more
MISSES = 0.05  # the share of the draws' minima that the band leaves out
# Draws dip below the truth wherever there are no runs, so their median minimum is too low. The
# value counts the improvement that all but this share of them find.
DISSENT = 1 / 3
UNSAFE = 1e6  # above any standardized objective


def answer(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Slices:
    """From a thorough search."""
    effort, dim = ensemble.effort, ensemble.space.dim
    found = search_slices(ensemble, grid, rng).reshape(len(grid), effort.blocks, -1, dim)
    settings = _recommend(ensemble, found[:, :, 0], _iterations(ensemble, 60))
    return _with_own_minima(ensemble, settings, found[:, :, 1:])


def working_answer(ensemble: Ensemble, candidates: Array) -> Slices:
    """From a decision's candidates, for live displays."""
    draws = ensemble.draw(candidates)
    best = candidates[np.arange(len(candidates)), _scores(ensemble, candidates, draws).argmin(1)]
    if ensemble.targets.creased:
        blocks = _for_polishing(ensemble).blocks
        best = _best(ensemble, best, polish_mean(blocks, ensemble.region, best, 5, central=False))
    minima, minimizers = lowest(_feasible(ensemble, candidates, draws), candidates)
    return _summarize(ensemble, best, minima, minimizers)


def between(ensemble: Ensemble, known: Slices, place: float, rng: np.random.Generator) -> Slices:
    """At one control value off the grid, from the slices on either side.

    Each draw's minimum is taken to lie as far below its value at the recommended setting as it does
    in those slices, though not below both of theirs. Beside a gap that is too rough, and the minima
    are searched for.
    """
    sides, shares = known.around(place)
    starts = ensemble.space.at_control(np.vstack([shares @ sides.settings, sides.settings]), place)
    setting = _recommend(
        ensemble, ensemble.space.snap(starts)[None], _iterations(ensemble, 15), 0.03
    )
    minimizers = ensemble.space.at_control(sides.minimizers[:, [shares.argmax()]], place)
    if np.isnan(sides.value).any():
        starts = minimizers.reshape(1, ensemble.effort.blocks, -1, setting.shape[1])
        return _with_own_minima(ensemble, setting, ensemble.space.snap(starts))
    drawn = _followed(ensemble, ensemble.draw(np.vstack([sides.settings, setting]))[0])
    minima = drawn[:, 2:] + np.minimum(sides.minima - drawn[:, :2], 0) @ shares[:, None]
    minima = np.maximum(minima, np.column_stack([sides.minima, drawn[:, 2]]).min(axis=1)[:, None])
    return _summarize(ensemble, setting, minima, minimizers)


def chance(ensemble: Ensemble, settings: Array) -> Array:
    """That of each setting's running and meeting the requirements."""
    return np.isfinite(_feasible(ensemble, settings, ensemble.draw(settings))).mean(axis=0)


def _iterations(ensemble: Ensemble, least: int) -> int:
    """BFGS needs about a step for each input to learn the curvature."""
    return least + int(ensemble.space.continuous.sum())


def _for_polishing(ensemble: Ensemble) -> Ensemble:
    """Where parts make the draws costly, a few blocks find the way."""
    costly = ensemble.targets.creased and ensemble.blocks[0].parts > 1
    return ensemble.thinned() if costly else ensemble


def _recommend(ensemble: Ensemble, starts: Array, iterations: int, radius: float = 0.1) -> Array:
    """All the blocks take the last steps."""
    guide = _for_polishing(ensemble)
    best = _best_basin(guide, starts, iterations, radius)
    if guide is ensemble:
        return best
    polished = polish_mean(ensemble.blocks, ensemble.region, best, LAST_STEPS, 0.01)
    return _best(ensemble, best, polished)


def _best_basin(ensemble: Ensemble, starts: Array, iterations: int, radius: float) -> Array:
    """Polish each slice's best start, then its best from another basin and its neighbours' best."""
    slices, space = np.arange(len(starts)), ensemble.space
    scores = _scores(ensemble, starts, ensemble.draw(starts))
    first = starts[slices, scores.argmin(axis=1)]
    polished = polish_mean(ensemble.blocks, ensemble.region, first, iterations, radius)
    best = _best(ensemble, first, polished)

    apart = np.minimum(*(np.abs(starts - each[:, None]).max(axis=2) for each in (first, best)))
    second = starts[slices, np.where(apart > OTHER_BASIN, scores, np.inf).argmin(axis=1)]
    second = np.where((apart > OTHER_BASIN).any(axis=1)[:, None], second, best)
    for others in ([second], None):
        others = others or [best[np.clip(slices + side, 0, len(best) - 1)] for side in (-1, 1)]
        rivals = space.snap(space.at_control(np.array(others), best[:, space.CONTROL]))
        if (far := np.abs(rivals - best).max(axis=2) > OTHER_BASIN).any():
            rivals[far] = polish_mean(ensemble.blocks, ensemble.region, rivals[far], iterations)
            best = _best(ensemble, best, *rivals)
    return best


def _best(ensemble: Ensemble, *options: Array) -> Array:
    """In each slice, the best of these settings (slices, dim)."""
    candidates = np.stack(options, axis=1)
    scores = _scores(ensemble, candidates, ensemble.draw(candidates))
    return candidates[np.arange(len(candidates)), scores.argmin(axis=1)]


def _scores(ensemble: Ensemble, candidates: Array, draws: Array) -> Array:
    """The mean objective of safe candidates. The others come after those, the safest first.

    A margin's draws are those of its worst branch, so one that is polished to SAFETY on each
    branch falls a little short of that as a whole. Hence the allowance.
    """
    deviations = draws[1:].mean(axis=1) / (draws[1:].std(axis=1) + 1e-12)
    short = np.maximum(0.75 * SAFETY - deviations.min(axis=0, initial=np.inf), 0)
    short += 10 * np.minimum(ensemble.region.shortfall(candidates, SAFE), 1e15)
    return np.where(short > 0, UNSAFE * (1 + short), draws[0].mean(axis=0))


def _feasible(ensemble: Ensemble, points: Array, draws: Array) -> Array:
    needed = np.concatenate([block.needed for block in ensemble.blocks])
    return feasible_values(draws, np.less.outer(needed, ensemble.region.chance(points)))


def _followed(ensemble: Ensemble, draws: Array) -> Array:
    """Of all the draws (count, slices), those whose minimizers are searched for."""
    effort = ensemble.effort
    return draws[np.arange(len(draws)) % effort.draws < effort.followed]


def _with_own_minima(ensemble: Ensemble, settings: Array, found: Array) -> Slices:
    """`found` (slices, blocks, followed, dim) holds rough minimizers of the followed draws."""
    tasks = [
        (block, ensemble.region, settings, found[:, index], _iterations(ensemble, 4) // 2 + 2)
        for index, block in enumerate(ensemble.blocks)
    ]
    minima, minimizers = map(
        np.concatenate, zip(*ensemble.share_out(_own_minima, tasks), strict=True)
    )
    return _summarize(ensemble, settings, minima, minimizers)


def _own_minima(task: tuple[Block, Region, Array, Array, int]) -> tuple[Array, Array]:
    """Each followed draw's minimum (followed, slices), and where it has it.

    It starts from its own find if that is better than the recommended setting, or has a chance to
    be feasible where that has none.
    """
    block, region, settings, found, iterations = task
    slices, followed, dim = found.shape
    needed = block.needed[:followed]
    starts = np.stack([np.broadcast_to(settings[:, None], found.shape), found])
    which = np.tile(np.arange(followed), 2 * slices)[None]
    with one_thread():
        draws = block.draw(starts.reshape(-1, dim), which).reshape(-1, 2, slices, followed)
        values = feasible_values(draws, region.chance(starts) > needed)
        start = np.where((values[1] < values[0])[..., None], starts[1], starts[0])
        solution = polish_draws(block, region, start, needed, iterations, draws[0, 0].std(axis=1))
    polished = np.where(solution.feasible, solution.values, np.inf)
    polished[~region.space.allowed(start)] = np.inf
    improved = polished < values.min(axis=0)
    minimizers = np.where(improved[..., None], solution.points, start)
    return np.minimum(polished, values.min(axis=0)).T, minimizers.transpose(1, 0, 2)


def _summarize(ensemble: Ensemble, settings: Array, minima: Array, minimizers: Array) -> Slices:
    draws = ensemble.draw(settings)
    feasible = ensemble.region.chance(settings) >= FAIR
    feasible &= (draws[1:] >= 0).all(axis=0).mean(axis=0) >= SURE
    least, expected, upper = np.quantile(draws[0], [MISSES / 2, 0.5, 1 - MISSES / 2], axis=0)
    below = np.maximum(MISSES - (minima > upper).mean(axis=0), MISSES / 2)
    lower = np.fmin(finite_quantiles(minima, below), least)
    there = draws[0] if len(minima) == draws.shape[1] else _followed(ensemble, draws[0])
    value = np.maximum(
        expected - np.quantile(np.maximum(there - minima, 0), DISSENT, axis=0), least
    )
    lower = lower_end(ensemble.targets, lower, expected, upper)
    value, lower, upper = np.where(feasible, [np.maximum(value, lower), lower, upper], np.nan)
    return Slices(settings, value, lower, upper, expected, minima, minimizers)
