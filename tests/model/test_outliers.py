"""Which runs are set aside. Each case holds for every one of many seeds."""

import numpy as np
import pytest
from scipy.stats import qmc

from pbo_hpc.model.outliers import BESIDE, beyond_gap, screen

SEEDS = range(20)


def bowl(x):
    return np.sin(4 * x[:, 0]) + 3 * (x[:, 1] - 0.3 - 0.4 * x[:, 0]) ** 2


def design(seed, runs=25, dim=2):
    return qmc.LatinHypercube(dim, rng=seed).random(runs)


def screened(x, values, trusted=()):
    trusted = np.isin(range(len(x)), trusted)
    return screen(x, [np.atleast_2d(values)], trusted, trusted)


def aside(*arguments):
    return np.flatnonzero(screened(*arguments).aside).tolist()


@pytest.mark.parametrize("wild", [[1e30], [25.0], [-25.0], [-6.0], [-25.3, 40.0], [-9999.0] * 4])
def test_wild_outputs_are_set_aside(wild):
    for x in map(design, SEEDS):
        y = bowl(x)
        y[: len(wild)] = wild
        assert aside(x, y) == list(range(len(wild)))


def test_a_wild_vector_is_set_aside():
    for x in map(design, SEEDS):
        y = bowl(x) * np.linspace(1, 2, 12)[:, None]
        y[5:, 3] += 30
        assert aside(x, y) == [3]


@pytest.mark.parametrize(
    "function",
    [
        bowl,
        lambda x: np.exp(12 * x[:, 0] * x[:, 1]),
        lambda x: np.abs(x[:, 1] - x[:, 0]),
        lambda x: 1.0 * (x.sum(axis=1) > 1.6),
        lambda x: bowl(x) + 5000 * (x[:, 0] > 0.8),
    ],
    ids=["smooth", "decades", "kink", "flag", "jump"],
)
def test_real_outputs_are_kept(function):
    designs = [design(seed, 30) for seed in SEEDS]
    assert sum(len(aside(x, function(x))) for x in designs) <= 2


def test_the_long_tail_of_a_real_output_is_kept():
    """The force in a shallow strut grows without bound towards one corner of the box."""
    designs = [design(seed, 60, 4) for seed in SEEDS]
    forces = [(x[:, 0] - 0.4) / (0.03 + x[:, 1] + x[:, 2] ** 2) / (0.2 + x[:, 3]) for x in designs]
    assert sum(len(aside(x, force)) for x, force in zip(designs, forces, strict=True)) <= 6


def test_a_check_confirms_or_refutes_a_good_result_and_clears_no_error_code():
    for x in map(design, SEEDS):
        x = np.vstack([x, x[0] + BESIDE / 2])
        y = bowl(x)
        y[0], y[1] = -30.0, -9999.0
        assert list(screened(x[:-1], y[:-1]).in_doubt[:2]) == [True, False]
        assert aside(x, y) == [0, 1] and not screened(x, y).in_doubt.any()
        y[-1] = -29.0
        assert aside(x, y) == [1]


def test_a_repeat_confirms_a_result_and_so_does_the_user():
    x = design(0)
    y = bowl(x)
    y[0], y[1] = -30.0, 1e10
    assert aside(np.vstack([x, x[0]]), np.append(y, y[0])) == [1]
    assert aside(x, y, [0, 1]) == []


def test_a_gap_is_not_a_wide_range():
    assert not beyond_gap(np.linspace(0, 1e9, 12)).any()
    assert not beyond_gap(np.array([0.0] * 9 + [5.0])).any()
    values = np.array([1e30, 1.0, 2.0, -1e9, 3.0, 1e30, 2.5, 1.5, 1e30, 1e30])
    assert list(beyond_gap(values)) == [1, 0, 0, 1, 0, 1, 0, 0, 1, 1]
