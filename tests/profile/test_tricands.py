import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from pbo_hpc.profile.published.tricands import (
    between_runs,
    triangulation_candidates,
    voronoi_candidates,
)


def test_a_triangle_gives_its_centroid_and_a_point_beyond_each_side():
    found = triangulation_candidates(np.array([[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.4, 0.4]]))
    centroids = [[1.4 / 3, 0.8 / 3], [0.8 / 3, 1.4 / 3], [1.4 / 3, 1.4 / 3]]
    fringe = [[0.5, 0.02], [0.02, 0.5], [0.95, 0.95]]
    assert len(found) == 6
    assert cdist(centroids + fringe, found).min(axis=1).max() < 1e-6


def test_one_input_gives_midpoints():
    found = between_runs(np.array([[0.6], [0.2], [0.2]]), np.random.default_rng(0))
    np.testing.assert_allclose(np.sort(found[:, 0]), [0.02, 0.4, 0.96])


def test_voronoi_candidates_mostly_lie_as_near_to_one_run_as_to_another():
    rng = np.random.default_rng(0)
    sites = rng.random((200, 10))
    nearest = np.sort(cdist(voronoi_candidates(sites, 300, rng), sites), axis=1)
    assert np.isclose(nearest[:, 0], nearest[:, 1]).mean() > 0.8


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 40), st.integers(1, 49), st.sampled_from(["any", "ties", "flat", "outside"]))
def test_any_runs_give_a_bounded_set_inside_the_box(runs, dim, kind):
    rng = np.random.default_rng(runs)
    sites = rng.random((runs, dim))
    flat = np.repeat(sites[:, :1], dim, axis=1)
    sites = {"any": sites, "ties": sites.round(), "flat": flat, "outside": 2 * sites - 0.5}[kind]
    found = between_runs(sites, rng)
    assert 0 < len(found) <= 100 * dim
    assert (np.abs(found - 0.5) <= 0.5 + 1e-9).all()
