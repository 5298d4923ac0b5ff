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

    So do the outputs `u` if there is one a run, and they get a sampled transform. Several parts are
    taken as they are. Their likelihood is the mean of each one's, times `independent`.
    """

    corner: Array
    sides: Array
    lowest: float
    spread: float
    seen: Observations
    u: Array
    floors: Array
    independent: float = 1.0  # how many independent parts they are worth

    @classmethod
    def scale(cls, x: Array | Sites, y: Array) -> "Runs":
        """Derivatives need y of two axes, as they do not go through the sampled transform."""
        seen = Observations.of(x, y)
        corner = seen.sites.x.min(axis=0, initial=0.0)
        sides = seen.sites.x.max(axis=0, initial=1.0) - corner
        if y.ndim == 2:
            return cls(corner, sides, 0.0, 1.0, seen, y, np.zeros(2))
        spread = float(np.ptp(y))
        u = (y - y.min()) / (spread or 1.0)
        return cls(corner, sides, y.min(), spread, seen, u, least_gaps(u))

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
        return replace(self, seen=seen.take(kept), u=u, independent=independent)

    def features_at(self, points: Array) -> Array:
        return basis((points - self.corner) / self.sides)

    def transform(self, parameters: Parameters) -> Transform | Identity:
        return Identity() if self.u.ndim == 2 else Transform(*(self.floors + parameters.gaps))

    def output(self, parameters: Parameters, g: Array) -> Array:
        """From transformed values (parts, count, points) back to draws of y."""
        if self.u.ndim == 2:
            return g
        return self.lowest + self.spread * self.transform(parameters).inverse(g[0])
