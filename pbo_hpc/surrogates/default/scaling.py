"""The runs in the units that the default surrogates work in, and the way back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.observations import Observations
from pbo_hpc.surrogates.default.prior import Parameters
from pbo_hpc.surrogates.default.transform import Identity, Transform, least_gaps
from pbo_hpc.surrogates.polynomials import basis
from pbo_hpc.surrogates.sites import Sites

FAVOUR = 8.0  # how much likelier a value of the last level is to be in a sample of the runs
TYPICAL_PARTS = 16  # so many stand for all of a vector's parts when parameters are sampled


def typical_parts(y: Array) -> Array:
    """Evenly spread rows of y, of those that vary; the first if none does."""
    varying = np.flatnonzero(np.ptp(np.atleast_2d(y), axis=1))
    count = min(len(varying), TYPICAL_PARTS)
    return varying[np.linspace(0, len(varying) - 1, count, dtype=int)] if count else np.array([0])


@dataclass(frozen=True)
class Runs:
    """The data, scaled so that the settings lie in [0, 1].

    So do the outputs `u` if there is one a run, and they get a sampled transform. The row of a
    derivative then has its run's value in `u`, and the derivative in `rates`. Several parts are
    taken as they are. Their likelihood is the mean of each one's, times `independent`.
    """

    corner: Array
    sides: Array
    lowest: float
    spread: float
    seen: Observations
    u: Array
    floors: Array
    rates: Array | None = None
    independent: float = 1.0  # how many independent parts they are worth

    @classmethod
    def scale(cls, x: Array | Sites, y: Array) -> "Runs":
        """A run's derivatives follow its value."""
        seen = Observations.of(x, y)
        corner = seen.sites.x.min(axis=0, initial=0.0)
        sides = seen.sites.x.max(axis=0, initial=1.0) - corner
        if y.ndim == 2:
            return cls(corner, sides, 0.0, 1.0, seen, y, np.zeros(2))
        values = y[np.maximum.accumulate(np.arange(len(y)) * (seen.is_value > 0))]
        lowest, spread = values.min(), float(np.ptp(values))
        u = (values - lowest) / (spread or 1.0)
        rates = y / (spread or 1.0) if seen.sites.derivatives else None
        floors = least_gaps(u[seen.is_value > 0])
        return cls(corner, sides, lowest, spread, seen, u, floors, rates)

    @cached_property
    def features(self) -> Array:
        """Φ, (terms, points)."""
        return self.features_at(self.seen.points)

    def typical_parts(self) -> Array:
        return typical_parts(self.u)

    def thinned(self, most: int) -> "Runs":
        """An even sample of the runs and of the parts, scaled as the whole is.

        It has at most so many points, and favours values of the last level. Adding a run swaps at
        most one of its members.
        """
        seen = self.seen
        golden = np.arange(len(seen.sites)) * (np.sqrt(5) - 1) / 2 % 1
        order = np.argsort(golden / np.where(seen.is_value * (seen.sites.level == 0), FAVOUR, 1))
        kept = np.sort(order[np.cumsum(2 - seen.is_value[order]) <= most])
        u, independent = self.u[..., kept], 1.0
        if u.ndim == 2 and np.ptp(u := u[typical_parts(u)], axis=1).all():
            independent = len(u) ** 2 / np.square(np.corrcoef(u)).sum()  # participation ratio
        rates = None if self.rates is None else self.rates[kept]
        return replace(self, seen=seen.take(kept), u=u, rates=rates, independent=independent)

    def features_at(self, points: Array) -> Array:
        return basis((points - self.corner) / self.sides)

    def transform(self, parameters: Parameters) -> Transform | Identity:
        return Identity() if self.u.ndim == 2 else Transform(*(self.floors + parameters.gaps))

    def transformed(self, transform: Transform | Identity) -> Array:
        """g, with derivatives by the chain rule."""
        g = transform.forward(self.u)
        if self.rates is None:
            return g
        return np.where(self.seen.is_value, g, self.rates * np.exp(transform.log_slope(self.u)))

    def output(self, parameters: Parameters, g: Array) -> Array:
        """From transformed values (parts, count, points) back to draws of y."""
        if self.u.ndim == 2:
            return g
        return self.lowest + self.spread * self.transform(parameters).inverse(g[0])
