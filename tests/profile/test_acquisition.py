"""The default rule for the next run, and the allowance for runs in flight, on known draws."""

import numpy as np
import pytest

from pbo_hpc.profile.acquisition import acquire
from pbo_hpc.profile.choosing import INFORMS, anticipate
from pbo_hpc.profile.method_parts import Situation

GRID = np.linspace(0, 1, 3)


def normal(means, deviations, seed=0):
    return np.random.default_rng(seed).normal(means, deviations, (2000, 3, 3))


def choice(draws, margins=None, closed=()):
    unused = np.ones((3, 3), dtype=bool)
    for index in closed:
        unused[index] = False
    limits = [] if margins is None else [margins[None]]
    return acquire(Situation(GRID, draws, unused, 0.0, *limits), np.random.default_rng(0))


def test_a_close_rival_is_tried_before_a_hopeless_or_a_known_one():
    deviations = np.full((3, 3), 0.01)
    deviations[1] = 0.01, 1.0, 2.0
    assert choice(normal([0.0, 0.3, 20.0], deviations)) == (1, 1)


def test_a_spread_that_is_all_on_the_high_side_is_no_chance_of_being_low():
    draws = normal(
        [0.0, 0.1, 0.0], np.array([[0.01, 0.01, 1.0], [0.01, 0.3, 1.0], [0.01, 0.01, 1]])
    )
    draws[:, :, 2] = 1 + np.exp(3 * draws[:, :, 2])
    assert choice(draws) == (1, 1)


def test_without_rivals_the_least_certain_recommendation_is_run():
    draws = normal([0.0, 20.0, 20.0], np.array([[0.1], [0.5], [1.0]]))
    assert choice(draws) == (2, 0)
    assert choice(draws, closed=[2]) == (1, 0)


def test_a_run_that_informs_its_neighbours_is_worth_more():
    draws = normal([0.0, 20.0, 20.0], np.array([[1.0], [1.0], [1.1]]))
    assert choice(draws) == (2, 0)
    draws[:, 1] = draws[:, 0]
    assert choice(draws) in [(0, 0), (1, 0)]


def test_an_error_counts_more_where_the_profile_is_small():
    draws = normal(
        np.array([[100.0], [200.0], [400.0]]) + np.array([0, 20, 20]), [[1.0], [0.1], [1.5]]
    )
    unused, rng = np.ones((3, 3), dtype=bool), np.random.default_rng(0)
    assert choice(draws) == (2, 0)
    assert acquire(Situation(GRID, draws, unused, 0.0, zero=0.0), rng) == (0, 0)


def test_no_run_is_spent_where_nothing_can_be_feasible():
    draws = normal([0.0, 20.0, 20.0], np.array([[0.1], [0.5], [5.0]]))
    assert choice(draws, normal(np.array([[9.0], [9.0], [-9.0]]), 1.0, seed=1)) == (1, 0)


def test_a_doubtful_limit_is_settled_where_it_decides_the_profile():
    margins = np.full((3, 3), 9.0)
    margins[1, 0] = 0.0
    assert choice(normal([0.0, 1.0, 2.0], 0.01), normal(margins, 1.0, seed=1)) == (1, 0)


def test_a_run_in_flight_leaves_the_conditional_covariance():
    covariance = np.array([[1.0, 0.8, 0.3], [0.8, 2.0, 0.5], [0.3, 0.5, 1.0]])
    draws = np.random.default_rng(0).multivariate_normal([1, 2, 3], covariance, (1, 50_000))
    far = draws.copy()
    anticipate(draws, np.zeros(3), [0])
    exact = covariance - np.outer(covariance[0], covariance[0])
    assert np.cov(draws[0].T) == pytest.approx(exact, abs=0.03)
    assert draws[0].mean(axis=0) == pytest.approx([1, 2, 3], abs=0.03)
    anticipate(far, np.array([0, 0, 9 * INFORMS]), [0])
    assert far[0].var(axis=0) == pytest.approx([0, exact[1, 1], 1], abs=0.03)


def test_skewed_draws_keep_their_sign_when_a_run_is_in_flight():
    """Their logarithms are normal, so those must have the conditional covariance."""
    logs = np.random.default_rng(0).multivariate_normal([0, 0], [[4, 3], [3, 4]], (1, 50_000))
    anticipate(draws := np.exp(logs), np.zeros(2), [0])
    assert np.log(draws[0]).var(axis=0) == pytest.approx([0, 4 - 9 / 4], abs=0.05)
