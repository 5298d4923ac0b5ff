"""Simulation-based calibration of `WarpedGP.advance`, the sampler that campaigns run.

Parameters are drawn from the prior, and runs from the model. Among the states that the sampler
gives for those runs, the true parameters must then have a uniform rank (Talts et al. 2018).
"""

import numpy as np
import pytest
from scipy import stats

from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.prior import NUGGET, build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.default.warped import WarpedGP
from tests.surrogates.test_pathwise import covariance

RUNS = 12


def ranks(deep, rng):
    """Those of some parameters, of the prior's density and of the likelihood; in (0, 1)."""
    prior, surrogate, x = build_prior(2, deep), WarpedGP(deep), rng.random((RUNS, 2))
    theta = rng.standard_normal(prior.size)
    joint, noise = covariance(prior.parameters(theta), x)
    y = (np.linalg.cholesky(joint + noise * np.eye(RUNS)) @ rng.standard_normal(RUNS))[None]
    chain = surrogate.advance(x, y, surrogate.advance(x, y, None, rng), rng, length=3)
    runs = Runs.scale(x, y)

    def features(theta):
        at, square = prior.parameters(theta), theta @ theta
        likelihood = Density(prior, runs, theta).value + square / 2
        return at.rough, theta[NUGGET], at.trend.sum(), at.weights[0], square, likelihood

    below = (np.array([features(state[:-1]) for state in chain]) < features(theta)).sum(axis=0)
    return (below + rng.random(len(below))) / (len(chain) + 1)


@pytest.mark.parametrize("deep", [False, True])
def test_the_true_parameters_have_uniform_ranks(deep):
    rng = np.random.default_rng(0)
    found = np.array([ranks(deep, rng) for _ in range(60 if deep else 120)])
    assert stats.kstest(found, "uniform", axis=0).pvalue.min() > 0.002
    assert np.abs(found - 0.5).mean() == pytest.approx(0.25, abs=0.03)
