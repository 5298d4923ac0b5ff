import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from pbo_hpc.surrogates.published.layer import NUGGET, Layer
from pbo_hpc.surrogates.published.neighbours import NONE, nearest_predecessors
from pbo_hpc.surrogates.published.vecchia import Vecchia

KERNEL = Matern(nu=2.5)
seeded = settings(derandomize=True, max_examples=25, deadline=None)


@seeded
@given(st.integers(2, 200), st.integers(1, 6), st.integers(1, 30), st.booleans())
def test_neighbours_are_the_nearest_predecessors(points, dim, size, ties):
    places = np.random.default_rng(points).random((points, dim))
    places = places.round() if ties else places
    distances, known = cdist(places, places), points // 3
    for point, chosen in enumerate(nearest_predecessors(places, size, known), known):
        chosen = chosen[chosen != NONE]
        assert len(set(chosen)) == len(chosen)
        assert (chosen < point).all()
        np.testing.assert_allclose(
            np.sort(distances[point, chosen]), np.sort(distances[point, :point])[:size]
        )


@seeded
@given(st.integers(1, 15), st.integers(1, 25), st.integers(1, 5))
def test_draws_are_exact_when_every_predecessor_is_a_neighbour(known, new, dim):
    rng = np.random.default_rng(new)
    places, y = 3 * rng.random((known + new, dim)), rng.standard_normal(known)
    dense = KERNEL(places) + 1e-4 * np.eye(len(places))
    gain = np.linalg.solve(dense[:known, :known], dense[:known, known:]).T
    vecchia = Vecchia.build(places, nearest_predecessors(places, len(places), known), 1e-4)
    mean = vecchia.colour(np.zeros((new, 1)), y)
    root = vecchia.colour(np.eye(new), y) - mean
    np.testing.assert_allclose(mean[:, 0], gain @ y, atol=1e-6)
    covariance = dense[known:, known:] - gain @ dense[:known, known:]
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-9)


def test_a_few_neighbours_come_close():
    places = 4 * np.random.default_rng(0).random((400, 2))
    root = Vecchia.build(places, nearest_predecessors(places, 25), NUGGET).colour(np.eye(400))
    assert np.abs(root @ root.T - KERNEL(places)).max() < 0.05


def test_repeated_points_get_the_same_draw():
    places = np.tile(np.random.default_rng(0).random((10, 2)), (20, 1))
    vecchia = Vecchia.build(places, nearest_predecessors(places, 50), NUGGET)
    draws = vecchia.colour(np.random.default_rng(1).standard_normal((200, 3)))
    np.testing.assert_allclose(draws[:10], draws[-10:], atol=2e-3)


@pytest.mark.parametrize("approximate", [False, True])
def test_the_density_is_the_multivariate_normal(approximate):
    rng = np.random.default_rng(0)
    places, values = 3 * rng.random((30, 3)), rng.standard_normal(30)
    layer = Layer(nearest_predecessors(places, 30) if approximate else None)
    exact = multivariate_normal(cov=KERNEL(places) + NUGGET * np.eye(30)).logpdf(values)
    assert layer.log_density(places, values) - 15 * np.log(2 * np.pi) == pytest.approx(exact)
