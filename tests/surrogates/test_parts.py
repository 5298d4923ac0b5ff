"""Several outputs that share one surrogate, against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest

from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from tests.surrogates.test_pathwise import covariance, mean_scale

X = np.random.default_rng(0).random((25, 2))
PRIOR = build_prior(2, True)
THETA = 0.5 * np.random.default_rng(1).standard_normal(PRIOR.size)


def sweep(x, parts):
    return np.sin(np.linspace(1, 6, parts)[:, None] * (x[:, 0] + x[:, 1] ** 2) + x[:, 1])


@pytest.mark.parametrize("parts", [3, 40])
def test_draws_have_the_separable_mean_and_covariance(parts):
    y, points = sweep(X, parts), np.array([[0.1, 0.95], [0.15, 0.9]])
    at = replace(PRIOR.parameters(THETA), nugget=1e-6)
    joint, noise = covariance(at, np.vstack([X, points]))
    inverse, across = np.linalg.inv(joint[:25, :25] + noise * np.eye(25)), joint[:25, 25:]
    centred = y - y.mean(axis=1, keepdims=True)
    mean = y.mean(axis=1, keepdims=True) + centred @ inverse @ across
    squares = centred @ inverse @ centred.T
    factors = np.sqrt(mean_scale(at, centred, squares.diagonal()) / squares.diagonal())
    among_parts = squares * np.outer(factors, factors)
    exact = np.kron(among_parts, joint[25:, 25:] - across.T @ inverse @ across)
    deviation = np.sqrt(exact.diagonal())

    posterior, rng = PathwisePosterior(Runs.scale(X, y), at), np.random.default_rng(2)
    draws = np.hstack([posterior.paths(16, rng)(points) for _ in range(300)])
    draws = draws.transpose(0, 2, 1).reshape(2 * parts, -1)
    assert (np.abs(draws.mean(axis=1) - mean.ravel()) < 0.07 * deviation).all()
    assert draws.std(axis=1) == pytest.approx(deviation, rel=0.1)
    assert np.corrcoef(draws) == pytest.approx(exact / np.outer(deviation, deviation), abs=0.1)


def test_the_gradient_agrees_with_finite_differences():
    runs = Runs.scale(X, sweep(X, 30)).thinned(100)
    assert 1 < runs.independent < 5

    def value(theta):
        return Density(PRIOR, runs, theta).value

    numeric = [(value(THETA + h) - value(THETA - h)) / 2e-5 for h in 1e-5 * np.eye(len(THETA))]
    assert Density(PRIOR, runs, THETA).gradient() == pytest.approx(numeric, rel=1e-4, abs=1e-3)


def test_a_constant_part_stays_constant():
    y = np.vstack([sweep(X, 3), np.zeros(25)])
    posterior = PathwisePosterior(Runs.scale(X, y), PRIOR.parameters(THETA))
    assert not posterior.paths(4, np.random.default_rng(0))(X + 0.01)[-1].any()
