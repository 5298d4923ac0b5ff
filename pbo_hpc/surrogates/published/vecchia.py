"""Vecchia's approximation of a Matérn 5/2 process, in which a value depends on few earlier ones.

    value[i] = Σ_k weights[i, k] · value[neighbours[i, k]] + spread[i] · normal[i]

The cost is linear in the points, and it is exact when every predecessor is a neighbour. See
Sauer, Cooper and Gramacy (2023), *Vecchia-approximated deep Gaussian processes for computer
experiments*. `places` (points, dim) are in units of the lengthscale. The first `known` of them
are conditioned on, so the arrays here have one row for each of the rest.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.compilation import compiled
from pbo_hpc.surrogates.kernels import distances_from, matern
from pbo_hpc.surrogates.published.neighbours import NONE

_compiled = partial(compiled, reorder=True)


@dataclass(frozen=True)
class Vecchia:
    """The conditional distribution of each point given its neighbours, at unit variance."""

    neighbours: Array
    weights: Array
    spread: Array

    @classmethod
    def build(cls, places: Array, neighbours: Array, nugget: float) -> "Vecchia":
        return cls(neighbours, *_regress(np.ascontiguousarray(places), neighbours, nugget))

    def whiten(self, values: Array) -> Array:
        """The independent normals that give `values`, when no point is known."""
        return (values - (self.weights * values[self.neighbours]).sum(axis=1)) / self.spread

    def colour(self, normals: Array, known: Array | None = None) -> Array:
        """Turn normals (points, count) into joint draws, given the first points' values."""
        values = np.empty((len(normals) + (0 if known is None else len(known)), normals.shape[1]))
        first = len(values) - len(normals)
        if known is not None:
            values[:first] = known[:, None]
        np.multiply(normals, self.spread[:, None], out=values[first:])
        _propagate(values, self.neighbours, self.weights)
        return values[first:]


@_compiled
def correlate(r2: Array) -> Array:
    """Replace a vector of squared distances by Matérn 5/2 correlations, and return it."""
    for i in range(len(r2)):
        r2[i] = matern(min(np.sqrt(5 * r2[i]), 45.0))
    return r2


@_compiled
def lower_correlation(columns: Array, nugget: float) -> Array:
    """The lower triangle of the correlations between `columns` (dim, points), for LAPACK."""
    points = columns.shape[1]
    triangle = np.empty(_row(points))
    for i in range(points):
        distances_from(columns, i, columns, triangle[_row(i) : _row(i + 1)])
    correlate(triangle)
    upper = np.zeros((points, points))
    for i in range(points):
        for j in range(i + 1):
            upper[j, i] = triangle[_row(i) + j]
        upper[i, i] += nugget
    return upper.T


@_compiled
def _regress(places: Array, neighbours: Array, nugget: float) -> tuple[Array, Array]:
    points, size = neighbours.shape
    weights, spread = np.zeros((points, size)), np.empty(points)
    columns = np.empty((places.shape[1], size + 1))
    triangle = np.empty(_row(size + 1))
    for point in range(points):
        slots = np.flatnonzero(neighbours[point] != NONE)
        last = len(slots)
        for i in range(last + 1):
            source = neighbours[point, slots[i]] if i < last else len(places) - points + point
            for axis in range(len(columns)):
                columns[axis, i] = places[source, axis]
            distances_from(columns, i, columns, triangle[_row(i) : _row(i + 1)])
        _cholesky(correlate(triangle[: _row(last + 1)]), last + 1, nugget)
        # The factor's last row is (L⁻¹k, spread), and the weights are L⁻ᵀ(L⁻¹k).
        solved = triangle[_row(last) : _row(last + 1)]
        spread[point] = solved[last]
        for i in range(last - 1, -1, -1):
            row = triangle[_row(i) : _row(i + 1)]
            weights[point, slots[i]] = weight = solved[i] / row[i]
            for j in range(i):
                solved[j] -= weight * row[j]
    return weights, spread


@_compiled
def _row(i: int) -> int:
    """Where row i starts in a lower triangle stored row after row."""
    return i * (i + 1) // 2


@_compiled
def _cholesky(triangle: Array, size: int, nugget: float) -> None:
    """Factorize in place. Column by column, so that the sums don't wait for one another."""
    for j in range(size):
        pivot_row = triangle[_row(j) : _row(j + 1)]
        pivot = np.sqrt(max(pivot_row[j] + nugget - _dot(pivot_row, pivot_row, j), nugget))
        pivot_row[j] = pivot
        for i in range(j + 1, size):
            row = triangle[_row(i) :]
            row[j] = (row[j] - _dot(row, pivot_row, j)) / pivot


@_compiled
def _dot(left: Array, right: Array, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += left[k] * right[k]
    return total


@_compiled
def _propagate(values: Array, neighbours: Array, weights: Array) -> None:
    first = len(values) - len(neighbours)
    for point in range(len(neighbours)):
        target = values[first + point]
        for slot in range(neighbours.shape[1]):
            if neighbours[point, slot] != NONE:
                source, weight = values[neighbours[point, slot]], weights[point, slot]
                for draw in range(len(target)):
                    target[draw] += weight * source[draw]
