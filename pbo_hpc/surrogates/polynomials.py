"""The polynomials from which the trend and the warp are built.

Each term is a product of two Legendre polynomials, orthonormal on the unit interval. The control
gets higher degrees than the inputs, because the profile is wanted across its whole range.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pbo_hpc.surrogates.base import Array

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


@cache
def _indices(dim: int) -> Array:
    return np.array(terms(dim)).T


def basis(points: Array) -> Array:
    """The terms' values, (terms, points)."""
    t = 2 * np.ascontiguousarray(points.T) - 1
    table = np.empty((CONTROL_DEGREE + 1, *t.shape))
    table[0], table[1] = 1.0, t
    for k in range(1, CONTROL_DEGREE):
        table[k + 1] = (2 * k + 1) / (k + 1) * t * table[k] - k / (k + 1) * table[k - 1]
    table *= np.sqrt(2 * np.arange(CONTROL_DEGREE + 1) + 1)[:, None, None]
    column, degree, other, other_degree = _indices(len(t))
    return table[degree, column] * table[other_degree, other]
