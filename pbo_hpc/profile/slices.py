"""The profile in slices of the control, in the model's units: standardized, and lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.model import Model
from pbo_hpc.model.targets import Targets
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array

LIKELY = 0.5  # a slice is left empty unless some setting is feasible in this share of the draws
NEAR = 0.05  # how far along the control a result that is in doubt widens the band


@dataclass(frozen=True)
class Slices:
    settings: Array  # (slices, dim): those to recommend, or the nearest to feasible
    value: Array  # (slices,), NaN where nothing is feasible, as are the next two
    lower: Array
    upper: Array
    expected: Array  # (slices,): the median at the settings
    minima: Array  # (draws, slices), infinite where a draw has nothing feasible
    minimizers: Array  # (draws, slices, dim)

    @property
    def grid(self) -> Array:
        return self.settings[:, Space.CONTROL]

    @property
    def band(self) -> Array:
        return np.array([self.value, self.lower, self.upper])

    def take(self, rows: Array | Sequence[int]) -> "Slices":
        by_draw = ("minima", "minimizers")
        return Slices(
            **{
                name: each[:, rows] if name in by_draw else each[rows]
                for name, each in vars(self).items()
            }
        )

    def around(self, place: float) -> tuple["Slices", Array]:
        """The slices on either side of a control value, and each one's share in interpolating."""
        right = int(np.clip(np.searchsorted(self.grid, place), 1, len(self.grid) - 1))
        sides = self.take([right - 1, right])
        share = (place - sides.grid[0]) / (sides.grid[1] - sides.grid[0])
        return sides, np.array([1 - share, share])


def lowest(values: Array, candidates: Array) -> tuple[Array, Array]:
    """Each draw's minimum over the candidates (slices, width, dim), and where it has it."""
    return values.min(axis=2), candidates[np.arange(len(candidates)), values.argmin(axis=2)]


def finite_quantiles(values: Array, level: Array | float) -> Array:
    """Of each column's finite values; NaN if it has none."""
    columns = (column[np.isfinite(column)] for column in values.T)
    pairs = zip(columns, np.broadcast_to(level, values.shape[1]), strict=True)
    return np.array([np.quantile(each, at) if len(each) else np.nan for each, at in pairs])


def lower_end(targets: Targets, lower: Array, middle: Array, upper: Array) -> Array:
    """The band's lower end, given what is known about the user's 0.

    No draw on a log scale reaches 0, so the band does where even the value's size is in doubt. It
    stops there if every run and the middle lie above 0: such an output is far likelier to be a
    mass or a loss than to be about to change its sign.
    """
    zero = targets.zero
    vague = (middle > zero) & (upper - middle > middle - zero)
    lower = np.where(vague, np.fmin(lower, zero), lower)
    above = (targets.observed[0] >= zero).all() & (middle >= zero)
    return np.where(above, np.maximum(lower, zero), lower)


def heed_runs(slices: Slices, model: Model, space: Space) -> Slices:
    """Let results overrule the model.

    A slice is never worse than a feasible run made in it, which counts by the mean of its repeats.
    The band reaches to a good result that is in doubt. And if all results are equal, nothing is
    known about how much the objective varies, so the band is as wide as they are large.
    """
    targets, screening = model.targets, model.screening
    values = (model.data.observed[0] - targets.centres[0]) / targets.sizes[0]
    usable = (model.data.observed[1:] >= 0).all(axis=0) & space.allowed(model.x)
    usable &= model.runs.level == 0
    usable &= np.abs(space.rounded(model.x) - model.x).max(axis=1) < 1e-9
    apart = np.abs(model.x[:, space.CONTROL] - slices.grid[:, None])
    settings, (value, lower, upper) = slices.settings.copy(), slices.band
    expected = np.where(np.isnan(value), np.nan, slices.expected)
    for index, run in np.argwhere((apart < 1e-9) & usable & ~screening.aside):
        repeats = (np.abs(model.x - model.x[run]).max(axis=1) < 1e-9) & ~screening.aside
        repeats &= model.runs.level == 0
        if usable[repeats].all() and not (seen := values[repeats].mean()) >= expected[index]:
            settings[index], expected[index] = model.x[run], seen
            value[index] = np.fmin(value[index], seen)
            if np.isnan(upper[index]):
                lower[index] = finite_quantiles(slices.minima[:, [index]], 0.025)[0]
    doubted = np.where((apart <= NEAR) & usable & screening.in_doubt, values, np.inf).min(axis=1)
    unknown = 0.0 if np.ptp(targets.observed[0]) else 1.0
    lower = np.minimum(np.fmin(lower, value) - unknown, doubted)
    upper = np.fmax(upper, expected) + unknown
    return Slices(settings, value, lower, upper, expected, slices.minima, slices.minimizers)
