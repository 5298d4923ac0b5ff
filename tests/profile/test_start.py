"""The two stages of the start with levels of fidelity, and the verdict on each coarse level."""

from collections import Counter

import numpy as np
import pytest

from tests.profile.test_real_problems import make

INPUTS = dict.fromkeys(["z", "u", "v", "w"], (0, 1))
MESH = {"cells": {"values": [24, 96], "cost": [1, 8]}}


def fine(c, z, u, v, w):
    return np.exp(2 * c + (z - c) ** 2 + np.sin(3 * u) + v * w)


def unrelated(c, z, u, v, w):
    return 5 + np.sin(91 * c + 57 * z + 33 * u + 71 * v + 13 * w)


COARSE = {
    "good": lambda **point: 1.1 * fine(**point) + 0.2 * point["z"],
    "unrelated": unrelated,
    "constant": lambda **_: 1.0,
    "upside down": lambda **point: 100 - fine(**point),
    "failing": lambda **_: None,
}


def tell(optimizer, point, kinds):
    setting = {name: value for name, value in point.items() if name != "cells"}
    optimizer.tell(point, COARSE.get(kinds.get(point["cells"]), fine)(**setting))


def started(kinds, fidelity=MESH, runs=40, batch=1, **changes):
    """The optimizer at the end of its start, and the points of that."""
    optimizer, points = make(runs, None, inputs=INPUTS, fidelity=fidelity, **changes), []
    while (left := optimizer.initial - len(points)) > 0:
        for point in optimizer.ask(min(batch, left)):
            tell(optimizer, point, kinds)
            points.append(point)
    return optimizer, points


def counts(points):
    return Counter(point["cells"] for point in points)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_good_level_fills_the_space(batch):
    optimizer, points = started({24: "good"}, batch=batch)
    assert counts(points)[24] == 48 and counts(points)[96] <= 8
    assert optimizer.unused_levels() == []


@pytest.mark.parametrize("kind", ["constant", "upside down", "failing"])
def test_without_a_good_level_the_start_is_that_of_the_last_level_alone(kind):
    _, points = started({24: kind})
    alone = make(40, None, inputs=INPUTS)
    expected = [point | {"cells": 96} for point in alone.ask(alone.initial)]
    assert [point for point in points if point["cells"] == 96] == expected
    assert counts(points)[24] <= 6


def test_an_unrelated_level_seldom_gets_more_than_a_few_runs():
    coarse = [counts(started({24: "unrelated"}, seed=seed)[1])[24] for seed in range(20)]
    assert np.median(coarse) <= 8 and np.quantile(coarse, 0.85) <= 12


def test_a_useless_level_leaves_the_model_as_it_would_be_without_it():
    optimizer, points = started({24: "upside down"}, surrogate="gp")
    alone = make(40, None, inputs=INPUTS, surrogate="gp")
    for point in (point.copy() for point in points if point["cells"] == 96):
        del point["cells"]
        alone.tell(point, fine(**point))
    assert optimizer.unused_levels() == [24] and optimizer.outliers() == []
    setting = dict.fromkeys(["c", *INPUTS], 0.5)
    expected = alone.predict([setting]).y
    assert optimizer.predict([setting]).y[0] == pytest.approx(expected[0], rel=0.02)
    assert len(optimizer.leave_one_out().dropna()) == len(points)
    assert set(counts(optimizer.ask(3))) == {96}


def test_the_verdict_changes_with_more_pairs():
    optimizer, _ = started({24: "upside down"})
    for row in np.random.default_rng(0).random((12, 5)):
        setting = dict(zip(["c", *INPUTS], row, strict=True))
        for cells in (24, 96):
            optimizer.tell(setting | {"cells": cells}, 1000 * fine(**setting))
    assert optimizer.unused_levels() == []


def test_the_cheapest_good_one_of_three_named_levels_fills_the_space():
    levels = {"cells": {"values": ["panel", "euler", "rans"], "cost": [1, 4, 32]}}
    optimizer, points = started({"panel": "upside down", "euler": "good"}, levels, surrogate="gp")
    assert counts(points)["euler"] >= 40 and optimizer.unused_levels() == ["panel"]
    assert set(counts(optimizer.ask(3))) <= {"euler", "rans"}
    setting = dict.fromkeys(["c", *INPUTS], 0.5)
    assert optimizer.predict([setting]).y[0] == pytest.approx(fine(**setting), rel=0.02)


def test_a_level_gained_midway_first_repeats_earlier_runs_that_are_still_in_range():
    optimizer = make(40, None, inputs=INPUTS, fidelity=MESH)
    rows = np.random.default_rng(0).random((20, 5)).round(3)
    rows[0, 1] = 1.5
    settings = [dict(zip(["c", *INPUTS], row, strict=True)) for row in rows]
    for setting in settings:
        optimizer.tell(setting, fine(**setting))
    assert optimizer.ask(6) == [setting | {"cells": 24} for setting in settings[1:7]]


def test_a_level_that_predicts_only_a_limit_is_kept():
    optimizer = make(40, None, inputs=INPUTS, fidelity=MESH, require=["lift >= 1"])
    for point in optimizer.ask(12):
        sign = 1 if point["cells"] == 96 else -1
        optimizer.tell(point, {"y": sign * point["z"], "lift": 2 * point["u"]})
    assert optimizer.unused_levels() == []
