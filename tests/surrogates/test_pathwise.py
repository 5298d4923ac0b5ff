"""Pathwise draws against the exact posterior, which scikit-learn supplies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_t, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from pbo_hpc.surrogates.default.covariance import JITTER
from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.polynomials import basis


def wavy(x):
    return np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]) + x.sum(axis=1) ** 2


def problem(runs, dim, deep, seed=0, **changes):
    x = qmc.LatinHypercube(dim, rng=0).random(runs)
    prior = build_prior(dim, deep)
    theta = 0.5 * np.random.default_rng(seed).standard_normal(prior.size)
    parameters = replace(prior.parameters(theta), **changes)
    return x, PathwisePosterior(Runs.scale(x, wavy(x)), parameters)


def covariance(parameters, points):
    """The prior covariance without noise, from scikit-learn's kernels."""
    features = basis(points).T
    kernel = RBF() + parameters.rough * Matern(parameters.stretch**-0.5, nu=2.5)
    total = 1 + parameters.rough + parameters.trend.sum()
    trend = DotProduct(np.sqrt(total))(features * np.sqrt(parameters.trend))
    return kernel(features @ parameters.warp.T) + trend, parameters.nugget + JITTER * total


def prior_scale(parameters, g):
    return np.mean(g**2, axis=-1) / (1 + parameters.rough + parameters.trend.sum())


def mean_scale(parameters, g, square):
    """The posterior mean of τ², given gᵀ K⁻¹ g."""
    return (square + prior_scale(parameters, g)) / (g.shape[-1] - 1)


def transformed(posterior, y):
    u = (y - posterior.runs.lowest) / posterior.runs.spread
    return posterior.transform.forward(u) - posterior.centre


def pooled_draws(posterior, points):
    rng = np.random.default_rng(1)
    draws = np.vstack([posterior.paths(25, rng)(points) for _ in range(200)])
    return transformed(posterior, draws)


def test_gp_agrees_with_scikit_learn():
    x, posterior = problem(25, 3, False, rough=0.8, stretch=2.0, nugget=1e-4)
    at = replace(posterior.parameters, trend=0 * posterior.parameters.trend)
    posterior = PathwisePosterior(posterior.runs, at)
    lengths = 1 / (np.sqrt(12) * at.warp.sum(axis=1))
    kernel = RBF(lengths) + 0.8 * Matern(lengths / np.sqrt(2), nu=2.5) + ConstantKernel(1.8)
    peer = GaussianProcessRegressor(kernel, alpha=1e-4 + 1.8 * JITTER, optimizer=None)
    peer.fit(x, posterior.g)
    assert posterior.factor == pytest.approx(peer.L_, abs=1e-9)

    points = np.random.default_rng(2).random((30, 3))
    mean, deviation = peer.predict(points, return_std=True)
    deviation *= np.sqrt(mean_scale(at, posterior.g, posterior.g @ peer.alpha_))
    draws = pooled_draws(posterior, points)
    assert (np.abs(draws.mean(axis=0) - mean) < 0.06 * deviation).all()
    assert draws.std(axis=0) == pytest.approx(deviation, rel=0.06)


@pytest.mark.parametrize(
    ("runs", "dim", "deep", "rough"),
    [(20, 3, True, 1.0), (150, 2, False, 50.0), (150, 6, True, 1.0), (40, 2, False, 1e-6)],
    ids=["sparse", "dense", "six inputs", "very smooth"],
)
def test_draws_have_the_exact_mean_variance_and_covariance(runs, dim, deep, rough):
    x, posterior = problem(runs, dim, deep, rough=rough, nugget=0.0)
    points = np.random.default_rng(2).random((20, dim))
    points = np.vstack([points, points + 0.01])
    joint, noise = covariance(posterior.parameters, np.vstack([x, points]))
    among_runs = joint[:runs, :runs] + noise * np.eye(runs)
    weights = np.linalg.solve(among_runs, joint[:runs, runs:])
    square = posterior.g @ np.linalg.solve(among_runs, posterior.g)
    scale = mean_scale(posterior.parameters, posterior.g, square)
    exact = scale * (joint[runs:, runs:] - joint[runs:, :runs] @ weights)
    deviation = np.sqrt(exact.diagonal())

    draws = pooled_draws(posterior, points)
    assert (np.abs(draws.mean(axis=0) - posterior.g @ weights) < 0.07 * deviation).all()
    assert draws.std(axis=0) == pytest.approx(deviation, rel=0.08)
    assert np.corrcoef(draws.T) == pytest.approx(exact / np.outer(deviation, deviation), abs=0.1)


def test_a_draw_is_the_same_function_at_every_call():
    x, posterior = problem(30, 3, True, nugget=0.0)
    paths = posterior.paths(4, np.random.default_rng(0))
    points = np.random.default_rng(1).random((5000, 3))
    assert paths(points)[:, -7:] == pytest.approx(paths(points[-7:]), abs=1e-4)
    assert paths(x) == pytest.approx(np.tile(wavy(x), (4, 1)), abs=0.01)


def test_leave_one_out_matches_solving_without_the_run():
    x, posterior = problem(20, 2, True, nugget=1e-3)
    joint, noise = covariance(posterior.parameters, x)
    joint += noise * np.eye(20)
    draws = transformed(posterior, posterior.leave_one_out(20_000, np.random.default_rng(0)))
    square = posterior.g @ np.linalg.solve(joint, posterior.g)
    scale = mean_scale(posterior.parameters, posterior.g, square)
    for run in range(20):
        rest = np.arange(20) != run
        weights = np.linalg.solve(joint[rest][:, rest], joint[rest, run])
        deviation = np.sqrt(scale * (joint[run, run] - weights @ joint[rest, run]))
        assert draws[:, run].mean() == pytest.approx(
            weights @ posterior.g[rest], abs=deviation / 25
        )
        assert draws[:, run].std() == pytest.approx(deviation, rel=0.03)


def test_forecasts_and_density_agree_with_the_multivariate_t():
    """Integrating τ² out under its prior gives a t with one degree of freedom."""
    x = qmc.LatinHypercube(2, rng=0).random(15)
    prior, runs = build_prior(2, True), Runs.scale(x, wavy(x))

    def log_evidence(posterior, count):
        joint, noise = covariance(posterior.parameters, x[:count])
        scale = prior_scale(posterior.parameters, posterior.g)
        law = multivariate_t(shape=scale * (joint + noise * np.eye(count)), df=1)
        return law.logpdf(posterior.g[:count]) + posterior.transform.log_slope(runs.u[:count]).sum()

    gaps = []
    for theta in 0.5 * np.random.default_rng(0).standard_normal((3, prior.size)):
        posterior = PathwisePosterior(runs, prior.parameters(theta))
        steps = np.diff([log_evidence(posterior, count) for count in range(11, 16)])
        assert posterior.log_forecasts(11) == pytest.approx(steps, abs=1e-4)
        expected = log_evidence(posterior, 15) - theta @ theta / 2
        gaps.append(Density(prior, runs, theta).value - expected)
    assert np.ptp(gaps) < 1e-4
