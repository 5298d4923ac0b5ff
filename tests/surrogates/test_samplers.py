import numpy as np
from scipy import stats

from pbo_hpc.surrogates.published.samplers import elliptical_slice, sliding_metropolis


def test_metropolis_samples_a_gamma():
    def log_density(value):
        return 2 * np.log(value) - 2 * value

    rng, value, current, values = np.random.default_rng(0), 1.0, log_density(1.0), []
    for _ in range(40_000):
        value, current = sliding_metropolis(log_density, value, current, rng)
        values.append(value)
    assert stats.kstest(values, stats.gamma(3, scale=0.5).cdf).statistic < 0.02


def test_elliptical_slices_sample_a_conjugate_posterior():
    prior, observed, noise = np.array([[1.0, 0.7], [0.7, 1.0]]), np.array([1.5, -0.5]), 0.3
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.eye(2) / noise)

    def log_likelihood(value):
        return -((value - observed) ** 2).sum() / (2 * noise)

    rng, value, values = np.random.default_rng(0), np.zeros(2), []
    current = log_likelihood(value)
    for draw in rng.multivariate_normal(np.zeros(2), prior, 15_000):
        value, current = elliptical_slice(log_likelihood, value, current, draw, rng)
        values.append(value)
    np.testing.assert_allclose(np.mean(values, axis=0), covariance @ observed / noise, atol=0.03)
    np.testing.assert_allclose(np.cov(np.transpose(values)), covariance, atol=0.02)


def test_an_elliptical_slice_stays_put_if_nothing_can_be_evaluated():
    value, _ = elliptical_slice(
        lambda _: np.nan, np.ones(2), 0.0, np.zeros(2), np.random.default_rng(0)
    )
    assert list(value) == [1, 1]
