"""Levels of fidelity and derivatives, against dense algebra and finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.sites import VALUE, Sites
from tests.surrogates.test_pathwise import covariance

RNG = np.random.default_rng(0)
X, LEVEL, BY = RNG.random((24, 2)), RNG.integers(3, size=24), np.resize([VALUE, VALUE, 0, 1], 24)
SITES = Sites(X, LEVEL, BY, 3, True)
PRIOR = build_prior(2, True, 3, True)
THETA = 0.5 * RNG.standard_normal(PRIOR.size)


def observed(x, level, by):
    phase = 3 * x[:, 0] + (2 + 0.2 * level) * x[:, 1]
    return np.where(by == VALUE, np.sin(phase), np.cos(phase) * np.where(by, 2 + 0.2 * level, 3))


def density(theta):
    return Density(PRIOR, Runs.scale(SITES, observed(X, LEVEL, BY)[None]), theta)


def test_the_gradient_agrees_with_finite_differences():
    steps = 1e-4 * np.eye(len(THETA))
    numeric = [(density(THETA + h).value - density(THETA - h).value) / 2e-4 for h in steps]
    assert density(THETA).gradient() == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_derivatives_go_through_the_sampled_transform():
    x, by = np.repeat(X[:8], 3, axis=0), np.resize([VALUE, 0, 1], 24)
    sites, prior = Sites(x, 0 * by, by, 1, True), build_prior(2, True, 1, True)
    runs, theta = Runs.scale(sites, observed(x, 0, by)), THETA[: prior.size] - 0.5
    transform = runs.transform(prior.parameters(theta))

    def g(points):
        return transform.forward((observed(points, 0, VALUE) - runs.lowest) / runs.spread)

    step = 1e-6 * (by[:, None] == np.arange(2))
    expected = np.where(by == VALUE, g(x), (g(x + step) - g(x - step)) / 2e-6)
    assert runs.transformed(transform) == pytest.approx(expected, rel=1e-6)

    def value(theta):
        return Density(prior, runs, theta).value

    numeric = [(value(theta + h) - value(theta - h)) / 4e-3 for h in 2e-3 * np.eye(prior.size)]
    assert Density(prior, runs, theta).gradient() == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_the_curvature_averages_to_the_fisher_information():
    here, rng = density(THETA), np.random.default_rng(0)
    excess = np.mean([here.curvature(rng) for _ in range(200)], axis=0) - np.eye(len(THETA))
    for direction in rng.standard_normal((3, len(THETA))):
        ahead, behind = (density(THETA + way * direction).factor for way in (1e-4, -1e-4))
        change = (ahead @ ahead.T - behind @ behind.T) / 2e-4
        relative = np.linalg.solve(here.factor @ here.factor.T, change)
        fisher = 0.5 * (np.trace(relative @ relative) - np.trace(relative) ** 2 / len(X))
        assert direction @ excess @ direction == pytest.approx(fisher, rel=0.15)


def test_draws_at_each_level_have_the_exact_mean_and_covariance():
    """With equal variances for kernel and trend, the levels' covariance is one factor."""
    extras = np.array([0.9, 0.04, 0.04, 0.09, 0, 1.2, 0.25, 0.25, 0.16, 0, 0, 0, 1e-3])
    at = replace(PRIOR.parameters(THETA), extras=extras, nugget=1e-4)
    loadings = np.array([[1, 0, 0], [0.9, 0.2, 0], [1.2, 0.2, 0.5]])
    point = np.array([[0.3, 0.9]])
    x, level = np.vstack([X, point, point, point]), np.append(LEVEL, [0, 1, 2])
    by = np.append(BY, [VALUE] * 3)
    step = 1e-3 * (by[:, None] == np.arange(2))
    difference = np.hstack([np.diag(np.where(by < 0, 0.5, sign / 2e-3)) for sign in (1, -1)])
    among_points, noise = covariance(at, np.vstack([x + step, x - step]))
    joint = difference @ among_points @ difference.T * (loadings[level] @ loadings[level].T)
    runs = Runs.scale(SITES, (y := observed(X, LEVEL, BY))[None])
    ends = [x + (by >= 0)[:, None] * way * step for way in (5, -5)]
    ahead, behind = (runs.seen.unresolved_at(each).T for each in ends)
    waves = np.where(by[:, None] < 0, ahead, (ahead - behind) / 0.01)
    unresolved = np.array([[0.3, 0.4], [0, 0.4], [0, 0]])[level]
    joint += waves @ waves.T * (unresolved @ unresolved.T)
    inverse = np.linalg.inv(joint[:24, :24] + np.diag(np.where(BY < 0, noise, 1e-3)))
    centre = y[BY < 0].mean()
    g, weights = y - centre * (BY < 0), inverse @ joint[:24, 24:]
    scale = (g @ inverse @ g + np.var(y[BY < 0]) / (1 + at.rough + at.trend.sum())) / 23
    exact = scale * (joint[24:, 24:] - joint[24:, :24] @ weights)
    deviation = np.sqrt(exact.diagonal())

    posterior, rng = PathwisePosterior(runs, at), np.random.default_rng(1)
    blocks = [posterior.paths(32, rng) for _ in range(150)]
    draws = np.array([[paths(point, level=level) for paths in blocks] for level in range(3)])
    draws = draws.reshape(3, -1)
    assert (np.abs(draws.mean(axis=1) - centre - g @ weights) < 0.07 * deviation).all()
    assert draws.std(axis=1) == pytest.approx(deviation, rel=0.08)
    assert np.corrcoef(draws) == pytest.approx(exact / np.outer(deviation, deviation), abs=0.08)


def test_a_derivative_near_zero_is_trusted_no_more_than_the_others():
    y = observed(X, LEVEL, BY)
    y[2] = 0.0
    shares = Runs.scale(SITES, y[None]).seen.noise_shares[-3]
    assert shares[BY == 0] == pytest.approx(np.mean(y[BY == 0] ** 2))
