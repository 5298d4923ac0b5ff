"""The method of Kyger et al. (arXiv:2512.23581), and the three that they compare it with.

All four share the surrogates, the candidates and the estimate, and differ in where they run next:

    paper   the slice with the widest band, then profile expected improvement within it
    pei     profile expected improvement over all slices (Ginsbourger et al. 2014)
    ei      ordinary expected improvement, which seeks only the overall optimum
    lhs     one Latin hypercube of the whole budget
"""

import numpy as np
from scipy.special import ndtr

from pbo_hpc.model.ensemble import Ensemble, feasible_values
from pbo_hpc.model.failures import FAIR
from pbo_hpc.profile.method_parts import Method, Situation
from pbo_hpc.profile.published.tricands import between_runs
from pbo_hpc.profile.slices import LIKELY, Slices, lowest
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.published.models import PublishedDeepGP, PublishedGP


def cross_with_grid(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Array:
    """The same triangulation candidates in every slice."""
    control = ensemble.space.CONTROL
    inputs = between_runs(np.delete(ensemble.x, control, axis=1), rng)
    candidates = np.tile(np.insert(inputs, control, 0.0, axis=1), (len(grid), 1, 1))
    return ensemble.space.snap(ensemble.space.at_control(candidates, grid[:, None]))


def summarize(draws: Array, candidates: Array) -> Slices:
    """The mean and quantiles of each draw's minimum, and the candidate with the lowest mean."""
    chance, mean, _ = _moments(draws)
    likely = chance >= LIKELY
    value, lower, upper = np.where(likely.any(axis=1), _minima(draws), np.nan)
    settings = candidates[np.arange(len(candidates)), np.where(likely, mean, np.inf).argmin(axis=1)]
    return Slices(settings, value, lower, upper, value, *lowest(draws, candidates))


def answer_from(ensemble: Ensemble, candidates: Array) -> Slices:
    admitted = ensemble.region.chance(candidates) >= FAIR
    return summarize(feasible_values(ensemble.draw(candidates), admitted), candidates)


def answer(ensemble: Ensemble, grid: Array, rng: np.random.Generator) -> Slices:
    return answer_from(ensemble, cross_with_grid(ensemble, grid, rng))


def between(ensemble: Ensemble, known: Slices, place: float, rng: np.random.Generator) -> Slices:
    return answer(ensemble, np.array([place]), rng)


def two_stage(situation: Situation, rng: np.random.Generator) -> tuple[int, int]:
    value, lower, upper = _minima(situation.draws)
    widths = np.where(situation.open.any(axis=1), np.nan_to_num(upper - lower), -1)
    index = int(widths.argmax())
    there, target = situation.draws[:, [index]], np.fmax(situation.best, value[[index]])
    return index, _most_promising(there, situation.open[[index]], target)[1]


def profile_improvement(situation: Situation, rng: np.random.Generator) -> tuple[int, int]:
    targets = np.fmax(situation.best, _minima(situation.draws)[0])
    return _most_promising(situation.draws, situation.open, targets)


def improvement(situation: Situation, rng: np.random.Generator) -> tuple[int, int]:
    return _most_promising(situation.draws, situation.open, np.array([situation.best]))


def expected_improvement(mean: Array, deviation: Array, target: Array) -> Array:
    """E max(target - Y, 0) for a normal Y."""
    z = (target - mean) / deviation
    return deviation * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def _most_promising(draws: Array, unused: Array, targets: Array) -> tuple[int, int]:
    """Where the expected improvement on each slice's target is greatest."""
    chance, mean, deviation = _moments(draws)
    gain = chance * expected_improvement(mean, deviation, targets[:, None])
    # Far above the target the gain underflows to zero; the distance in deviations breaks the tie.
    nearness = np.where(chance > 0, (targets[:, None] - mean) / deviation, -np.inf)
    best = np.lexsort((nearness.ravel(), gain.ravel(), unused.ravel()))[-1]
    return divmod(int(best), unused.shape[1])


def _moments(draws: Array) -> tuple[Array, Array, Array]:
    """Each candidate's chance of being feasible, and its mean and deviation when it is."""
    feasible = np.isfinite(draws)
    count = np.maximum(feasible.sum(axis=0), 1)
    mean = draws.sum(axis=0, where=feasible) / count
    variance = np.square(draws - mean).sum(axis=0, where=feasible) / count
    return feasible.mean(axis=0), mean, np.sqrt(variance) + 1e-12


def _minima(draws: Array) -> Array:
    """Rows of the mean, 2.5% and 97.5% quantiles of the slices' minima; NaN if none is feasible."""
    band = np.full((3, draws.shape[1]), np.nan)
    for index, minima in enumerate(draws.min(axis=2).T):
        if len(finite := minima[np.isfinite(minima)]):
            band[:, index] = finite.mean(), *np.quantile(finite, [0.025, 0.975])
    return band


METHODS = {
    name: Method(
        surrogates={"gp": PublishedGP(), "dgp": PublishedDeepGP()},
        automatic=("dgp",),
        search=cross_with_grid,
        acquire=rule,
        working_answer=answer_from,
        answer=answer,
        between=between,
    )
    for name, rule in [
        ("paper", two_stage),
        ("pei", profile_improvement),
        ("ei", improvement),
        ("lhs", None),
    ]
}
