"""The search in each slice, against SciPy and against dense grids."""

import numpy as np
import pytest
from scipy.optimize import minimize

from pbo_hpc import ProfileOptimizer
from pbo_hpc.model.ensemble import THOROUGH
from pbo_hpc.profile.search import sqp
from pbo_hpc.profile.search.evolution import search_slices


def solve(branches, violations, starts, iterations=40):
    def evaluate(rows, tries):
        return branches(tries), violations(tries), np.empty((0, *tries.shape[:2]))

    free = np.ones(starts.shape[1], dtype=bool)
    return sqp.minimize(evaluate, starts, free, lambda x: x.clip(0, 1), iterations, central=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_worst_case_under_curved_limits_agrees_with_slsqp(seed):
    rng = np.random.default_rng(seed)
    centres, holes = rng.uniform(-0.3, 1.3, (6, 4)), rng.uniform(0.3, 0.7, (2, 4))
    weights = np.exp(rng.normal(size=(6, 4)))

    def branches(x):
        return np.moveaxis((weights * np.cosh(2 * (x[..., None, :] - centres))).sum(-1), -1, 0)

    def violations(x):
        return np.moveaxis(1e3 * (((x[..., None, :] - holes) ** 2).sum(-1) - 0.15), -1, 0)

    exact = minimize(
        lambda v: v[-1],
        [*holes.mean(axis=0), 50.0],
        method="SLSQP",
        bounds=[(0, 1)] * 4 + [(None, None)],
        constraints=[
            {"type": "ineq", "fun": lambda v: v[-1] - branches(v[:-1])},
            {"type": "ineq", "fun": lambda v: -violations(v[:-1]) / 1e3},
        ],
        tol=1e-12,
    )
    found = solve(branches, violations, rng.random((20, 4)))
    errors = np.abs(branches(found.points).max(axis=0) / exact.fun - 1)
    assert np.mean(errors < 1e-5) >= 0.8 and errors.max() < 1e-3
    assert (violations(found.points) <= 0).all()


def test_a_narrow_curved_valley_is_followed_to_its_end():
    def valley(x):
        return np.hypot(100 * (x[..., 1] - x[..., 0] ** 2), np.hypot(x[..., 0] - 0.8, 0.1))[None]

    starts = np.random.default_rng(0).random((20, 2))
    found = solve(valley, lambda x: np.empty((0, *x.shape[:2])), starts, iterations=200)
    assert np.mean(found.values < 0.1 + 1e-4) >= 0.8


def test_a_problem_with_nothing_feasible_ends_nearest_to_it():
    found = solve(lambda x: x[None, ..., 0], lambda x: 2.5 - x.sum(-1)[None], np.full((1, 2), 0.3))
    assert found.points[0] == pytest.approx([1, 1])
    assert not found.feasible[0]


def test_each_followed_draw_gets_its_own_global_minimum():
    optimizer = ProfileOptimizer(
        control={"c": (0, 1)}, inputs={"z": (0, 1)}, minimize="y", runs=14, initial=14
    )
    for point in optimizer.ask(14):
        optimizer.tell(point, np.sin(9 * point["z"] + 2 * point["c"]))
    ensemble, grid = optimizer._learner.report().ensemble, np.linspace(0, 1, 10)
    found = search_slices(ensemble, grid, np.random.default_rng(0))
    dense = np.stack(np.meshgrid(grid, np.linspace(0, 1, 400), indexing="ij"), axis=-1)
    followed = np.arange(THOROUGH.blocks * THOROUGH.draws) % THOROUGH.draws < THOROUGH.followed
    minima, exact = (ensemble.draw(each)[0, followed].min(axis=2) for each in (found, dense))
    assert np.mean(minima - exact < 1e-3) > 0.85
