"""How the observations relate to the latent function f: by level of fidelity, and as derivatives.

A coarse level l gives ρₗ f + δ₁ + ... + δₗ, after Kennedy and O'Hagan (2000). Each δ is like f,
with variances of its own for the kernel and for the trend. So each of those parts of the covariance
is multiplied by a matrix B = Λ Λᵀ over the levels.

A derivative is a central difference of f between two *points*, which takes it through the deep GP's
warp with no further algebra. Its noise is in proportion to the typical size of its column's
derivatives. In proportion to its own size, it would fit any data better than the function does.

The *extra* parameters are ρ, the two variances and the noise of each coarse level, then the
derivatives' relative noise by column, then their absolute noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.sites import VALUE, Sites

WIDTH = 0.01  # of a central difference, in the unit cube
DERIVATIVE_JITTER = 100.0  # times that of a value: a difference magnifies rounding
PER_LEVEL = 4


@dataclass(frozen=True)
class Observations:
    sites: Sites
    sizes: Array  # (rows,): the mean square of all that is observed by the same column

    @classmethod
    def of(cls, x: Array | Sites, y: Array) -> "Observations":
        if not isinstance(x, Sites):
            x = Sites(x, np.zeros(len(x), dtype=int), np.full(len(x), VALUE), 1, False)
        columns, squares = x.by - VALUE, np.square(np.atleast_2d(y)).mean(axis=0)
        return cls(x, np.bincount(columns, squares)[columns] / np.bincount(columns)[columns])

    def take(self, rows: Array) -> "Observations":
        return Observations(self.sites[rows], self.sizes[rows])

    @cached_property
    def is_value(self) -> Array:
        """1 for the rows that are values, and 0 for derivatives."""
        return (self.sites.by == VALUE).astype(float)

    @cached_property
    def jitter(self) -> Array:
        return np.where(self.is_value, 1.0, DERIVATIVE_JITTER)

    @cached_property
    def points(self) -> Array:
        """Where f is needed: a point for each row, then a second one for each derivative."""
        sites, rows = self.sites, np.flatnonzero(self.sites.by != VALUE)
        half = np.zeros(sites.x.shape)
        half[rows, sites.by[rows]] = WIDTH / 2
        return np.vstack([sites.x + half, (sites.x - half)[rows]])

    @cached_property
    def level(self) -> Array:
        """Of each point."""
        return np.append(self.sites.level, self.sites.level[self.sites.by != VALUE])

    def centred(self, g: Array) -> Array:
        return g - self.centre(g) * self.is_value

    def centre(self, g: Array) -> Array:
        return (g * self.is_value).sum(axis=-1, keepdims=True) / self.is_value.sum()

    def observe(self, at_points: Array) -> Array:
        """From f at the points to the rows, along the first axis."""
        return self._operator @ at_points if self.sites.derivatives else at_points

    def spread(self, at_rows: Array) -> Array:
        """The transpose of `observe`."""
        return self._operator.T @ at_rows if self.sites.derivatives else at_rows

    def weigh(self, matrix: Array, by_levels: Array) -> Array:
        """A matrix over the points, times one over their levels."""
        return matrix * by_levels[self.level][:, self.level] if self.sites.levels > 1 else matrix

    @cached_property
    def members(self) -> Array:
        """(points, levels): 1 where a point is at that level."""
        return np.eye(self.sites.levels)[self.level]

    @cached_property
    def noise_shares(self) -> Array:
        """(extras, rows): the noise variance of each row is the extras times this."""
        sites = self.sites
        shares = np.zeros((sites.levels - 1, PER_LEVEL, len(sites)))
        shares[:, -1] = self.is_value * (sites.level == np.arange(1, sites.levels)[:, None])
        rows = [*shares.reshape(-1, len(sites))]
        if sites.derivatives:
            rows += [self.sizes * (sites.by == column) for column in range(sites.x.shape[1])]
            rows.append(1 - self.is_value)
        return np.reshape(rows, (-1, len(sites)))

    def loadings(self, extras: Array) -> Array:
        """Λ of the kernel and of the trend, (2, levels, levels). Column 0 is for f."""
        levels = self.sites.levels
        own = extras[: PER_LEVEL * (levels - 1)].reshape(-1, PER_LEVEL)
        loadings = np.ones((2, levels, levels))
        loadings[:, 1:, 0] = own[:, 0]
        loadings[:, :, 1:] = np.sqrt(own[:, 1:3].T)[:, None] * np.tri(levels)[:, 1:]
        return loadings

    def level_slopes(self, extras: Array) -> Array:
        """The derivatives of both matrices B by the logarithm of each extra."""
        loadings = self.loadings(extras)
        moved = np.zeros((len(extras), *loadings.shape))
        for level in range(1, self.sites.levels):
            first = PER_LEVEL * (level - 1)
            moved[first, :, level, 0] = loadings[:, level, 0]
            for part in (0, 1):
                moved[first + 1 + part, part, :, level] = loadings[part, :, level] / 2
        half = moved @ loadings.mT
        return half + half.mT

    @cached_property
    def _operator(self) -> csr_array:
        size, rows = len(self.sites), np.flatnonzero(self.sites.by != VALUE)
        weights = np.append(np.where(self.is_value, 1.0, 1 / WIDTH), np.full(len(rows), -1 / WIDTH))
        return csr_array((weights, (np.append(np.arange(size), rows), np.arange(len(weights)))))
