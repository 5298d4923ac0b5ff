"""The compiled pieces against library functions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import eval_legendre, expit
from sklearn.gaussian_process.kernels import RBF, Matern

from pbo_hpc.surrogates.default.transform import Transform
from pbo_hpc.surrogates.kernels import blend, logistic
from pbo_hpc.surrogates.polynomials import basis, terms
from pbo_hpc.surrogates.spectral import spectrum, waves


@pytest.mark.parametrize("spread", [1e-3, 1.0, 30.0])
def test_kernels_agree_with_scikit_learn(spread):
    left, right = spread * np.random.default_rng(0).random((2, 40, 3))
    expected = RBF()(left, right) + 2 * Matern(0.5, nu=2.5)(left, right)
    assert blend(left.T.copy(), right.T.copy(), 2.0, 4.0) == pytest.approx(expected, abs=1e-13)


def test_logistic():
    values = np.linspace(-100, 100, 2001)
    assert logistic(values) == pytest.approx(expit(values), abs=1e-14)


def test_basis_is_products_of_orthonormal_legendre_polynomials():
    points = np.random.default_rng(0).random((20, 4))

    def legendre(column, degree):
        return np.sqrt(2 * degree + 1) * eval_legendre(degree, 2 * points[:, column] - 1)

    expected = [legendre(*term[:2]) * legendre(*term[2:]) for term in terms(4)]
    assert basis(points) == pytest.approx(np.array(expected))


def test_waves_keep_single_precision_at_high_frequencies():
    rng = np.random.default_rng(0)
    frequencies, latent = 1e4 * rng.normal(size=(30, 3)), rng.random((3, 200))
    phase = frequencies @ latent
    expected = np.vstack([np.cos(phase), np.sin(phase)])
    assert waves(frequencies, latent) == pytest.approx(expected, abs=6e-7)


@pytest.mark.parametrize("nodes", [2, 8])
def test_spectrum_averages_to_the_kernel(nodes):
    rng = np.random.default_rng(0)
    latent = rng.random((nodes, 10))
    spectra = [spectrum(nodes, 0.5, 3.0, rng) for _ in range(300)]
    mean = np.mean([variances @ np.cos(each @ latent) for each, variances in spectra], axis=0)
    assert mean == pytest.approx(blend(np.zeros((nodes, 1)), latent, 0.5, 3.0)[0], abs=0.03)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-12, 8), st.floats(-12, 8))
def test_transform_increases_inverts_and_knows_its_slope(below, above):
    transform = Transform(np.exp(below), np.exp(above))
    u = np.linspace(0.01, 0.99, 30)
    g = transform.forward(u)
    assert (np.diff(g) > 0).all()
    assert transform.inverse(g) == pytest.approx(u, abs=1e-9)
    slope = (transform.forward(u + 1e-5) - transform.forward(u - 1e-5)) / 2e-5
    assert np.exp(transform.log_slope(u)) == pytest.approx(slope, rel=1e-5)
