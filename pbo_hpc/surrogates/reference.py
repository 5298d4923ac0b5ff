"""A quick, plain GP, which says what a run should have given before the model is fitted.

It has no sampled transform, which could stretch to take in a wild output. Its kernel is a
polynomial trend plus a Matérn 5/2. A few settings of that are compared by their evidence, on the
outputs and on their logarithms.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.linalg import cholesky

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.covariance import invert
from pbo_hpc.surrogates.default.scaling import typical_parts
from pbo_hpc.surrogates.kernels import blend
from pbo_hpc.surrogates.polynomials import basis, terms

MOST_RUNS = 200  # that it is conditioned on
# The Matérn's lengthscale over √dim, its variance beside the trend's, and the noise beside that.
SETTINGS = tuple(product((0.25, 0.8), (10.0, 0.1, 1e-3), (1e-6, 3e-2)))
STEP = 1e-3  # of central differences
ROUGH = 1e9  # so large a weight on `blend`'s Matérn part that the other drops out


@dataclass(frozen=True)
class Reference:
    """`sign` is that of the values if they are modelled as logarithms, and else 0."""

    x: Array
    rows: Array  # of x, on which it is conditioned
    values: Array  # (parts, runs)
    sign: int
    setting: tuple[float, float, float]
    inverse: Array

    @classmethod
    def fit(cls, x: Array, values: Array, usable: Array | None = None) -> "Reference":
        rows = np.arange(len(x)) if usable is None else np.flatnonzero(usable)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_RUNS), dtype=int)]
        known = values[:, rows]
        signs = [0, *(sign for sign in (1, -1) if (sign * known > 0).all())]
        inverses, log_determinants = _inverses(x[rows].tobytes(), x.shape[1])
        typical, evidence = known[typical_parts(known)], []
        for sign in signs:
            g = np.log(sign * typical) if sign else typical
            g, _, spread = _standardize(g)
            squares = (g @ inverses * g).sum(axis=2) + 1e-300
            jacobian = -len(rows) * np.log(spread).mean()
            if sign:
                jacobian -= np.log(sign * typical).sum(axis=1).mean()
            fit = -0.5 * len(rows) * np.log(squares).mean(axis=1)
            evidence.append(fit - 0.5 * log_determinants + jacobian)
        scale, best = divmod(int(np.argmax(evidence)), len(SETTINGS))
        return cls(x, rows, values, signs[scale], SETTINGS[best], inverses[best])

    def slopes(self) -> Array:
        """Those of the mean at each run, (parts, runs, dim), on the scale that is modelled."""
        g, _, spread = _standardize(self.modelled)
        steps = STEP * np.eye(self.x.shape[1])
        points = self.x[:, None] + np.array([steps, -steps])[:, None]
        across = _covariance(self.x[self.rows], points.reshape(-1, len(steps)), *self.setting[:2])
        means = (spread * (g @ self.inverse @ across)).reshape(len(g), *points.shape[:3])
        return (means[:, 0] - means[:, 1]) / (2 * STEP)

    def unit_slopes(self) -> Array:
        """The derivative of that scale by the value, at each run."""
        return 1 / self.values if self.sign else np.ones_like(self.values)

    @property
    def modelled(self) -> Array:
        known = self.values[:, self.rows]
        return np.log(self.sign * known) if self.sign else known

    def forecasts(self, reach: float) -> Array:
        """Each run's values as the other runs predict them, and `reach` deviations either side.

        The result is (3, parts, runs): the low end, the middle and the high end.
        """
        g, centre, spread = _standardize(self.modelled)
        alpha = g @ self.inverse
        across = _covariance(self.x[self.rows], self.x, *self.setting[:2])
        prior = 1 + self.setting[1] * (1 + self.setting[2]) + np.square(_trend(self.x)).sum(axis=0)
        mean, variance = alpha @ across, prior - (self.inverse @ across * across).sum(axis=0)
        squares = (alpha * g).sum(axis=1, keepdims=True) + np.zeros(len(self.x))
        precision = self.inverse.diagonal()
        mean[:, self.rows], variance[self.rows] = g - alpha / precision, 1 / precision
        squares[:, self.rows] -= alpha**2 / precision
        deviation = np.sqrt(np.abs(squares * variance) / (len(self.rows) - 1))
        ends = centre + spread * (mean + reach * deviation * np.array([-1, 0, 1])[:, None, None])
        return np.sort(self.sign * np.exp(ends.clip(max=300)), axis=0) if self.sign else ends


def _standardize(g: Array) -> tuple[Array, Array, Array]:
    """Each part about its median and over its range, with those two."""
    centre, spread = np.median(g, axis=1, keepdims=True), np.ptp(g, axis=1, keepdims=True) + 1e-300
    return (g - centre) / spread, centre, spread


@lru_cache(maxsize=2)
def _inverses(settings: bytes, dim: int) -> tuple[Array, Array]:
    """For each of SETTINGS, K⁻¹ and log |K|. All of a problem's outputs share them."""
    x = np.frombuffer(settings).reshape(-1, dim)
    factors = [
        cholesky(_covariance(x, x, length, size) + size * noise * np.eye(len(x)), lower=True)
        for length, size, noise in SETTINGS
    ]
    log_determinants = [2 * np.log(factor.diagonal()).sum() for factor in factors]
    return np.array([invert(factor) for factor in factors]), np.array(log_determinants)


def _covariance(left: Array, right: Array, length: float, size: float) -> Array:
    first, second = (
        np.ascontiguousarray(x.T) / (length * np.sqrt(x.shape[1])) for x in (left, right)
    )
    return 1 + _trend(left).T @ _trend(right) + size / ROUGH * blend(first, second, ROUGH, 1.0)


def _trend(x: Array) -> Array:
    """The polynomials, each smaller by a factor e for each degree past the first."""
    orders = np.array([term.degree + term.other_degree for term in terms(x.shape[1])])
    return basis(x.clip(-0.5, 1.5)) * np.exp(1.0 - orders)[:, None]
