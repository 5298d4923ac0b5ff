"""The default surrogates' gradients, sampler and fits."""

import numpy as np
import pytest
from scipy import stats

from pbo_hpc.surrogates.default import warped
from pbo_hpc.surrogates.default.hmc import Sampler
from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.prior import build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.default.transform import Transform
from pbo_hpc.surrogates.default.warped import WarpedGP


def cliff(x):
    return np.tanh(12 * (x[:, 1] + x[:, 2] - 0.7 - 0.6 * x[:, 0] ** 2)) + x[:, 2] ** 2


def density_at(dim, deep, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((25, dim))
    prior, runs = build_prior(dim, deep), Runs.scale(x, cliff(x))
    return (lambda theta: Density(prior, runs, theta)), 0.7 * rng.standard_normal(prior.size)


def fitted_draws(deep, x, y, points):
    rng, surrogate = np.random.default_rng(0), WarpedGP(deep)
    states = np.vstack([surrogate.advance(x, y, None, rng) for _ in range(surrogate.chains)])
    return np.vstack([surrogate.condition(x, y, state).paths(50, rng)(points) for state in states])


@pytest.mark.parametrize(("dim", "deep"), [(3, False), (4, True), (12, True)])
def test_gradient_agrees_with_finite_differences(dim, deep):
    density, theta = density_at(dim, deep, seed=dim)
    steps = 1e-5 * np.eye(len(theta))
    numeric = [(density(theta + step).value - density(theta - step).value) / 2e-5 for step in steps]
    assert density(theta).gradient() == pytest.approx(np.array(numeric), rel=1e-4, abs=1e-4)


def test_curvature_averages_to_the_fisher_information():
    density, theta = density_at(3, True, seed=1)
    here, rng = density(theta), np.random.default_rng(0)
    excess = np.mean([here.curvature(rng) for _ in range(200)], axis=0) - np.eye(len(theta))
    for direction in rng.standard_normal((3, len(theta))):
        direction[3:5] = 0  # the transform's parameters do not act through the covariance
        ahead, behind = (density(theta + way * direction).factor for way in (1e-5, -1e-5))
        change = (ahead @ ahead.T - behind @ behind.T) / 2e-5
        relative = np.linalg.solve(here.factor @ here.factor.T, change)
        fisher = 0.5 * (np.trace(relative @ relative) - np.trace(relative) ** 2 / 25)
        assert direction @ excess @ direction == pytest.approx(fisher, rel=0.15)


def test_hmc_recovers_a_skewed_correlated_distribution():
    """The logarithm of a Gamma(3) variable, and a normal one centred on it."""

    def target(position):
        first, gap = position[0], (position[1] - position[0]) / 0.2
        gradient = np.array([3 - np.exp(first) + gap / 0.2, -gap / 0.2])
        return 3 * first - np.exp(first) - gap**2 / 2, gradient

    sampler, p_values = Sampler(target, lambda _: np.array([[28.0, -25.0], [-25.0, 25.0]]), 3), []
    for rng in map(np.random.default_rng, range(3)):
        first, second = sampler.sample(np.zeros(2), 0.01, 200, 6000, rng)[0][::4].T
        tests = (np.exp(first), stats.gamma(3).cdf), (second - first, stats.norm(0, 0.2).cdf)
        p_values.append([stats.kstest(*test).pvalue for test in tests])
    assert (np.median(p_values, axis=0) > 0.01).all()


@pytest.mark.parametrize(("below", "above"), [(0.01, 50.0), (50.0, 0.01), (3.0, 3.0)])
def test_below_the_best_run_the_transform_has_no_pole_and_no_heavy_tail(below, above):
    transform, u = Transform(below, above), np.linspace(-0.004, 1, 50)
    assert transform.inverse(transform.forward(u)) == pytest.approx(u, abs=1e-9)
    falls = np.geomspace(1e-3, 20, 200)
    straight = -falls / np.exp(transform.log_slope(np.zeros(1)))
    ratios = transform.inverse(transform.forward(np.zeros(1)) - falls) / straight
    assert (ratios > 0.49).all() and (ratios < 2).all()


def test_deep_gp_beats_the_gp_on_a_curved_cliff():
    x, points = np.split(np.random.default_rng(0).random((560, 3)), [60])
    errors = [
        np.abs(np.median(fitted_draws(deep, x, cliff(x), points), axis=0) - cliff(points)).mean()
        for deep in (False, True)
    ]
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("seed", range(6))
def test_noise_is_smoothed_and_not_interpolated(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((80, 2))
    truth = np.sin(3 * x[:, 0]) + x[:, 1] ** 2
    draws = fitted_draws(False, x, truth + rng.normal(0, 0.1, 80), x)
    lower, middle, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    assert np.std(middle - truth) < 0.05
    assert np.mean((lower < truth) & (truth < upper)) > 0.85


def test_outputs_that_span_decades_keep_their_relative_accuracy():
    x, points = np.split(np.random.default_rng(0).random((240, 2)), [40])

    def steep(x):
        return np.exp(6 * np.sin(3 * x[:, 0]) + 4 * x[:, 1])

    predicted = np.median(fitted_draws(False, x, steep(x), points), axis=0)
    assert np.median(np.abs(predicted / steep(points) - 1)) < 0.02


def test_parameters_from_a_subset_still_fit_every_run(monkeypatch):
    monkeypatch.setattr(warped, "MOST_FROM_COLD", 20)
    monkeypatch.setattr(warped, "MOST_RUNS", 40)
    rng, surrogate = np.random.default_rng(0), WarpedGP(deep=False)
    x = rng.random((120, 2))
    y = np.sin(7 * x[:, 0] * x[:, 1]) + np.abs(x[:, 1] - 0.5)
    chain = surrogate.advance(x, y, surrogate.advance(x, y, None, rng), rng)
    draws = surrogate.condition(x, y, chain[-1]).paths(50, rng)(x)
    assert np.abs(draws.mean(axis=0) - y).max() < 0.05
