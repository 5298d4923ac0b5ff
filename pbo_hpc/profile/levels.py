"""Which level of fidelity to run: in the space-filling start, and for each chosen setting.

Levels count down from the last, so 0 is the one whose profile is wanted.
"""

from collections.abc import Sequence

import numpy as np

from pbo_hpc.space import Space
from pbo_hpc.space.fidelity import GUESSED_RATIO
from pbo_hpc.surrogates.base import Array

LEAST_START = 10  # fewer runs miss whole basins even with one input
# A coarse run must teach so many times more for its cost than a fine one. One step of foresight
# does not see that only fine runs can end the doubt about the coarse level's error.
PREMIUM = 1.5


def costs_of(space: Space, measured: Sequence[float] | None = None) -> Array:
    """That of a run at each level, in runs of the last: as given, else measured, else guessed."""
    if not (fidelity := space.fidelity):
        return np.ones(1)
    if known := fidelity.costs or measured:
        return np.array(known)[::-1]
    return GUESSED_RATIO ** -np.arange(len(fidelity.values))


def start_sizes(space: Space, runs: int, initial: int | None) -> list[int]:
    """How many runs the start has at each level. `initial` is their total, if the user chose it."""
    costs, varied = costs_of(space), len(set(space.input_of_column))
    wanted = max(2 * space.dim + 2, LEAST_START)
    if len(costs) == 1:
        default = min(runs, max(varied + 2, min(runs // 3, wanted)))
        return [default if initial is None else initial]
    # About a quarter of the budget goes to the cheapest level, and at most as much to the others.
    finer = [max(1, min(varied + 1, int(runs / 4 / costs[:-1].sum())))] * (len(costs) - 1)
    if initial is None:
        return [*finer, int(np.clip(runs / 4 / costs[-1], varied + 2, 4 * wanted))]
    finer = [min(size, initial // len(costs)) for size in finer]
    return [*finer, initial - sum(finer)]


def start_designs(space: Space, sizes: Sequence[int], seed: int) -> list[Array]:
    """Each level's settings. The finer levels' are among the cheapest's, for comparison."""
    rng = np.random.default_rng(seed)
    shared = space.design(sizes[0], rng)
    designs = [shared] * len(sizes)
    if more := sizes[-1] - sizes[0]:
        designs[-1] = np.vstack([shared, space.design(more, rng)])
    return [each[np.sort(np.unique(each, axis=0, return_index=True)[1])] for each in designs]


def best_level(draws: Array, outcomes: Array, costs: Array) -> int:
    """The level at which a run removes most of the profile's uncertainty for its cost.

    `draws` (targets, count, candidates) are of the last level, and `outcomes` (targets, count,
    levels) of the run. What it removes is the share of each candidate's variance that it explains,
    less the share that chance would. A level that is ruled out has an infinite cost.
    """
    first, second = (each - each.mean(axis=1, keepdims=True) for each in (draws, outcomes))
    first, second = (each / (each.std(axis=1, keepdims=True) + 1e-30) for each in (first, second))
    count = draws.shape[1]
    explained = np.square(first.mT @ second / count).mean(axis=(0, 1)) - 1 / count
    worth = np.maximum(explained, 1e-9) / costs
    worth[0] *= PREMIUM
    return int(worth.argmax())
