"""The runs in the units that the default surrogates work in, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.polynomials import basis
from pbo_hpc.surrogates.prior import Parameters
from pbo_hpc.surrogates.transform import Transform, least_gaps


@dataclass(frozen=True)
class Runs:
    """The data, scaled so that the settings and the outputs `u` all lie in [0, 1]."""

    corner: Array
    sides: Array
    lowest: float
    spread: float
    features: Array  # Φ, (terms, runs)
    u: Array
    floors: Array

    @classmethod
    def scale(cls, x: Array, y: Array) -> "Runs":
        corner = x.min(axis=0, initial=0.0)
        sides = x.max(axis=0, initial=1.0) - corner
        spread = float(np.ptp(y))
        u = (y - y.min()) / (spread or 1.0)
        return cls(corner, sides, y.min(), spread, basis((x - corner) / sides), u, least_gaps(u))

    def thinned(self, most: int) -> "Runs":
        """An even sample, scaled as the whole is. Adding a run swaps at most one of its members."""
        golden = np.arange(len(self.u)) * (np.sqrt(5) - 1) / 2 % 1
        kept = np.sort(np.argsort(golden)[:most])
        return replace(self, features=np.ascontiguousarray(self.features[:, kept]), u=self.u[kept])

    def features_at(self, points: Array) -> Array:
        return basis((points - self.corner) / self.sides)

    def transform(self, parameters: Parameters) -> Transform:
        return Transform(*(self.floors + parameters.gaps))

    def output(self, parameters: Parameters, g: Array) -> Array:
        """From transformed values back to y."""
        return self.lowest + self.spread * self.transform(parameters).inverse(g)
