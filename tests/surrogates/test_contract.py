"""What every surrogate of every method must do."""

import io
import pickle
from functools import cache

import numpy as np
import pytest
from scipy.stats import qmc

from pbo_hpc.profile.methods import METHODS

SURROGATES = {
    f"{method}-{name}": surrogate
    for method in ("auto", "paper")
    for name, surrogate in METHODS[method].surrogates.items()
}
X = qmc.LatinHypercube(2, rng=0).random(24)
POINTS = np.random.default_rng(1).uniform(0.1, 0.9, (30, 2))

pytestmark = pytest.mark.parametrize("name", SURROGATES)


def hill(x):
    return 2 * np.sin(3 * x[:, 0] + x[:, 1]) * np.cos(2 * x[:, 1]) - 0.5


@cache
def fitted(name):
    surrogate = pickle.loads(pickle.dumps(SURROGATES[name]))
    chain = surrogate.advance(X, hill(X), None, np.random.default_rng(0))
    return surrogate, chain, surrogate.condition(X, hill(X), chain[-1])


def test_draws_pass_through_the_runs_and_come_near_the_truth_between(name):
    surrogate, chain, posterior = fitted(name)
    rng = np.random.default_rng(0)
    assert np.abs(posterior.paths(8, rng)(X) - hill(X)).max() < 0.02
    draws = np.vstack([surrogate.condition(X, hill(X), s).paths(25, rng)(POINTS) for s in chain])
    errors = np.abs(draws.mean(axis=0) - hill(POINTS))
    assert np.median(errors) < 0.02
    assert np.mean(errors < 2.5 * draws.std(axis=0)) > 0.85


def test_a_seed_fixes_the_chain_and_the_draws(name):
    surrogate, chain, posterior = fitted(name)
    first, second = (
        surrogate.advance(X, hill(X), chain, np.random.default_rng(3)) for _ in range(2)
    )
    assert np.array_equal(first, second)
    assert first.shape == chain.shape and not np.array_equal(first, chain)
    first, second = (posterior.paths(4, np.random.default_rng(3))(POINTS) for _ in range(2))
    assert np.array_equal(first, second)


def test_draws_are_the_same_from_stored_coefficients(name):
    surrogate, chain, posterior = fitted(name)
    stored = io.BytesIO()
    np.savez(stored, **posterior.coefficients(4, np.random.default_rng(3)))
    stored.seek(0)
    again = surrogate.condition(X, hill(X), chain[-1]).paths_of(np.load(stored))
    assert np.array_equal(again(POINTS), posterior.paths(4, np.random.default_rng(3))(POINTS))


def test_draws_can_be_picked_for_all_points_or_for_each(name):
    paths = fitted(name)[2].paths(5, np.random.default_rng(0))
    draws, each = paths(POINTS), np.arange(len(POINTS)) % 5
    assert paths(POINTS, np.array([[3], [1]])) == pytest.approx(draws[[3, 1]])
    assert paths(POINTS, each[None])[0] == pytest.approx(draws[each, range(len(POINTS))])


def test_a_chain_carries_on_to_more_runs_and_ignores_one_that_does_not_fit(name):
    surrogate, chain, _ = fitted(name)
    x, rng = np.vstack([X, POINTS[:2]]), np.random.default_rng(0)
    state = surrogate.advance(x, hill(x), chain, rng)[-1]
    draws = surrogate.condition(x, hill(x), state).paths(8, rng)(x[-2:])
    assert np.abs(draws - hill(x[-2:])).max() < 0.02
    assert np.isfinite(surrogate.advance(X[:5], hill(X[:5]), np.ones((8, 1)), rng)).all()


def test_a_run_is_not_predicted_from_itself_and_a_wrong_one_is_a_surprise(name):
    surrogate, chain, posterior = fitted(name)
    wrong = hill(X)
    wrong[-1] = wrong.min() if wrong[-1] > np.median(wrong) else wrong.max()
    misled = surrogate.condition(X, wrong, chain[-1])
    predicted = np.median(misled.leave_one_out(2000, np.random.default_rng(0)), axis=0)
    assert abs(predicted[-1] - hill(X)[-1]) < 0.25 * abs(wrong[-1] - hill(X)[-1])
    assert misled.log_forecasts(22).shape == (2,)
    assert misled.log_forecasts(22)[-1] < posterior.log_forecasts(22)[-1] - 5
