"""The scale on which an output is modelled: as it is, as its logarithm, or as its reciprocal."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pbo_hpc.surrogates.base import Array

# The ratios of greatest to least below which a logarithm and a reciprocal are not worth a try.
NARROW, WIDE = 1.5, 30.0
FURTHEST = 100.0  # a reciprocal's draws may reach 0; they stand for so many times the largest run


class Kind(IntEnum):
    PLAIN = 0
    LOG = 1
    RECIPROCAL = 2  # it turns a region where the output blows up into a plateau


def kinds_for(values: Array, direction: int) -> list[Kind]:
    """Those that suit an output. `direction` is 1 if lower is better, -1 if higher, else 0."""
    sign = np.sign(values[0, 0])
    if not ((sizes := sign * values) > 0).all():
        return [Kind.PLAIN]
    ratio = (sizes.max(axis=1) / sizes.min(axis=1)).max()
    return list(Kind)[: 1 + int(ratio > NARROW) + int(ratio > WIDE and sign == direction)]


@dataclass(frozen=True)
class Scale:
    """How one output, of any length, is standardized: (h(value / unit) - centre) / size, by entry.

    h is the identity, log(v) or -1 / v. A negative size turns the output over, so that an objective
    is better when lower.
    """

    kind: Kind
    unit: float  # the value that is furthest from 0, or 1 for a plain scale
    centre: Array  # (entries, 1, 1)
    size: Array
    bounds: tuple[float, float] | None

    @classmethod
    def of(
        cls,
        values: Array,
        kind: Kind = Kind.PLAIN,
        direction: int = 0,
        bounds: tuple[float, float] | None = None,
    ) -> "Scale":
        unit = float(values.flat[np.abs(values).argmax()]) if kind else 1.0
        h = _forward(kind, values / unit)
        spread = np.ptp(h, axis=1, keepdims=True)
        # Dividing by the spread first keeps the squares of tiny values above zero.
        size = spread * (h / np.where(spread, spread, np.inf)).std(axis=1, keepdims=True)
        centre = np.where(spread, h.mean(axis=1, keepdims=True), h[:, :1])
        size = np.where(spread, size, 1.0) * (direction or 1) * np.sign(unit)
        return cls(kind, unit, centre[..., None], size[..., None], bounds)

    def standardize(self, values: Array) -> Array:
        return (_forward(self.kind, values / self.unit) - self.centre[..., 0]) / self.size[..., 0]

    def slopes(self, values: Array) -> Array:
        """The derivative of `standardize`."""
        return (values / self.unit) ** -float(self.kind) / (self.unit * self.size[..., 0])

    def restore(self, draws: Array) -> Array:
        """Changes the draws (entries, count, points) in place."""
        draws *= self.size
        draws += self.centre
        if self.kind == Kind.LOG:
            np.exp(np.minimum(draws, 100.0, out=draws), out=draws)
            draws *= self.unit
        elif self.kind == Kind.RECIPROCAL:
            draws = -self.unit / np.minimum(draws, -1 / FURTHEST)
        return draws.clip(*self.bounds, out=draws) if self.bounds else draws


def _forward(kind: Kind, values: Array) -> Array:
    if kind == Kind.PLAIN:
        return values
    return np.log(values) if kind == Kind.LOG else -1 / values
