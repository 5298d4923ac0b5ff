"""The runs in the units that the default surrogates work in, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.prior import Parameters
from pbo_hpc.surrogates.default.transform import Identity, Transform, least_gaps
from pbo_hpc.surrogates.polynomials import basis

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
    features: Array  # Φ, (terms, runs)
    u: Array
    floors: Array
    independent: float = 1.0  # how many independent parts they are worth

    @classmethod
    def scale(cls, x: Array, y: Array) -> "Runs":
        corner = x.min(axis=0, initial=0.0)
        sides = x.max(axis=0, initial=1.0) - corner
        features = basis((x - corner) / sides)
        if y.ndim == 2:
            return cls(corner, sides, 0.0, 1.0, features, y, np.zeros(2))
        spread = float(np.ptp(y))
        u = (y - y.min()) / (spread or 1.0)
        return cls(corner, sides, y.min(), spread, features, u, least_gaps(u))

    def typical_parts(self) -> Array:
        return typical_parts(self.u)

    def thinned(self, most: int) -> "Runs":
        """An even sample of the runs and of the parts, scaled as the whole is.

        Adding a run swaps at most one of its members.
        """
        golden = np.arange(self.u.shape[-1]) * (np.sqrt(5) - 1) / 2 % 1
        kept = np.sort(np.argsort(golden)[:most])
        u, independent = self.u[..., kept], 1.0
        if u.ndim == 2 and np.ptp(u := u[typical_parts(u)], axis=1).all():
            independent = len(u) ** 2 / np.square(np.corrcoef(u)).sum()  # the participation ratio
        features = np.ascontiguousarray(self.features[:, kept])
        return replace(self, features=features, u=u, independent=independent)

    def features_at(self, points: Array) -> Array:
        return basis((points - self.corner) / self.sides)

    def transform(self, parameters: Parameters) -> Transform | Identity:
        return Identity() if self.u.ndim == 2 else Transform(*(self.floors + parameters.gaps))

    def output(self, parameters: Parameters, g: Array) -> Array:
        """From transformed values (parts, count, points) back to draws of y."""
        if self.u.ndim == 2:
            return g
        return self.lowest + self.spread * self.transform(parameters).inverse(g[0])
