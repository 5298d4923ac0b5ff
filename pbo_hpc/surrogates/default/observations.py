"""How the observations relate to the latent function f: by level of fidelity, and as derivatives.

A coarse level l gives ρₗ f + δ₁ + ... + δₗ, after Kennedy and O'Hagan (2000). Each δ is like f,
with variances of its own for the kernel and for the trend. So each of those parts of the covariance
is multiplied by a matrix B = Λ Λᵀ over the levels.

Many coarse runs settle what f is like, and a few fine ones would then seem to settle δ. So the
finer levels also have a part that level l leaves *unresolved*: fixed random waves, with a
lengthscale that owes nothing to f's. Only runs of those finer levels can show that it is small.

A derivative is a central difference of f between two *points*, which takes it through the deep GP's
warp with no further algebra. Its noise is in proportion to the typical size of its column's
derivatives. In proportion to its own size, it would fit any data better than the function does.

The *extra* parameters are ρ, the three variances and the noise of each coarse level, then the
derivatives' relative noise by column, then their absolute noise.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.sites import VALUE, Sites
from pbo_hpc.surrogates.spectral import spectrum, waves

WIDTH = 0.01  # of a central difference, in the unit cube
DERIVATIVE_JITTER = 100.0  # times that of a value: a difference magnifies rounding
PER_LEVEL = 5
UNRESOLVED_LENGTH = 0.2  # times √dim; a little shorter than f's is expected to be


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

    def unresolved_at(self, points: Array) -> Array:
        """Ψ, (waves, points). With one level there are no waves."""
        if self.sites.levels == 1:
            return np.empty((0, len(points)))
        frequencies, amplitudes = _unresolved_spectrum(points.shape[1])
        return amplitudes * waves(frequencies, np.ascontiguousarray(points.T))

    @cached_property
    def unresolved(self) -> Array:
        """Ψᵀ Ψ, among the points."""
        features = self.unresolved_at(self.points)
        return features.T @ features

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
        """Λ (3, levels, levels) of the kernel, the trend and Ψ. Column 0 is for f."""
        levels = self.sites.levels
        own = extras[: PER_LEVEL * (levels - 1)].reshape(-1, PER_LEVEL)
        loadings, coarser = np.zeros((3, levels, levels)), np.tri(levels)[:, 1:]
        loadings[:2, :, 0] = np.append(1.0, own[:, 0])
        loadings[:, :, 1:] = np.sqrt(own[:, 1:4].T)[:, None] * [coarser, coarser, 1 - coarser]
        return loadings

    def level_slopes(self, extras: Array) -> Array:
        """The derivatives of the matrices B by the logarithm of each extra."""
        loadings = self.loadings(extras)
        moved = np.zeros((len(extras), *loadings.shape))
        for level in range(1, self.sites.levels):
            first = PER_LEVEL * (level - 1)
            moved[first, :, level, 0] = loadings[:, level, 0]
            for part in range(3):
                moved[first + 1 + part, part, :, level] = loadings[part, :, level] / 2
        half = moved @ loadings.mT
        return half + half.mT

    @cached_property
    def _operator(self) -> csr_array:
        size, rows = len(self.sites), np.flatnonzero(self.sites.by != VALUE)
        weights = np.append(np.where(self.is_value, 1.0, 1 / WIDTH), np.full(len(rows), -1 / WIDTH))
        return csr_array((weights, (np.append(np.arange(size), rows), np.arange(len(weights)))))


@cache
def _unresolved_spectrum(dim: int) -> tuple[Array, Array]:
    """Frequencies, and amplitudes that give a variance of 1."""
    frequencies, variances = spectrum(dim, 1.0, 1.0, np.random.default_rng(0))
    amplitudes = np.sqrt(np.tile(variances / variances.sum(), 2))[:, None]
    return frequencies / (UNRESOLVED_LENGTH * np.sqrt(dim)), amplitudes
