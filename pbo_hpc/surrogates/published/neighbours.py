"""Each point's nearest predecessors, on which Vecchia's approximation conditions it."""

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.compilation import compiled
from pbo_hpc.surrogates.kernels import distances_from

NONE = -1  # pads the neighbours of a point that has too few predecessors


def nearest_predecessors(places: Array, size: int, known: int = 0) -> Array:
    """For each point after the first `known`, the indices of the `size` nearest before it."""
    return _nearest(np.ascontiguousarray(places.T), min(size, len(places)), known)


@compiled
def _nearest(columns: Array, size: int, known: int) -> Array:
    """Brute force, which at these sizes beats a tree that would have to grow point by point."""
    points = columns.shape[1]
    neighbours = np.full((points - known, size), NONE, dtype=np.int32)
    r2, kept = np.empty(points), np.ones(size)
    for point in range(known, points):
        distances_from(columns, point, columns, r2[:point])
        chosen = neighbours[point - known]
        farthest = _enclosing(r2[:point], size, guess=0.7 * kept[0])
        kept[:] = farthest
        for other in range(point):
            if r2[other] < farthest:
                _replace_farthest(kept, chosen, r2[other], other)
                farthest = kept[0]
    return neighbours


@compiled
def _enclosing(r2: Array, size: int, guess: float) -> float:
    """A limit with at least `size` of r2 under it. Counting is far cheaper than heap work."""
    for _ in range(12):
        inside = 0
        for j in range(len(r2)):
            inside += r2[j] < guess
        if inside >= size:
            return guess
        guess *= 1.2
    return 1e300


@compiled
def _replace_farthest(kept: Array, chosen: Array, r2: float, index: int) -> None:
    """`kept` is a heap of squared distances, the greatest first, and `chosen` moves with it."""
    slot = 0
    while 2 * slot + 1 < len(kept):
        child = 2 * slot + 1
        child += kept[min(child + 1, len(kept) - 1)] > kept[child]
        if kept[child] <= r2:
            break
        kept[slot], chosen[slot] = kept[child], chosen[child]
        slot = child
    kept[slot], chosen[slot] = r2, index
