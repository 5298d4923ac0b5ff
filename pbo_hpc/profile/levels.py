"""Which level of fidelity to run a chosen setting at.

Levels count down from the last, so 0 is the one whose profile is wanted.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pbo_hpc.model.agreement import Agreement
from pbo_hpc.model.failures import Viability
from pbo_hpc.model.history import History
from pbo_hpc.space import Space
from pbo_hpc.space.fidelity import GUESSED_RATIO
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new

SPARE_FAILURES = 3  # a level may fail so many times more than it works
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


def mostly_fails(history: History, level: int) -> bool:
    worked, failed = history.at_level(level)
    return len(failed) > len(worked) + SPARE_FAILURES


def costs_by_setting(history: History, costs: Array, left: float) -> Callable[[Array], Array]:
    """What a run at a setting costs at each level that the model has; infinite if ruled out.

    A coarse level is ruled out where it has been run or fails, and if it is useless or fails
    everywhere. With less than one run `left` in the budget, so is the last level.
    """
    useless = Agreement.of(history).useless
    costs = costs[:1] if useless[1:].all() else costs
    learnt = {level: Viability.learn(*history.at_level(level)) for level in range(1, len(costs))}

    def at(point: Array) -> Array:
        usable = [not 0 < left < 1 - 1e-9]
        for level, viability in learnt.items():
            works = bool(viability.classifier) or not mostly_fails(history, level)
            new = is_new(point[None], history.known(level))[0]
            likely = viability.chance(point[None])[0] > 0.5
            usable.append(works and new and likely and not useless[level])
        return np.where(usable, costs, np.inf)

    return at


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
