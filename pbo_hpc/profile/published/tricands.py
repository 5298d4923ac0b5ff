"""Candidates that lie between the runs, and between the runs and the box.

Triangulation candidates are from Gramacy, Sauer and Wycoff (2022). A triangulation's size grows
exponentially with the dimension, so past MAX_SITES the Voronoi candidates of Wycoff et al. (2024)
take their place. `sites` (sites, dim) are the runs' nuisance columns.
"""

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

from pbo_hpc.surrogates.base import Array

PER_DIMENSION = 100
FRINGE = 0.9  # how far a candidate outside the runs' hull goes towards the box
MAX_SITES = {2: 50_000, 3: 10_000, 4: 1500, 5: 500, 6: 160, 7: 70}  # about half a second each


def between_runs(sites: Array, rng: np.random.Generator) -> Array:
    """At most PER_DIMENSION candidates for each dimension."""
    sites = np.unique(np.clip(sites, 0.0, 1.0), axis=0)
    dim = sites.shape[1]
    most = PER_DIMENSION * dim
    if dim == 1:
        found = _midpoints(sites)
    elif dim + 1 < len(sites) <= MAX_SITES.get(dim, 0) and _spans_its_space(sites):
        found = triangulation_candidates(sites)
    else:
        found = voronoi_candidates(sites, most, rng)
    return found if len(found) <= most else rng.choice(found, most, replace=False)


def triangulation_candidates(sites: Array) -> Array:
    """Each Delaunay simplex's centroid, then a point outside each facet of the hull."""
    # Joggled input ("QJ") keeps Qhull quick and safe on the ties that discrete inputs make.
    centroids = sites[Delaunay(sites, qhull_options="QJ").simplices].mean(axis=1)
    hull = ConvexHull(sites, qhull_options="QJ")
    centres, normals = sites[hull.simplices].mean(axis=1), hull.equations[:, :-1]
    return np.vstack([centroids, centres + FRINGE * _reach(centres, normals)[:, None] * normals])


def voronoi_candidates(sites: Array, count: int, rng: np.random.Generator) -> Array:
    """Walk from random sites in random directions until another site is as near, or the box is."""
    starts = rng.choice(sites, count)
    directions = rng.random(starts.shape) - starts
    # Site s is as near as the start p after t = |s - p|² / (2 u·(s - p)) along direction u.
    steps = np.empty(count)
    for walk, (start, direction) in enumerate(zip(starts, directions, strict=True)):
        offsets = sites - start
        ahead = offsets[offsets @ direction > 0]
        steps[walk] = np.min((ahead**2).sum(axis=1) / (2 * ahead @ direction), initial=np.inf)
    return starts + np.minimum(steps, FRINGE * _reach(starts, directions))[:, None] * directions


def _midpoints(sites: Array) -> Array:
    """In one dimension the sites come sorted, and the hull's facets are the two outer ones."""
    low, high = sites[:1], sites[-1:]
    return np.vstack([(sites[:-1] + sites[1:]) / 2, low - FRINGE * low, high + FRINGE * (1 - high)])


def _reach(starts: Array, directions: Array) -> Array:
    """How many times its direction takes each start to the box."""
    room = np.where(directions > 0, 1 - starts, starts)
    unbounded = np.full(starts.shape, np.inf)
    return np.divide(room, np.abs(directions), out=unbounded, where=directions != 0).min(axis=1)


def _spans_its_space(sites: Array) -> bool:
    """Not so with a category, whose columns add up to one."""
    return bool(np.linalg.matrix_rank(sites - sites[0], tol=1e-6) == sites.shape[1])
