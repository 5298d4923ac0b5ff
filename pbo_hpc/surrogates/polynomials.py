"""The polynomials from which the trend and the warp are built.

Each term is a product of two Legendre polynomials, orthonormal on the unit interval. The control
gets higher degrees than the inputs, because the profile is wanted across its whole range.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.compilation import compiled

CONTROL_DEGREE = 6
INPUT_DEGREE = 4
CONTROL_BY_INPUT = ((1, 1), (2, 1), (3, 1), (1, 2))
FEW_COLUMNS = 10  # above this, terms and weights that number dim² are left out


class Term(NamedTuple):
    """P_degree(x[column]) · P_other_degree(x[other])."""

    column: int
    degree: int
    other: int = 0
    other_degree: int = 0


@cache
def terms(dim: int) -> tuple[Term, ...]:
    """All the terms, without the constant."""
    inputs = range(1, dim)
    pairs = combinations(inputs, 2) if dim <= FEW_COLUMNS else ()
    return (
        *(Term(0, degree) for degree in range(1, CONTROL_DEGREE + 1)),
        *(Term(column, degree) for column in inputs for degree in range(1, INPUT_DEGREE + 1)),
        *(Term(0, own, column, other) for column in inputs for own, other in CONTROL_BY_INPUT),
        *(Term(first, 1, second, 1) for first, second in pairs),
    )


def basis(points: Array) -> Array:
    """The terms' values, (terms, points)."""
    return _products(2 * np.ascontiguousarray(points.T) - 1, _indices(points.shape[1]))


@cache
def _indices(dim: int) -> Array:
    return np.array(terms(dim))


@compiled
def _products(t: Array, indices: Array) -> Array:
    dim, size = t.shape
    table = np.ones((dim, CONTROL_DEGREE + 1, size))
    for column in range(dim):
        for k in range(CONTROL_DEGREE):
            # The three-term recurrence of the orthonormal polynomials.
            up = np.sqrt((2 * k + 1) * (2 * k + 3)) / (k + 1)
            back = k / (k + 1) * np.sqrt((2 * k + 3) / abs(2 * k - 1))
            before, last, new = table[column, k - 1], table[column, k], table[column, k + 1]
            for j in range(size):
                new[j] = up * t[column, j] * last[j] - back * before[j]
    out = np.empty((len(indices), size))
    for term in range(len(indices)):
        first = table[indices[term, 0], indices[term, 1]]
        second = table[indices[term, 2], indices[term, 3]]
        for j in range(size):
            out[term, j] = first[j] * second[j]
    return out
