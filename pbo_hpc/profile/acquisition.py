"""The default rule for the next run: the one expected to take most error out of the whole profile.

A slice's error has two parts. Its recommended setting may not be the best, and the output there is
uncertain. A run moves the mean at every candidate by b·Z, with Z standard normal and b found by
regression across the draws. That gives, for each slice,

    gain = (min mean - E min(mean + b·Z))  +  (deviation - √(deviation² - b²)),

the knowledge gradient plus the fall in deviation at the recommended setting. Each slice's gain is
weighted by its present error, so their sum follows the fall in the profile's squared error. It
is then divided by the size of the profile there: half way between absolute and relative error.

An active limit adds a third part: a recommendation keeps some deviations within it, which costs
less once a run has made them smaller.
"""

import numpy as np

from pbo_hpc.profile.method_parts import Situation
from pbo_hpc.profile.search.polish import SAFETY
from pbo_hpc.surrogates.base import Array

TRIED = 400  # candidates considered for the run
NODES = ((-2.3, 0.03), (-1.0, 0.3), (1.0, 0.3), (2.3, 0.03))  # values of Z, and their weights
ROOM = 2.0  # how many times its depth a slice's draws may rise, before they are compressed
SMALL = 0.2  # of the profile's greatest size; a smaller value gives its slice no more weight
FAR_OUTSIDE = 10.0  # deviations past a limit, beyond which the penalty grows no more
REACH = 0.4  # along the control; correlations beyond it are mostly chance


def acquire(situation: Situation, rng: np.random.Generator) -> tuple[int, int]:
    values, weights, worth = _penalized(situation)
    draws = _compressed(_capped(values))
    count, slices, width = draws.shape
    mean = draws.mean(axis=0)
    spread = (draws - mean).reshape(count, -1).astype(np.float32)
    tried = rng.permutation(np.flatnonzero(situation.open))[:TRIED]
    surprises = spread[:, tried] / (spread[:, tried].std(axis=0) + 1e-30)
    shifts = (spread.T @ surprises / count).reshape(slices, width, -1)

    excess = (mean - mean.min(axis=1, keepdims=True)).astype(np.float32)[:, :, None]
    knowledge = -sum(weight * (excess + z * shifts).min(axis=1) for z, weight in NODES)

    recommended = np.arange(slices), mean.argmin(axis=1)
    there = draws[:, *recommended]
    deviation = there.std(axis=0)[:, None]
    sharpening = deviation - np.sqrt(np.maximum(deviation**2 - shifts[recommended] ** 2, 0))

    error = deviation + (there - draws.min(axis=2)).mean(axis=0)[:, None]
    for margin, value in zip(situation.margins, worth, strict=True):
        left = _deviations_left(margin[:, *recommended], margin.reshape(count, -1)[:, tried])
        kept_back = SAFETY * value[:, None]
        sharpening, error = sharpening + kept_back * (1 - left), error + kept_back
    sizes = np.abs(mean.min(axis=1) - situation.zero)
    weights = weights / np.maximum(sizes / (sizes.max(where=weights > 0, initial=0) + 1e-30), SMALL)
    apart = situation.grid[:, None] - situation.grid[tried // width]
    gain = weights[:, None] * error * (knowledge + sharpening) * np.exp(-0.5 * (apart / REACH) ** 2)
    return divmod(int(tried[gain.sum(axis=0).argmax()]), width)


def _penalized(situation: Situation) -> tuple[Array, Array, Array]:
    """The objective's draws with a price on broken limits; the slices' weights; the limits' worth.

    The candidates of a slice are the draws' minimizers. They scatter about a limit by about its
    deviation, so the scatter of their mean objective is what one deviation of the limit is worth.
    The price is twice that, which makes the penalty exact. A slice counts by its chance of having
    anything feasible, or nearly so.
    """
    objective, margins = situation.objective, situation.margins
    if not len(margins):
        return objective, np.ones(len(situation.grid)), margins[:, 0]
    deviations = margins.std(axis=1) + 1e-12
    typical = np.median(deviations, axis=2)[:, None, :, None]
    violation = np.clip(-(margins / typical).min(axis=0), 0, FAR_OUTSIDE)
    capped = _capped(objective)
    quartiles = np.quantile(capped.mean(axis=0), [0.25, 0.75], axis=1)
    price = 1.5 * (quartiles[1] - quartiles[0]) + np.median(capped.std(axis=0), axis=1)
    possible = ((violation < 0.5) & np.isfinite(objective)).any(axis=2).mean(axis=0)
    active = np.median(margins.mean(axis=1) / deviations, axis=2) < SAFETY
    worth = active * price / (2 * np.maximum(active.sum(axis=0), 1))
    return objective + price[:, None] * violation, possible, worth


def _deviations_left(there: Array, tried: Array) -> Array:
    """The share of each column's deviation that is left once a tried one is known."""
    first, second = (
        (each - each.mean(axis=0)) / (each.std(axis=0) + 1e-30) for each in (there, tried)
    )
    return np.sqrt(np.maximum(1 - (first.T @ second / len(there)) ** 2, 0))


def _compressed(draws: Array) -> Array:
    """The draws with their upper tails on a logarithmic scale.

    A linear update takes a wide spread for a chance of being low, even if all of that spread is on
    the high side. A slice's depth is how far its minimum may lie below its best median.
    """
    best = np.median(draws, axis=0).min(axis=1)
    room = ROOM * (best - np.quantile(draws.min(axis=2), 0.16, axis=0))[:, None] + 1e-12
    above = np.maximum(draws - best[:, None], 0)
    return draws - above + room * np.log1p(above / room)


def _capped(draws: Array) -> Array:
    """Settings that are ruled out count as a little worse than the worst of the profile."""
    minima = draws.min(axis=2)
    finite = minima[np.isfinite(minima)]
    return np.where(np.isfinite(draws), draws, finite.max() + 0.1 * np.ptp(finite) + 1e-3)
