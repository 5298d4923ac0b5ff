"""One answer at each control value, and what is worked out from it, against closed forms."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pbo_hpc import ProfileOptimizer
from tests.profile.test_real_problems import make, spend

EDGE = 0.81


def duct(c, z, w):
    return {"y": (z - 1) ** 2 - 3 * c + 0.5 * (w - c) ** 2 - 1, "heat": np.sin(z) + c}


def truth(c):
    return duct(c, np.arcsin(EDGE - c), c)["y"]


def limited():
    return make(26, 20, inputs={"z": (0, 1), "w": (0, 1)}, require=[f"heat <= {EDGE}"])


@cache
def finished():
    optimizer = limited()
    return optimizer, spend(optimizer, duct)


def test_an_answer_does_not_depend_on_what_else_is_asked():
    optimizer, points = finished()
    other = limited()
    for point in points:
        other.tell(point, duct(**point))
    other.restore(optimizer.state())
    other.ask(1)
    together = other.profile([0.1, 0.33, 0.5, 0.34])
    for row, place in ((1, 0.33), (2, 0.5)):
        assert optimizer.profile([place]).iloc[0].equals(together.iloc[row])
    pd.testing.assert_frame_equal(other.profile(), optimizer.profile(), check_exact=True)
    assert list(together.y) == pytest.approx(truth(together.c), abs=1e-3)
    assert (np.sin(together.z) + together.c <= EDGE).all()


def test_the_optimum_and_the_edge_are_found_between_slices():
    optimizer, _ = finished()
    (edge,), (best,) = optimizer.edges().itertuples(), optimizer.optimum().itertuples()
    assert (edge.c, edge.feasible) == (pytest.approx(EDGE, abs=3e-4), "below")
    assert 0 < edge.c_upper - edge.c_lower < 1e-3
    assert (best.c, best.y) == pytest.approx((EDGE, truth(EDGE)), abs=1e-3)
    assert best.y == pytest.approx(optimizer.profile([best.c]).y[0], abs=1e-9)


def test_inputs_that_matter_and_the_best_single_design():
    optimizer, _ = finished()
    w = optimizer.sensitivity().set_index("input").loc["w"]
    assert EDGE - w.low == pytest.approx(np.sqrt(0.01 * -truth(EDGE) / 0.5), rel=0.12)
    assert (w.held_at, w.cost) == pytest.approx((0.4, 0.5 * 0.4**2), abs=0.02)
    single = optimizer.single_design().dropna(subset="y")
    assert single.c.max() == pytest.approx(0.8)
    assert single[["z", "w"]].to_numpy() == pytest.approx(np.tile([0.01, 0.4], (33, 1)), abs=0.01)


@pytest.mark.parametrize("integer", [False, True])
def test_an_optimum_on_a_limit_of_the_control_is_found(integer):
    optimizer = ProfileOptimizer(
        control={"speed": {"range": (1, 1000), "log": True, "integer": integer}},
        inputs={"x": (0, 1)},
        maximize="y",
        require=["3 * speed <= 186"],
        runs=24,
        initial=21,
    )
    spend(optimizer, lambda speed, x: 2 * speed - 5 * (x - 0.5) ** 2)
    (best,) = optimizer.optimum().itertuples()
    assert best.speed == pytest.approx(62, abs=1e-3)
    assert best.y == pytest.approx(124, rel=0.01)
    assert optimizer.edges().speed[0] == pytest.approx(62, abs=0.01)
