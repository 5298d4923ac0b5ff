import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from benchmarks.exact_draws import WithExactDraws
from pbo_hpc.surrogates.published.layer import MAX_DENSE, NUGGET
from pbo_hpc.surrogates.published.models import PublishedDeepGP, PublishedGP

THETA = np.array([0.3, 0.8])


def smooth(x):
    return np.sin(5 * x[:, 0]) + x[:, -1] ** 2 - 0.4


def regress(x, y):
    kernel = Matern(np.sqrt(THETA), nu=2.5)
    return GaussianProcessRegressor(kernel, alpha=NUGGET, optimizer=None).fit(x, y)


@pytest.mark.parametrize("surrogate", [PublishedGP(), WithExactDraws(PublishedGP())])
def test_joint_draws_match_scikit_learn(surrogate):
    rng = np.random.default_rng(0)
    x, points = rng.random((20, 2)), rng.random((120, 2))
    exact = regress(x, y := smooth(x))
    mean, covariance = exact.predict(points, return_cov=True)
    covariance *= y @ exact.alpha_ / (len(y) - 2)  # the mean of τ²
    posterior = surrogate.condition(x, y, THETA)
    draws = np.vstack([posterior.paths(200, rng)(points) for _ in range(25)])
    deviation = np.sqrt(covariance.diagonal())
    assert np.abs((draws.mean(axis=0) - mean) / deviation).max() < 0.15
    assert np.abs((np.cov(draws.T) - covariance) / np.outer(deviation, deviation)).max() < 0.15


def test_leave_one_out_matches_refitting():
    rng = np.random.default_rng(0)
    x = rng.random((15, 2))
    draws = PublishedGP().condition(x, smooth(x), THETA).leave_one_out(4000, rng)
    for run in range(15):
        others = np.delete(x, run, axis=0)
        (mean,) = regress(others, smooth(others)).predict(x[[run]])
        assert abs(draws[:, run].mean() - mean) < 0.06 * draws[:, run].std()


def test_the_gp_chain_has_the_posterior_that_quadrature_gives():
    x = np.linspace(0, 1, 6)[:, None]
    y, thetas = smooth(x), np.linspace(0.002, 4, 1000)
    density = stats.gamma(1.5, scale=1 / 2.6).pdf(thetas)
    for index, theta in enumerate(thetas):
        kernel = Matern(np.sqrt(theta), nu=2.5)(x) + NUGGET * np.eye(6)
        density[index] *= np.linalg.det(kernel) ** -0.5 * (y @ np.linalg.solve(kernel, y)) ** -3
    chain = PublishedGP(20_000, states=5000).advance(x, y, None, np.random.default_rng(0))
    assert chain.mean() == pytest.approx(np.average(thetas, weights=density), rel=0.1)


def test_the_deep_chain_returns_its_prior_when_one_run_says_nothing():
    x, y = np.array([[0.3]]), np.array([1.0])
    chain = PublishedDeepGP(12_000, states=3000).advance(x, y, None, np.random.default_rng(0))
    _, outer, inner, latent = chain.T
    assert outer.mean() == pytest.approx(1.5 / 0.65, rel=0.15)
    assert inner.mean() == pytest.approx(1.5 / 0.975, rel=0.15)
    assert latent.std() == pytest.approx(1, rel=0.1)


def test_the_deep_gp_beats_the_gp_on_a_step():
    rng = np.random.default_rng(0)
    x, points = np.linspace(0, 1, 24)[:, None], rng.random((200, 1))
    errors = []
    for surrogate in PublishedGP(), PublishedDeepGP():
        y = np.tanh(60 * (x[:, 0] - 0.5))
        states = surrogate.advance(x, y, None, rng)
        draws = np.vstack([surrogate.condition(x, y, row).paths(20, rng)(points) for row in states])
        errors.append(np.abs(draws - np.tanh(60 * (points[:, 0] - 0.5))).mean())
    assert errors[1] < errors[0] / 2


def test_the_deep_chain_carries_on_over_added_runs_and_restarts_on_other_ones():
    x = np.random.default_rng(0).random((14, 2))
    surrogate = PublishedDeepGP(cold_sweeps=40, warm_sweeps=8)

    def advance(runs, chain):
        return surrogate.advance(runs, smooth(runs), chain, np.random.default_rng(1))

    chain = advance(x[:12], None)
    assert advance(x, chain).shape == (8, 2 + 2 + 2 * 14)
    assert not np.array_equal(advance(x, chain), advance(x, None))
    for others in x[:10], x[::-1]:
        np.testing.assert_array_equal(advance(others, chain), advance(others, None))


@pytest.mark.parametrize("surrogate", [PublishedGP(20, states=2), PublishedDeepGP(6, states=2)])
def test_many_runs_are_fitted_by_the_vecchia_likelihood(surrogate):
    rng = np.random.default_rng(0)
    x, points = rng.random((MAX_DENSE + 1, 2)), rng.random((50, 2))
    state = surrogate.advance(x, smooth(x), None, rng)[-1]
    draws = surrogate.condition(x, smooth(x), state).paths(10, rng)(points)
    assert np.abs(draws - smooth(points)).max() < 0.03
