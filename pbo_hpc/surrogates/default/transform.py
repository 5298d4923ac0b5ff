"""A sampled, increasing transform of the output.

With u the output scaled to [0, 1] over the runs,

    g(u) = log(u + below) - log(1 + above - u).

A small `below` gives a logarithm, for outputs that span decades. A small `above` gives its mirror
image, for wells in a plateau. When both are large, g is a straight line.

No run says what g is like below the best one. There the formula would either rule out anything past
its pole, or turn a small fall of g into a huge one of u. So it goes on as a straight line, from
where its slope is about twice or half that at the best run.
"""

from dataclasses import dataclass

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import logistic


def least_gaps(u: Array) -> Array:
    """Floors for `below` and `above`.

    Without them the likelihood grows without bound as a pole closes in on tied or clustered
    outputs, and a pole just under the best run would claim that nothing better exists.
    """
    levels = np.unique(u)
    if len(levels) < 3:
        return np.ones(2)
    crowd = max(1, len(levels) // 5)
    ties = int(np.count_nonzero(u == levels[-1]))
    return np.array([levels[crowd], 1 - levels[-1 - min(ties, len(levels) // 2)]]) + 1e-9


@dataclass(frozen=True)
class Transform:
    below: float
    above: float

    def forward(self, u: Array) -> Array:
        return np.log((u + self.below) / (1 - u + self.above))

    def inverse(self, g: Array) -> Array:
        u = (1 + self.below + self.above) * logistic(g.ravel()).reshape(g.shape) - self.below
        end = -np.array(min(self.below / 2, 1 + self.above))
        if (past := u < end).any():
            u[past] = end + (g[past] - self.forward(end)) / np.exp(self.log_slope(end))
        return u

    def log_slope(self, u: Array) -> Array:
        """log dg/du, the Jacobian's share of the likelihood."""
        return np.log(1 / (u + self.below) + 1 / (1 - u + self.above))

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        """Those of `forward` and of `log_slope`, each (2, runs), by `below` and `above`."""
        low, high = 1 / (u + self.below), 1 / (1 + self.above - u)
        moved = np.array([low, -high])
        return moved, moved * moved / -(low + high)


class Identity:
    """In place of a `Transform`, for outputs that share their parameters."""

    def forward(self, u: Array) -> Array:
        return u

    inverse = forward

    def log_slope(self, u: Array) -> Array:
        return np.zeros(u.shape[-1])

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        return np.zeros((2, u.shape[-1])), np.zeros((2, u.shape[-1]))
