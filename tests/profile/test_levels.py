"""Coarse and fine runs in one optimizer."""

import numpy as np
import pytest

from pbo_hpc.errors import InputError, PboError
from pbo_hpc.profile.levels import best_level
from tests.profile.test_real_problems import make

MESH = {"cells": {"values": [24, 96], "cost": [1, 8]}}
AT = np.linspace(0, 1, 11)


def loss(c, z, cells=96):
    return np.sin(6 * c) - np.cos(5 * (z - 0.3 - 0.4 * c)) + (cells == 24) * (0.2 + 0.1 * c * z)


def test_coarse_runs_shape_the_profile_of_the_fine_level():
    optimizer, points = make(10, None, fidelity=MESH, surrogate="gp"), []
    while optimizer.spent <= 9:
        for point in optimizer.ask(1 if points else optimizer.initial):
            optimizer.tell(point, loss(**point))
            points.append(point)
    coarse = sum(point["cells"] == 24 for point in points)
    assert optimizer.spent == len(points) - coarse * 7 / 8
    assert coarse >= 20
    profile = optimizer.profile(AT)
    assert set(profile.cells) == {96}
    assert np.abs(profile.y - np.sin(6 * AT) + 1).max() < 0.03


def test_the_band_allows_for_detail_that_the_coarse_level_lacks():
    """Sixty smooth coarse runs must not persuade the model that the fine level is smooth too."""

    def smooth(c, z):
        return np.sin(3 * c) - np.cos(2.5 * (z - 0.3 - 0.4 * c))

    def detailed(c, z):
        return smooth(c, z) + 0.3 * c * z + 0.02 * np.sin(8 * c + 2) * np.sin(8 * z)

    covered, widths = [], []
    for seed in range(5):
        optimizer = make(20, None, fidelity=MESH, surrogate="gp", seed=seed)
        runs, others = np.random.default_rng(seed).random((2, 60, 2))
        for cells, function, count in [(24, smooth, 60), (96, detailed, 8)]:
            for c, z in runs[:count]:
                optimizer.tell({"c": c, "z": z, "cells": cells}, function(c, z))
        band = optimizer.predict({"c": c, "z": z, "cells": 96} for c, z in others)
        covered.append(
            (band.y_lower <= detailed(*others.T)) & (detailed(*others.T) <= band.y_upper)
        )
        widths.append(band.y_upper - band.y_lower)
    assert np.mean(covered) > 0.88
    assert np.median(widths) < 0.2


def test_a_coarse_level_that_always_fails_is_given_up():
    optimizer = make(12, None, fidelity=MESH, surrogate="gp")
    for point in optimizer.ask(optimizer.initial):
        optimizer.tell(point, loss(**point) if point["cells"] == 96 else None)
    assert [point["cells"] for point in optimizer.ask(3)] == [96] * 3


def test_coarse_runs_alone_give_no_profile():
    optimizer = make(12, None, fidelity=MESH)
    for z in AT:
        optimizer.tell({"c": z, "z": z, "cells": 24}, z)
    with pytest.raises(PboError, match="one of them at the last level"):
        optimizer.profile()


@pytest.mark.parametrize(
    ("correlation", "cost", "level"),
    [(0.9, 1 / 8, 1), (0.3, 1 / 8, 0), (0.9, 0.7, 0), (1, np.inf, 0)],
)
def test_a_level_is_chosen_by_what_it_explains_for_its_cost(correlation, cost, level):
    fine, other = np.random.default_rng(0).standard_normal((2, 1, 2000, 1))
    coarse = correlation * fine + np.sqrt(1 - correlation**2) * other
    assert best_level(fine, np.concatenate([fine, coarse], axis=2), np.array([1, cost])) == level


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fidelity": {"cells": {"values": [24]}}}, "from 2 to 5 levels"),
        ({"fidelity": {"cells": {"values": [96, 24], "cost": [8, 1]}}}, "cheapest to the finest"),
        ({"fidelity": {"cells": {"values": [24, 96], "cost": [1]}}}, "each of the 2 levels"),
        ({"fidelity": {"z": MESH["cells"]}}, "an input has this name"),
        ({"fidelity": MESH, "method": "paper"}, "only one level"),
    ],
)
def test_bad_levels_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make(10, None, **changes)
