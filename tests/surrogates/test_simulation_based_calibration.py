"""Simulation-based calibration of `WarpedGP.advance`, the sampler that campaigns run.

Parameters are drawn from the prior, and runs from the model. Among the states that the sampler
gives for those runs, the true parameters must then have a uniform rank (Talts et al. 2018).
"""

import numpy as np
import pytest
from scipy import stats

from pbo_hpc.model.ensemble import THOROUGH
from pbo_hpc.surrogates.default.covariance import total_variance
from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import NUGGET, build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.default.warped import WarpedGP

RUNS = 12


def simulate(prior, rng):
    """The sampler is given standardized outputs, so others are passed over. That biases no rank."""
    while True:
        x = rng.random((RUNS, 2))
        theta = rng.standard_normal(prior.size)
        at = prior.parameters(theta)
        runs = Runs.scale(x, np.zeros((1, RUNS)))
        factor = PathwisePosterior(runs, at).factor
        y = factor @ rng.standard_normal(RUNS) / np.sqrt(total_variance(at) * rng.chisquare(1))
        if abs(y.mean()) < 0.3 and 0.8 < y.std() < 1.25:
            return x, y[None], theta


def ranks(deep, rng):
    """Those of some parameters, of the prior's density and of the likelihood; in (0, 1)."""
    prior, surrogate = build_prior(2, deep), WarpedGP(deep)
    x, y, theta = simulate(prior, rng)
    starts = [surrogate.advance(x, y, None, rng) for _ in range(surrogate.chains)]
    chain = np.vstack([surrogate.advance(x, y, each, rng, THOROUGH.advances) for each in starts])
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
    found = np.array([ranks(deep, rng) for _ in range(30 if deep else 60)])
    assert stats.kstest(found, "uniform", axis=0).pvalue.min() > 0.002
    assert np.abs(found - 0.5).mean() == pytest.approx(0.25, abs=0.03)
