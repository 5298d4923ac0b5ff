"""Objectives and limits that are formulas of several outputs."""

import numpy as np
import pytest

from pbo_hpc import ProfileOptimizer
from tests.profile.test_real_problems import make, spend

AT = np.linspace(0, 1, 11)
PHASES = np.linspace(0, 1, 9)


def response(c, z):
    return np.sin(3 * (z - 0.2 - 0.4 * c * PHASES)) + 0.2 * PHASES


def errors(optimizer):
    dense = np.linspace(0, 1, 200_001)[:, None]
    truth = np.array([np.abs(response(c, dense)).max(axis=1).min() for c in AT])
    profile = optimizer.profile(AT)
    covered = (profile.y_lower <= truth + 1e-5) & (truth <= profile.y_upper + 1e-5)
    return np.sqrt(np.mean((profile.y - truth) ** 2)), covered.mean()


def test_a_worst_case_is_far_more_accurate_from_its_parts():
    by_parts, whole = make(24, 15, formulas={"y": "max(abs(v))"}), make(24, 15)
    spend(by_parts, lambda c, z: {"v": response(c, z)})
    spend(whole, lambda c, z: np.abs(response(c, z)).max())
    error, coverage = errors(by_parts)
    assert error < errors(whole)[0] / 30
    assert coverage > 0.8


def test_where_the_parts_are_rough_and_the_whole_is_smooth_the_whole_is_used():
    def modes(c, z):
        split = 3 * np.abs(np.sin(9 * z + 7 * c))
        return {"v": np.array([split, -split]) + np.cos(2 * c) + np.cosh(z - c)}

    optimizer = make(24, 24, formulas={"y": "mean(v)"})
    spend(optimizer, modes)
    assert list(optimizer.profile(AT).y) == pytest.approx(np.cos(2 * AT) + 1, abs=0.003)


def test_limits_are_reported_and_what_depends_on_inputs_alone_is_exact():
    optimizer = ProfileOptimizer(
        control={"c": (1, 2)},
        inputs={"z": (0.5, 3)},
        minimize="mass",
        formulas={"mass": "7 * z + abs(c - 1.5)", "peak": "max(stress)"},
        require=["peak <= 1", "sag <= 100"],
        runs=20,
        initial=14,
    )
    spend(optimizer, lambda c, z: {"stress": [c / z] * int(2 + 2 * z), "sag": c**3 / z})
    profile = optimizer.profile(1 + AT)
    assert list(profile)[:5] == ["c", "mass", "mass_lower", "mass_upper", "z"]
    assert list(profile.mass) == pytest.approx(7 * profile.z + np.abs(AT - 0.5), rel=1e-9)
    assert (profile.z >= profile.c).all() and (profile.z / profile.c).median() < 1.01
    assert set(profile.active_limits) == {"peak <= 1"}
    assert list(profile.sag) == pytest.approx(profile.c**3 / profile.z, rel=0.01)
    checks = optimizer.leave_one_out("peak")
    assert np.median(np.abs(checks.predicted / checks.observed - 1)) < 0.01


def test_a_run_with_the_objective_alone_or_an_undefined_one_is_taken():
    optimizer = make(12, 12, formulas={"y": "sqrt(a) / b"})
    points = optimizer.ask(12)
    optimizer.tell(points[0], {"a": -1.0, "b": 1.0})
    optimizer.tell(points[1], np.sqrt(1 + points[1]["z"]) / 2)
    for point in points[2:]:
        optimizer.tell(point, {"a": 1 + point["z"], "b": 2.0})
    assert len(optimizer.leave_one_out()) == 11
    assert optimizer.predict([{"c": 0.5, "z": 0.44}]).y[0] == pytest.approx(0.6, abs=0.002)


def test_a_band_keeps_within_an_outputs_declared_range():
    optimizer = make(10, 10, outputs={"y": {"range": (0, np.inf)}})
    spend(optimizer, lambda c, z: max(0.0, np.sin(7 * z + 3 * c)))
    assert optimizer.profile().y_lower.min() == pytest.approx(0, abs=1e-12)


def test_decimals_that_add_up_to_a_cap_are_allowed():
    tenths = {"values": [0, 0.1, 0.2]}
    optimizer = ProfileOptimizer(
        control={"cap": {"values": [0.2, 0.3]}},
        inputs={"a": tenths, "b": tenths},
        maximize="y",
        require=["a + b <= cap"],
        runs=14,
    )
    assert len(spend(optimizer, lambda cap, a, b: 2 * a + b)) == 14
    assert list(optimizer.profile().y) == pytest.approx([0.4, 0.5], abs=1e-3)


def test_a_mixture_is_optimized_on_its_simplex():
    names, best = ["a", "b", "d", "e"], np.array([0.5, 0.3, 0.2, 0.0])
    optimizer = ProfileOptimizer(
        control={"c": (0, 1)},
        inputs=dict.fromkeys(names, (0, 1)),
        minimize="y",
        require=["a + b + d + e == 1"],
        runs=30,
        initial=27,
    )
    spend(optimizer, lambda c, **x: c + x["e"] + np.square(list(x.values()) - best).sum())
    found = optimizer.profile(AT)[names].to_numpy()
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-10)
    assert np.abs(found - best).max() < 0.02
