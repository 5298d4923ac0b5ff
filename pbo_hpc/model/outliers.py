"""Runs whose outputs can't be believed yet, such as those of a solver that diverged silently.

One such run would spoil the whole fit, so it is set aside. But a narrow well or a cliff looks just
the same at first. So the optimizer runs a setting right beside it. A result is real once that
check, a repeat, or its neighbours agree with it, and so are others like it from then on.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import stdtrit

from pbo_hpc.model.decomposition import Decomposition
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import SAME, squared_distances
from pbo_hpc.surrogates.reference import Reference
from pbo_hpc.surrogates.sites import Sites

BESIDE = 5e-4  # how far from an outlier its check is made: within any well that is of use
NEAR = 0.02  # a run this close can confirm an outlier alone
ALONG = 0.25  # how far along the control a confirmed find is followed up
FEWEST_RUNS = 5
# An outlier is further from its forecast than so many deviations, or than a Student t is with this
# chance if runs are few, and then by a further half of the outputs' own deviation. Its error is
# also APART times that of any run that stays.
DEVIATIONS, CHANCE, APART = 10.0, 1e-8, 10.0
MOST_SINGLED_OUT = 3  # by leave-one-out; each costs a fit
ALIKE = 3.0  # a confirmed outlier vouches for others that are up to this many times as far out


@dataclass(frozen=True)
class Screening:
    """Masks over the successful runs."""

    aside: Array  # left out of the model
    in_doubt: Array  # of those, the ones that may yet prove real
    error_codes: Array  # of those, the ones that stand for a failed run
    confirmed: Array  # outliers that have proved real, and are in the model

    def without(self, runs: Array) -> "Screening":
        """With these runs aside too, and nothing more to be said of them."""
        return Screening(self.aside | runs, *(mask & ~runs for mask in astuple(self)[1:]))


def screen_levels(runs: Sites, data: Decomposition) -> Screening:
    """Each level of fidelity by itself, by the outputs of the preferred forms.

    Where every input is discrete no check is possible, and a good result is believed.
    """
    discrete = all(each.count < np.inf for each in data.problem.space.settings)
    trusted = np.array([run.trusted for run in data.runs])
    objective = data.problem.sign * data.observed[0]
    believed = trusted | (discrete & (objective < np.median(objective)))
    names = dict.fromkeys(name for forms in data.forms for name in forms[0].values())
    masks = np.zeros((4, len(runs)), dtype=bool)
    for rows in (runs.level == level for level in range(runs.levels)):
        outputs = [data.modelled[name][:, rows] for name in names]
        masks[:, rows] = astuple(screen(runs.x[rows], outputs, believed[rows], trusted[rows]))
    return Screening(*masks)


def screen(x: Array, outputs: Iterable[Array], believed: Array, trusted: Array) -> Screening:
    """`outputs` are (entries, runs).

    Runs that are `believed` stay unless they give error codes, and `trusted` ones in any case.
    """
    aside, in_doubt, codes, confirmed = np.zeros((4, len(x)), dtype=bool)
    for values in outputs if len(x) >= FEWEST_RUNS else ():
        wild, misses = _wild(x, values, ~aside)
        code = wild & _is_error_code(values) & ~trusted
        real = _real(x, values, wild & ~code, misses, believed)
        wild, confirmed = wild & ~real, confirmed | real
        if len(x) - np.count_nonzero(aside | wild) >= max(len(x) / 2, 3):
            aside, codes = aside | wild, codes | code
            in_doubt |= wild & ~code & ~_refuted(x, wild)
    return Screening(aside, in_doubt & ~codes, codes, confirmed & ~aside)


def checks(space: Space, doubted: Array, known: Array, rng: np.random.Generator) -> Iterator[Array]:
    """A setting beside each doubted one that has no run beside it yet."""
    for point in doubted:
        if (squared_distances(point[None], known) <= (2 * BESIDE) ** 2).sum() == 1:
            steps = rng.standard_normal((32, len(point)))
            tries = space.snap(point + BESIDE * steps / np.linalg.norm(steps, axis=1)[:, None])
            distances = np.linalg.norm(tries - point, axis=1)
            usable = space.allowed(tries) & (distances > BESIDE / 10) & (distances < 2 * BESIDE)
            yield from tries[usable][:1]


def follow_ups(space: Space, finds: Array, known: Array) -> Iterator[Array]:
    """The inputs of each confirmed good outlier at other control values, where they are untried.

    A well that is too narrow for the model to foresee is often a valley along the control.
    """
    for point in finds:
        for way in (ALONG, -ALONG):
            (moved,) = space.snap(space.at_control(point[None], point[space.CONTROL] + way))
            apart = np.abs(known - moved)
            same = np.delete(apart, space.CONTROL, axis=1).max(axis=1) <= NEAR / 4
            if space.allowed(moved) and not (same & (apart[:, space.CONTROL] < ALONG / 2)).any():
                known = np.vstack([known, moved])
                yield moved


def beyond_gap(values: Array) -> Array:
    """Which values a gap as wide as their whole range cuts off from the bulk of the others."""
    ordered = np.sort(values)
    low, high = len(values) // 4, len(values) // 2 + (len(values) < 8)
    # Grow the bulk by whichever neighbour is nearer, until both are too far. It starts narrow, so
    # until it has three quarters of the values only a far wider gap stops it.
    while low > 0 or high < len(values) - 1:
        down = ordered[low] - ordered[low - 1] if low else np.inf
        up = ordered[high + 1] - ordered[high] if high < len(values) - 1 else np.inf
        widest = 1.0 if high - low + 1 >= 0.75 * len(values) else 1000.0
        if min(down, up) > widest * (ordered[high] - ordered[low]) > 0:
            break
        low, high = (low - 1, high) if down < up else (low, high + 1)
    return (values > ordered[high]) | (values < ordered[low])


def _wild(x: Array, values: Array, usable: Array) -> tuple[Array, Array]:
    """The runs that are far from what the rest predict, and by how much (entries, runs)."""
    wild, misses = np.zeros(len(x), dtype=bool), np.zeros_like(values)
    suspects = usable & beyond_gap(values.mean(axis=0))
    if len(np.unique(values[:, usable & ~suspects], axis=1).T) < 0.5 * (usable & ~suspects).sum():
        return suspects & _is_error_code(values), misses  # a flag, a count or a plateau
    for _ in range(MOST_SINGLED_OUT):
        rest = usable & ~suspects
        reach = max(DEVIATIONS, -stdtrit(rest.sum() - 1, CHANCE))
        low, middle, high = Reference.fit(x, values, rest).forecasts(reach)
        misses, size = values - middle, np.ptp(values[:, rest])
        room = np.where(misses > 0, high - middle, middle - low)
        with np.errstate(over="ignore"):
            miss, room = (np.linalg.norm(each / size, axis=0) for each in (misses, room))
        spread = np.linalg.norm((values[:, rest] / size).std(axis=1))
        wild = suspects & (miss > room + 0.5 * spread)
        # One wild run among the rest widens every forecast, so try without one that makes up
        # much of their squared error.
        errors = np.where(rest, reach * miss / (room + 1e-12), 0)
        if errors.max() < np.sqrt(0.4 * rest.sum()) or rest.sum() <= FEWEST_RUNS:
            break
        suspects[errors.argmax()] = True
    # Real outputs often have long tails, in which each error is a few times the one before.
    while (tail := wild & (miss < APART * miss[usable & ~wild].max())).any():
        wild &= ~tail
    return wild, misses


def _real(x: Array, values: Array, wild: Array, misses: Array, believed: Array) -> Array:
    """Which of the wild runs are borne out."""
    real, sizes = wild & believed, np.abs(misses).max(axis=0)
    for run in np.flatnonzero(wild & ~believed):
        distances = np.sqrt(squared_distances(x[[run]], x)[0])
        gaps = np.abs(values - values[:, [run]]).max(axis=0)
        agree = (gaps < 0.5 * sizes[run]) & (np.arange(len(x)) != run)
        if _is_round(values[:, run]):  # the same round number elsewhere may be an error code
            agree &= (gaps > 0) | (distances**2 <= SAME)
        nearest = np.argsort(distances)[: 2 * x.shape[1] + 3]
        real[run] = (agree & (distances <= NEAR)).any() or agree[nearest].sum() >= 2
    for run in np.flatnonzero(real):
        same_way = (misses[:, run] / sizes[run]) @ misses > 0
        real |= wild & same_way & (sizes <= ALIKE * sizes[run]) & ~_refuted(x, wild)
    return real


def _refuted(x: Array, wild: Array) -> Array:
    """The wild runs that have an ordinary run right beside them."""
    refuted = np.zeros(len(x), dtype=bool)
    closest = squared_distances(x[wild], x[~wild]).min(axis=1, initial=np.inf)
    refuted[wild] = closest <= (2 * BESIDE) ** 2
    return refuted


def _is_error_code(values: Array) -> Array:
    """Numbers that solvers give in place of a result: -999, 9999, 1e10, 3.4e38 and the like."""
    largest = np.abs(values).max(axis=0)
    pattern = re.compile(r"9\.99+0*e\+0[2-9]|1\.0+e\+(0[6-9]|1\d)|.*e\+([2-9]\d|\d{3})")
    return np.array([pattern.fullmatch(f"{value:.12e}") is not None for value in largest])


def _is_round(values: Array) -> bool:
    return all(float(f"{value:.0e}") == value for value in values)
