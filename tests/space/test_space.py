import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.space import MAX_COLUMNS, Space

MIXED = {
    "bend": (0, 1),
    "radius": {"range": [1e-3, 1e-1], "log": True, "unit": "m"},
    "vanes": {"range": [2, 9], "integer": True},
    "liner": {"choices": ["smooth", "ribbed"]},
    "cores": [2, 8, 4],
    "gas name": "air",
}


def space_of(inputs=MIXED, control=(2.0, 9.0), require=()):
    return Problem.define(
        control={"length": control}, inputs=inputs, minimize="y", require=require
    ).space


def test_corners_decode_to_the_bounds_as_plain_values():
    space = space_of()
    low, high = space.decode([[0, 0, 0, 0, 1, 0, 0], [1, 1, 1, 1, 0, 1, 1]])
    assert json.dumps(list(low.values())) == '[2.0, 0.0, 0.001, 2, "smooth", 2, "air"]'
    assert json.dumps(list(high.values())) == '[9.0, 1.0, 0.1, 9, "ribbed", 8, "air"]'
    assert space.input_of_column == ("length", "bend", "radius", "vanes", "liner", "liner", "cores")
    assert space.inputs[1].unit == "m"


def test_the_middle_of_a_log_range_is_its_geometric_mean():
    space = space_of()
    assert space.decode(np.full((1, space.dim), 0.5))[0]["radius"] == 0.01


@st.composite
def ranges(draw):
    log, integer = draw(st.booleans()), draw(st.booleans())
    if integer:
        low = draw(st.integers(1 if log else -(10**9), 10**9))
        high = low + draw(st.integers(1, 10**6))
    else:
        size = 10.0 ** draw(st.integers(-30, 30))
        low = size * draw(st.floats(1e-3 if log else -1e3, 1e3))
        high = low + size * draw(st.floats(1e-2, 1e6))
    return {"range": [low, high], "log": log, "integer": integer}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ranges(), ranges(), st.integers(0, 100))
def test_any_real_setting_survives_the_round_trip(control, other, seed):
    space = space_of({**MIXED, "other": other}, control)
    unit = space.snap(np.random.default_rng(seed).uniform(-0.2, 1.2, (20, space.dim)))
    points = space.decode(unit)
    assert all(each.contains(point[each.name]) for each in space.settings for point in points)
    np.testing.assert_allclose(space.encode(points), unit, atol=1e-7)
    np.testing.assert_array_equal(space.snap(unit), unit)
    assert [space.parse(point) for point in points] == points


def test_runs_from_a_wider_range_fall_outside_the_cube_and_come_back():
    space = space_of({"vanes": MIXED["vanes"], "radius": MIXED["radius"]})
    point = {"length": 10.0, "vanes": 1, "radius": 1.0}
    unit = space.encode([point])
    assert (np.abs(unit - 0.5) > 0.5).all()
    assert space.decode(unit) == [point]


def test_a_dropped_value_lies_between_or_beyond_the_listed_ones():
    places = space_of(control=[2, 4, 8]).encode_control([0, 2, 3, 4, 8, 16])
    assert (np.diff(places) > 0).all()
    assert places[0] < 0 < 1 < places[-1]


def test_parse_reads_values_as_tables_spell_them():
    point = {"length": "3", "bend": np.float32(0.5), "radius": "1E-2", "vanes": "4.0"}
    parsed = space_of().parse(point | {"liner": " Ribbed", "cores": 8.0})
    assert json.dumps(list(parsed.values())) == '[3.0, 0.5, 0.01, 4, "ribbed", 8, "air"]'


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vanes": 2.5}, "vanes: 2.5 is not a whole number"),
        ({"radius": 0}, "radius: 0 must be above 0"),
        ({"bend": float("nan")}, "bend: nan is not a finite number"),
        ({"bend": None}, "bend: None is not a finite number"),
        ({"liner": "ribed"}, "did you mean 'ribbed'"),
        ({"gas name": "argon"}, "differs from its constant value"),
        ({"bnd": 1}, "did you mean 'bend'"),
    ],
)
def test_parse_names_a_bad_value(change, message):
    space = space_of()
    with pytest.raises(InputError, match=message):
        space.parse(space.decode(np.zeros((1, space.dim)))[0] | change)


@pytest.mark.parametrize(
    ("control", "size", "expected"),
    [
        ((0, 0.4), 5, [0.0, 0.1, 0.2, 0.3, 0.4]),
        ({"choices": [8, 2, 4]}, 41, [2, 4, 8]),
        ({"values": [0.5, 1]}, 41, [0.5, 1]),
        (range(1, 6), 3, [1, 3, 5]),
        ({"range": [1, 41], "integer": True, "log": True}, 41, list(range(1, 42))),
        ({"range": [0, 100], "integer": True}, 3, [0, 50, 100]),
    ],
)
def test_grid(control, size, expected):
    space = space_of(control=control)
    assert space.decode_control(space.grid(size)) == expected


def test_design_is_a_latin_hypercube_with_balanced_discrete_values():
    space = space_of()
    unit = space.design(24, np.random.default_rng(0))
    for column in range(3):
        assert sorted((unit[:, column] * 24).astype(int)) == list(range(24))
    for name, each in {"vanes": 3, "liner": 12, "cores": 8}.items():
        assert set(np.unique(space.columns(unit)[name], return_counts=True)[1]) == {each}


def test_design_fills_a_small_allowed_corner():
    space = space_of({"a": (0, 1), "b": (0, 1)}, require=["a + b < 0.05"])
    points = space.decode(space.design(30, np.random.default_rng(0)))
    assert len({point["a"] for point in points if point["a"] + point["b"] < 0.05}) == 30


def test_design_repeats_only_once_a_discrete_space_is_used_up():
    unit = space_of({"liner": ["a", "b"]}, [1, 2, 3]).design(8, np.random.default_rng(0))
    assert (len(unit), len(np.unique(unit[:6], axis=0))) == (8, 6)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"range": [0, 0.3], "step": 0.1}, [0.0, 0.1, 0.2, 0.3]),
        ({"range": [-0.3, 0.35], "step": 0.15}, [-0.3, -0.15, 0.0, 0.15, 0.3]),
        ({"range": [1000.05, 1000.3], "step": 0.1}, [1000.05, 1000.15, 1000.25]),
        ({"range": [1e-9, 3e-9], "step": 1e-9}, [1e-9, 2e-9, 3e-9]),
        ({"range": [0, 1], "step": 1 / 3}, [0.0, 1 / 3, 2 / 3, 1.0]),
        ({"range": [2, 9], "step": 3, "integer": True}, [2, 5, 8]),
        ({"range": [0.1, 2.1], "step": 1, "log": True}, [0.1, 1.1, 2.1]),
    ],
)
def test_steps_are_tidy_for_an_input_and_for_the_control(spec, expected):
    space = space_of({"plate": spec}, spec)
    assert json.dumps(space.decode_control(space.grid(41))) == json.dumps(expected)
    points = space.decode(space.design(len(expected) ** 2, np.random.default_rng(0)))
    assert sorted({point["plate"] for point in points}) == expected
    assert all(map(space.control.contains, expected))


def test_a_value_between_steps_is_placed_between_them():
    plate = space_of({"plate": {"range": [0, 1], "step": 0.1}}).inputs[0]
    assert (plate.parse("0.25"), plate.parse(3 * 0.1)) == (0.25, 0.3)
    assert not plate.contains(0.25)
    below, between, above = plate.encode([0.2, 0.25, 0.3])[:, 0]
    assert between == pytest.approx((below + above) / 2)


@pytest.mark.parametrize(
    ("spec", "was"),
    [
        ({"range": [120, 250]}, 200),
        ({"range": [120, 250]}, 0),
        ({"range": [1, 4], "step": 0.5}, 1.2),
        ({"values": [2, 4, 8]}, 4),
        ({"choices": [True, False]}, False),
        ({"choices": ["smooth", "ribbed"]}, "ribbed"),
        ({"values": [3]}, 3),
    ],
)
def test_was_fills_in_for_a_point_without_the_input(spec, was):
    space = space_of({"bend": (0, 1), "new": spec | {"was": was}})
    old = {"length": 3.0, "bend": 0.5}
    assert space.parse(old) == old | {"new": was}
    np.testing.assert_array_equal(space.encode([old]), space.encode([old | {"new": was}]))
    (point,) = space.decode(np.zeros((1, space.dim)))
    assert space.parse(point) == point


def test_a_space_travels_to_workers():
    space = space_of(require=["radius * vanes < 0.1"])
    unit = np.random.default_rng(0).random((4, 50, space.dim))
    allowed = pickle.loads(pickle.dumps(space)).allowed(unit)
    assert allowed.shape == (4, 50)
    assert list(allowed.flat) == [p["radius"] * p["vanes"] < 0.1 for p in space.decode(unit)]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ([2, 1], r"reversed; write \[1, 2\]"),
        ([1, 1], "widen the range"),
        ([0, float("nan")], "finite"),
        ([0, float("inf")], "finite"),
        (["0", "1"], "drop the quotes"),
        ([0, "1"], "drop the quotes"),
        ([1], "two numbers"),
        (None, "is not an input"),
        ({"rnage": [0, 1]}, "did you mean 'range'"),
        ({"range": [0, 1], "choices": [1, 2]}, "one of range, choices and values"),
        ({"range": [0, 1], "log": True}, "must start above 0"),
        ({"range": [1, 2], "log": "yes"}, "true or false"),
        ({"range": [0.5, 3], "integer": True}, "whole bounds"),
        ({"range": [0, 1], "unit": 3}, "unit must be text"),
        ({"choices": []}, "not empty"),
        ({"choices": ["a", "a"]}, "twice"),
        ({"choices": [[1], [2]]}, "not a number"),
        ({"values": [1, 2], "log": True}, "goes with range"),
        ({"range": [0, 1], "step": 0}, "step must be a number above 0"),
        ({"range": [0, 1], "step": "0.1"}, "without quotes"),
        ({"range": [0, 1], "step": float("nan")}, "step must be a number above 0"),
        ({"range": [0, 1], "step": 2}, "wider than the range"),
        ({"range": [0, 1], "step": 1e-13}, "too fine"),
        ({"range": [0, 9], "step": 1.5, "integer": True}, "not a whole number"),
        ({"values": [1, 2], "step": 1}, "goes with range"),
        ({"range": [0, 1], "was": "old"}, "was: 'old' is not a finite number"),
        ({"choices": ["ribbed", "plain"], "was": "ribed"}, "was: .*did you mean 'ribbed'"),
        (range(10**12), "more than 10,000"),
    ],
)
def test_a_bad_input_is_named_with_its_fix(spec, message):
    with pytest.raises(InputError, match=rf"^inputs\.bend: .*{message}"):
        space_of({"bend": spec})


@pytest.mark.parametrize(
    ("control", "inputs", "message"),
    [
        ({}, MIXED, "exactly one"),
        ({"a": (0, 1), "b": (0, 1)}, MIXED, "exactly one"),
        ({"a": 3}, MIXED, "control.a: the control must vary"),
        ({"a": ["x", "y"]}, MIXED, "control.a: the control must be numeric"),
        ({"bend": (0, 1)}, MIXED, "inputs.bend: that is the control"),
        ({"a": (0, 1)}, {"b": 3}, "at least one that varies"),
        ({"a": (0, 1)}, {"": (0, 1)}, "can't be a name"),
        ({"a": (0, 1)}, {"b\nc": (0, 1)}, "can't be a name"),
        ({"a": (0, 1)}, {f"z{i}": (0, 1) for i in range(MAX_COLUMNS)}, "the limit is 50"),
    ],
)
def test_a_bad_space_is_refused(control, inputs, message):
    with pytest.raises(InputError, match=message):
        Space.from_specs(control, inputs)
