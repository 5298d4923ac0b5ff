"""Runs whose outputs can't be believed, such as those of a solver that diverged and exited well.

One such run would spoil the whole fit, so it is set aside. But a narrow well or a cliff looks just
the same at first. So the optimizer runs a setting right beside it, and takes it back if they agree.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.history import Observations
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import squared_distances

BESIDE = 0.01  # how far from a doubted run its check is made
GULF = 1000.0  # a gap this many times the range of the other outputs needs no model to be seen
SURPRISE = 10.0  # otherwise, this many times the typical standardized leave-one-out error
APART = 4.0  # or a gap this many times the others' range, above them
FEWEST_RUNS = 15  # for those tests


@dataclass(frozen=True)
class Doubt:
    """One output of one run is `miss` away from what the other runs suggest."""

    run: int
    output: int
    miss: float
    checksum: int  # of the run, whose number changes if earlier ones are removed

    @classmethod
    def about(cls, runs: Observations, run: int, output: int, miss: float) -> "Doubt":
        checksum = zlib.crc32(runs.x[run].tobytes() + runs.outputs[:, run].tobytes())
        return cls(run, output, miss, checksum)

    def stands(self, runs: Observations) -> bool:
        """Whether the run is still there, and no run beside it agrees with it."""
        if self.run >= len(runs.x) or self != self.about(runs, self.run, self.output, self.miss):
            return False
        values = runs.outputs[self.output]
        gaps = np.abs(values[_near(runs.x, self.run)] - values[self.run])
        return not (gaps < 0.5 * self.miss).any()


def absurd(runs: Observations) -> tuple[set[int], set[int]]:
    """The runs beyond a gulf, and those of them that would be good news if they were true.

    Good news is believed once a run beside it is similar, though not the very same number: that is
    an error code.
    """
    found: set[int] = set()
    hopeful: set[int] = set()
    for output, values in enumerate(runs.outputs):
        sides = beyond_gulf(values) * (-1 if output else 1)
        sides[_whole_slices(runs.x[:, 0], values, sides != 0)] = 0
        good, bad = np.flatnonzero(sides < 0).tolist(), np.flatnonzero(sides > 0).tolist()
        found.update(bad)
        if not any(_confirmed(runs.x, values, run) for run in good):
            hopeful.update(good)
    return found | hopeful, hopeful - found


def checks(space: Space, doubted: Array, known: Array, rng: np.random.Generator) -> Iterator[Array]:
    """A setting beside each doubted one that has no run beside it yet."""
    for point in doubted:
        if (squared_distances(point[None], known) <= (2 * BESIDE) ** 2).sum() == 1:
            steps = rng.standard_normal((32, len(point)))
            tries = space.snap(point + BESIDE * steps / np.linalg.norm(steps, axis=1)[:, None])
            distances = np.linalg.norm(tries - point, axis=1)
            usable = space.allowed(tries) & (distances > BESIDE / 10) & (distances < 2 * BESIDE)
            yield from tries[usable][:1]


def beyond_gulf(values: Array) -> Array:
    """Which values a huge gap cuts off from the bulk of them: -1 below, 1 above, else 0."""
    side = np.zeros(len(values), dtype=int)
    if len(values) < 5:
        return side
    ordered = np.sort(values)
    low, high = len(values) // 4, len(values) // 2 + (len(values) < 8)
    # Grow the trusted range by whichever neighbour is nearer, until both are too far.
    while low > 0 or high < len(values) - 1:
        down = ordered[low] - ordered[low - 1] if low else np.inf
        up = ordered[high + 1] - ordered[high] if high < len(values) - 1 else np.inf
        if min(down, up) > GULF * (ordered[high] - ordered[low]) > 0:
            break
        low, high = (low - 1, high) if down < up else (low, high + 1)
    return side + (values > ordered[high]) - (values < ordered[low])


def most_surprising(y: Array, draws: Array) -> list[tuple[int, float]]:
    """The run that its leave-one-out draws miss by far the most, and by how much; or nothing.

    `y` is standardized. A miss that is small beside the outputs' spread is left to the nugget.
    """
    if len(y) < FEWEST_RUNS:
        return []
    # The output transform can stretch to take in one high value, which then surprises no more.
    lowest, second, highest = np.sort(y)[[0, -2, -1]]
    if highest - second > APART * (second - lowest) > 0:
        return [(int(y.argmax()), float(highest - second))]
    lower, middle, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    miss = y - middle
    errors = 2 * np.abs(miss) / (np.where(miss > 0, upper - middle, middle - lower) + 1e-12)
    typical = max(np.median(errors) / 0.675, 0.3)
    worst = int(np.where(np.abs(miss) > 0.5, errors, 0).argmax())
    if abs(miss[worst]) > 0.5 and errors[worst] > SURPRISE * typical:
        return [(worst, float(abs(miss[worst])))]
    return []


def _whole_slices(control: Array, values: Array, cut_off: Array) -> Array:
    """The runs of any control value at which all lie beyond the gulf, and close together."""
    whole = np.zeros(len(values), dtype=bool)
    for value in np.unique(control[cut_off]):
        there = control == value
        distance = np.abs(values[there] - np.median(values[~cut_off])).min()
        whole |= there & cut_off[there].all() & (0 < np.ptp(values[there]) < 0.5 * distance)
    return whole


def _confirmed(x: Array, values: Array, run: int) -> bool:
    gaps = np.abs(values[_near(x, run)] - values[run])
    return bool(((gaps > 0) & (gaps < 0.5 * abs(values[run] - np.median(values)))).any())


def _near(x: Array, run: int) -> Array:
    """The other runs that are close enough to check this one."""
    near = squared_distances(x[[run]], x)[0] <= (2 * BESIDE) ** 2
    near[run] = False
    return near
