"""What real solvers do: discrete settings, limits, failures, wild numbers and awkward scales."""

import numpy as np
import pytest

from pbo_hpc import ProfileOptimizer

AT = np.linspace(0, 1, 5)


def bowl(c, z):
    return np.sin(4 * c) + 3 * (z - 0.3 - 0.4 * c) ** 2


def make(runs, initial, **changes):
    arguments = {"control": {"c": (0, 1)}, "inputs": {"z": (0, 1)}, "minimize": "y"}
    return ProfileOptimizer(runs=runs, initial=initial, **arguments | changes)


def spend(optimizer, function, at_a_time=3):
    """The points that were run."""
    points = optimizer.ask(optimizer.initial)
    told = 0
    while told < len(points):
        for point in points[told:]:
            optimizer.tell(point, function(**point))
        told = len(points)
        points += optimizer.ask(min(at_a_time, optimizer.runs - told))
    return points


def test_maximizing_over_mixed_inputs_and_a_listed_control():
    def thrust(stages, radius, vanes, liner, fluid):
        assert radius * vanes < 0.5
        assert fluid == "air"
        shape = (np.log10(radius) + 2) ** 2 + 0.1 * (vanes - 5) ** 2
        return np.sqrt(stages) - shape + 0.5 * (liner == "ribbed")

    inputs = {
        "radius": {"range": [1e-3, 1e-1], "log": True},
        "vanes": {"range": [2, 9], "integer": True},
        "liner": {"choices": ["smooth", "ribbed"]},
        "fluid": "air",
    }
    optimizer = ProfileOptimizer(
        control={"stages": {"values": [1, 4, 9]}},
        inputs=inputs,
        maximize="thrust",
        require=["radius * vanes < 0.5"],
        runs=33,
        initial=24,
    )
    spend(optimizer, thrust)
    profile = optimizer.profile()
    assert list(profile.stages) == [1, 4, 9]
    assert list(profile.thrust) == pytest.approx([1.5, 2.5, 3.5], abs=0.03)
    assert profile.thrust.between(profile.thrust_lower, profile.thrust_upper).all()
    assert (set(profile.vanes), set(profile.liner)) == ({5}, {"ribbed"})


def test_a_small_discrete_space_is_used_up_without_repeats():
    whole = {"range": [1, 3], "integer": True}
    optimizer = make(20, 4, control={"c": whole}, inputs={"z": whole})
    points = spend(optimizer, lambda c, z: c + (z - c) ** 2)
    assert sorted((point["c"], point["z"]) for point in points) == [
        (c, z) for c in (1, 2, 3) for z in (1, 2, 3)
    ]
    assert list(optimizer.profile().z) == [1, 2, 3]


def test_a_requirement_on_an_output_bounds_the_profile_and_can_empty_a_slice():
    optimizer = make(24, 12, require=["heat <= 0.8"])
    spend(optimizer, lambda c, z: {"y": (z - 1) ** 2 + c, "heat": z + c})
    profile = optimizer.profile(AT)
    assert profile.iloc[4, 1:].isna().all()
    assert list(profile.y[:4]) == pytest.approx((AT[:4] + 0.2) ** 2 + AT[:4], abs=0.02)
    assert (profile.z + profile.c <= 0.8)[:4].all()


def test_with_nothing_feasible_the_search_goes_on():
    optimizer = make(10, 8, require=["heat <= -5"])
    assert len(spend(optimizer, lambda c, z: {"y": z, "heat": z + c})) == 10
    assert optimizer.profile([0.5]).y.isna().all()


def test_runs_and_recommendations_keep_out_of_a_failure_region():
    optimizer = make(44, 20)
    points = spend(optimizer, lambda c, z: bowl(c, z) if z < 0.6 else None)
    assert sum(point["z"] >= 0.6 for point in points[20:]) <= 4
    profile = optimizer.profile(AT)
    assert (profile.z < 0.6).all()
    truth = bowl(AT, np.minimum(0.3 + 0.4 * AT, 0.6))
    assert np.abs(profile.y - truth).max() < 0.15
    assert (profile.y_lower <= truth + 1e-3).all()


@pytest.mark.parametrize("wild", [1e30, 25.0, -25.0])
def test_a_wild_output_is_set_aside_and_named(wild):
    optimizer = make(25, 25)
    for index, point in enumerate(optimizer.ask(25)):
        optimizer.tell(point, wild if index == 7 else bowl(**point))
    with pytest.warns(UserWarning, match="1 run"):
        assert optimizer.profile([0.5]).y[0] == pytest.approx(np.sin(2), abs=0.01)
    assert optimizer.outliers() == [7]
    assert abs(optimizer.leave_one_out().predicted[7]) < 4


@pytest.mark.parametrize("depth", [30.0, 1e5])
def test_a_real_well_is_checked_and_taken_back(depth):
    optimizer = make(30, 25)
    points = optimizer.ask(25)
    centre = points[7]

    def well(c, z):
        return bowl(c, z) - depth * max(0, 1 - np.hypot(c - centre["c"], z - centre["z"]) / 0.04)

    for point in points:
        optimizer.tell(point, well(**point))
    assert optimizer.outliers() == [7]
    (check,) = optimizer.ask(1)
    optimizer.tell(check, well(**check))
    assert optimizer.outliers() == []


def test_a_good_result_in_doubt_is_in_the_band_near_it_and_the_user_can_vouch_for_it():
    doubting, trusting = make(25, 25), make(25, 25)
    for point in doubting.ask(24):
        doubting.tell(point, bowl(**point))
        trusting.tell(point, bowl(**point))
    doubting.tell({"c": 0.5, "z": 0.9}, -25.0)
    trusting.tell({"c": 0.5, "z": 0.9}, -25.0, trusted=True)
    with pytest.warns(UserWarning, match="1 run"):
        profile = doubting.profile([0.25, 0.5])
    assert list(profile.y_lower) == pytest.approx([np.sin(1), -25], abs=0.02)
    assert trusting.profile([0.5]).y[0] <= -25 + 1e-9


def test_a_narrow_valley_that_one_run_found_is_followed_along_the_control():
    def valley(c, z):
        return c + (z - 0.3 - 0.3 * c) ** 2 - 3 / (1 + ((z - 0.8) / 0.004) ** 2)

    optimizer = make(26, 13)
    optimizer.tell({"c": 0.5, "z": 0.8}, valley(0.5, 0.8))
    for count in (12, 1, 2, 2, 2, 2):
        for point in optimizer.ask(count):
            optimizer.tell(point, valley(**point))
    profile = optimizer.profile(AT)
    assert optimizer.outliers() == []
    assert (profile.y < valley(AT, 0.8) + 0.01).all()
    assert (profile.y_lower <= valley(AT, 0.8)).all()


def test_a_jump_along_the_control_is_drawn_on_both_sides():
    optimizer = make(30, None)
    spend(optimizer, lambda c, z: c + (z - 0.3 - 0.3 * c) ** 2 + 5000 * (c > 0.8))
    profile = optimizer.profile(np.array([0, 0.25, 0.5, 0.7, 0.9, 1]))
    truth = profile.c + 5000 * (profile.c > 0.8)
    assert optimizer.outliers() == []
    assert truth.between(profile.y_lower, profile.y_upper).all()
    assert list(profile.y) == pytest.approx(list(truth), abs=5000 * 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_band_holds_the_bottom_of_a_crease(seed):
    optimizer = make(30, None, seed=seed)
    spend(optimizer, lambda c, z: abs(40 + 60 * z + 20 * c - 75), at_a_time=1)
    profile = optimizer.profile()
    assert ((profile.y_lower <= 0) & (profile.y_upper >= 0)).mean() >= 0.85
    assert profile.y_upper.median() < 3  # a tenth of the outputs' range


def test_a_slice_is_never_worse_than_a_run_made_in_it():
    whole = {"range": [1, 8], "integer": True}
    optimizer = make(32, 32, control={"c": {"values": [1, 2, 3, 4]}}, inputs={"z": whole})
    spend(optimizer, lambda c, z: 0.2 if (c, z) == (2, 5) else 1 + 1e-4 * np.sin(c * z))
    profile = optimizer.profile()
    assert (profile.y[1], profile.z[1]) == (pytest.approx(0.2, abs=0.01), 5)
    assert (
        profile.y <= [1 + 1e-4 * np.sin(c * np.arange(1, 9)).min() + 1e-12 for c in profile.c]
    ).all()


@pytest.mark.parametrize(("sense", "sign"), [("minimize", 1), ("maximize", -1)])
def test_the_band_crosses_zero_only_where_the_estimate_does(sense, sign):
    def profile(function, inputs):
        optimizer = make(30, 0, **{"minimize": None, sense: "y"})
        for c, z in zip(np.linspace(0, 1, 30), inputs, strict=True):
            optimizer.tell({"c": c, "z": z}, sign * function(c, z))
        return sign * optimizer.profile(AT)[["y", "y_lower", "y_upper"]]

    rng = np.random.default_rng(0)
    crease = profile(lambda c, z: abs(3 * z + c - 2) + 0.01, rng.random(30))
    assert crease.min(axis=None) == 0
    slope = profile(lambda c, z: z + 0.1 * c - 0.3, rng.uniform(0.31, 1, 30))
    assert list(slope.y) == pytest.approx(0.1 * AT - 0.3, abs=0.02)


def test_equal_outputs_leave_the_band_wide():
    optimizer = make(10, 10)
    spend(optimizer, lambda c, z: 3.0)
    assert optimizer.profile([0.5]).iloc[0, 1:4].tolist() == pytest.approx([3, 0, 6])


def test_with_many_inputs_the_search_reaches_the_minimum():
    names = [f"z{index}" for index in range(12)]
    optimizer = make(150, 150, inputs=dict.fromkeys(names, (0, 1)), surrogate="gp")
    spend(optimizer, lambda c, **z: c + np.square(np.array([*z.values()]) - 0.4).sum())
    profile = optimizer.profile(AT)
    assert np.abs(profile.y - AT).max() < 1e-3
    assert ((profile.y_lower <= AT) & (profile.y_upper >= AT)).mean() >= 0.8


def test_a_control_value_whose_outputs_are_all_far_off_is_believed():
    optimizer = make(18, 18, control={"c": {"values": [1, 2, 3]}})
    spend(optimizer, lambda c, z: 1000 * c + (z - 0.5) ** 2)
    assert optimizer.outliers() == []


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0.0), (1e9, 0.0), (1.0, 1e9), (0.0, 0.1)])
def test_scales_offsets_repeats_and_a_constant_output(scale, offset):
    optimizer = make(30, 16)
    points = optimizer.ask(16)
    for point in points + points[:4]:
        optimizer.tell(point, offset + scale * bowl(**point))
    assert len(optimizer.ask(2)) == 2
    profile = optimizer.estimate().profile
    assert np.abs(profile.y - offset - scale * np.sin(4 * profile.c)).max() <= 0.03 * scale


def test_runs_outside_a_narrowed_range_inform_but_are_not_recommended():
    narrow = make(30, 5, inputs={"z": (0.6, 0.7)})
    for point in make(30, 25).ask(25):
        narrow.tell(point, bowl(**point))
    profile = narrow.profile([0.0])
    assert (profile.z[0], profile.y[0]) == pytest.approx((0.6, bowl(0, 0.6)), abs=0.01)


@pytest.mark.slow
def test_many_runs_all_reach_the_posterior():
    optimizer, x = make(500, 10, surrogate="gp"), np.random.default_rng(0).random((400, 2))
    for c, z in x:
        optimizer.tell({"c": c, "z": z}, np.sin(25 * c) * np.cos(20 * z))
    checks = optimizer.leave_one_out()
    assert (checks.predicted - checks.observed).abs().median() < 0.01
