"""The chance that the solver works, against exact answers and known regions."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from pbo_hpc.model.failures import SAFE, SPARED, Viability, runnable


def learnt(x, works):
    return Viability.learn(x[works], x[~works])


def test_the_chance_agrees_with_rejection_sampling():
    rng = np.random.default_rng(0)
    x, points = rng.random((16, 2)), rng.random((30, 2))
    works = x.sum(axis=1) < 1.1
    viability = learnt(x, works)
    covariance = 1 + Matern(viability.classifier.lengths, nu=2.5)(np.vstack([x, points]))
    signs = rng.multivariate_normal(np.zeros(len(covariance)), covariance, 200_000) > 0
    exact = signs[(signs[:, : len(x)] == works).all(axis=1), len(x) :].mean(axis=0)
    assert viability.chance(points) == pytest.approx(exact, abs=0.08)


@pytest.mark.parametrize("accidents", [0.0, 0.1])
@pytest.mark.parametrize(
    "region",
    [lambda x: x[:, 0] + x[:, 1] ** 2 > 1.1, lambda x: np.hypot(*(x[:, :2] - 0.5).T) < 0.3],
    ids=["corner", "pocket"],
)
def test_likely_settings_work_and_are_most_of_those_that_do(region, accidents):
    failing, found = [], []
    for rng in map(np.random.default_rng, range(8)):
        x, points = rng.random((100, 3)), rng.random((2000, 3))
        chance = learnt(x, ~region(x) & (rng.random(100) >= accidents)).chance(points)
        failing.append([region(points[chance >= level]).mean() for level in (0.975, SAFE)])
        found.append((chance[~region(points)] >= 0.975).mean())
    assert (np.mean(failing, axis=0) < [0.025, 1 - SAFE]).all()
    assert np.mean(found) > 0.5


def test_failures_at_random_rule_out_only_their_own_settings():
    free = []
    for rng in map(np.random.default_rng, range(20)):
        viability = Viability.learn(rng.random((90, 3)), failed := rng.random((10, 3)))
        assert not viability.chance(failed).any()
        free.append((viability.chance(rng.random((200, 3))) > SAFE).all())
    assert np.mean(free) >= 0.9


def test_a_setting_that_worked_on_a_retry_is_viable():
    x = np.random.default_rng(0).random((10, 2))
    assert Viability.learn(x, x[:3]).chance(x).min() == 1


def test_runs_probe_the_boundary_only_while_few_have_failed():
    assert runnable([True] * 40) == 0.5
    assert runnable([True] * 36 + [False] * 4) == 1 - SPARED
