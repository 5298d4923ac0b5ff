import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.errors import InputError
from pbo_hpc.formulas import Formula, Requirement
from pbo_hpc.formulas.branches import branches, violations
from pbo_hpc.problem import Problem

RUN = SimpleNamespace(
    inputs={"c": 0.5, "z": 2.0},
    outputs={"re": [3.0, -6.0, 1.0], "im": [4.0, 8.0, 0.0], "drag": 2.0, "lift": 8.0},
)


def define(minimize="drag", **changes):
    return Problem.define(control={"c": (0, 1)}, inputs={"z": (0, 3)}, minimize=minimize, **changes)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("max(hypot(re, im))", 10),
        ("drag / lift + z", 2.25),
        ("min(re)", -6),
        ("sum(re * im)", -36),
        ("mean(abs(re))", 10 / 3),
        ("rms(re - [3, -4, 1])", math.sqrt(4 / 3)),
        ("re[0] + im[-2]", 11),
        ("max(re[1:])", 1),
        ("sum(max(re, 2))", 7),
        ("max(drag, lift, c)", 8),
        ("mean(drag, lift)", 5),
        ("ratio * 4", 1),
        ("twice", 0.5),
    ],
)
def test_a_formula_has_its_value(text, value):
    formulas = {"twice": "2 * ratio", "ratio": {"formula": "drag / lift", "unit": "1"}}
    assert define(text, formulas=formulas).value(RUN) == pytest.approx(value)


def test_a_condition_on_a_vector_holds_for_every_entry():
    problem = define(require=["re <= 3", "im >= 1", "abs(re) <= im + 1", "not re > 0"])
    assert [line.text for line in problem.broken(RUN)] == ["im >= 1"]


@pytest.mark.parametrize("name", ["CL/CD", "pressure drop", "beam:size", "Cd (total)", "max(T)"])
def test_an_output_may_have_a_name_that_looks_like_a_formula(name):
    run = SimpleNamespace(inputs=RUN.inputs, outputs={name: 7.0})
    problem = define(name)
    assert (problem.needed(run.outputs), problem.value(run)) == ([name], 7.0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"formulas": {"a": "b + 1", "b": "2 * a"}}, "uses itself"),
        ({"formulas": {"z": "drag"}}, "formulas.z: an input"),
        ({"formulas": {"a b": "drag"}}, "can't be a name"),
        ({"formulas": {"a": {"formla": "drag"}}}, "did you mean 'formula'"),
        ({"formulas": {"a": "drag > 1"}}, "is a condition"),
        ({"formulas": {"a": "re[z]"}}, "whole numbers"),
        ({"minimize": "max(abs(re)"}, "minimize .* not a formula"),
        ({"minimize": "drag ^ 2"}, r"write \*\*"),
        ({"outputs": {"drag": {"range": [1, 0]}}}, "outputs.drag.range"),
        ({"formulas": {f"f{i}": f"f{i + 1} + f{i + 1}" for i in range(40)}}, "over 20,000 terms"),
    ],
)
def test_a_bad_formula_is_named_with_its_fix(changes, message):
    with pytest.raises(InputError, match=message):
        define(**changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abs(re)", "3 numbers a run"),
        ("re[3]", "past the end"),
        ("sum(re * [1, 2])", "same length"),
    ],
)
def test_a_formula_that_does_not_fit_the_outputs_says_why(text, message):
    with pytest.raises(InputError, match=message):
        define(text).value(RUN)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(-30, 30), min_size=3, max_size=3), st.sampled_from(["<=", "<", "=="]))
def test_decimals_compare_as_they_are_written(tenths, sign):
    values = {name: np.array([count / 10]) for name, count in zip("abc", tenths, strict=True)}
    expected = eval(f"{tenths[0]} + {tenths[1]} {sign} {tenths[2]}")
    for text in (f"a + b {sign} c", f"3 * (a + b - c) {sign} 0"):
        assert (Requirement.parse("require", text, "abc").margin(values) >= 0) == expected


numbers = st.recursive(
    st.sampled_from(["a", "max(v)", "min(v)", "max(abs(v))", "rms(v)", "2"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(["max", "min"]), inner, inner)
        | st.builds("{}({})".format, st.sampled_from(["abs", "-", "tanh"]), inner)
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(numbers, st.sampled_from([1, -1]))
def test_the_greatest_branch_is_the_value(text, sign):
    rng = np.random.default_rng(0)
    values = {"a": rng.normal(size=(1, 20)), "v": rng.normal(size=(3, 20))}
    formula = Formula.parse("y", f"a + {text}", ())
    greatest = branches(formula.tree, values, sign).max(axis=0)
    assert greatest == pytest.approx(sign * formula.value(values)[0])
    line = Requirement.parse("require", f"-1 <= a + {text} <= 1", ())
    worst = np.vstack(list(violations(line.tree, values))).max(axis=0)
    assert worst == pytest.approx(-line.margin(values))


def test_a_worst_case_has_a_branch_for_each_entry_and_sign():
    tree = Formula.parse("y", "2 * max(abs(v)) + 1", ()).tree
    assert list(branches(tree, {"v": np.array([1.0, -3.0])})) == [3, -5, -1, 7]


def test_kinks_inside_a_worst_case_have_branches_too():
    tree = Formula.parse("y", "10 * max(max(v) / 2, sqrt(max(v)), a)", ()).tree
    found = branches(tree, {"v": np.array([4.0, 9.0]), "a": np.array([1.0])})
    assert list(found) == [20, 45, 20, 30, 10]


def test_a_comment_in_a_formula_ends_with_its_line():
    assert define("y", formulas={"y": "drag  # friction\n + lift  # induced\n"}).value(RUN) == 10


def test_a_name_keeps_its_letters():
    problem = Problem.define(
        control={"c": (0, 1)}, inputs={"µ": (0, 3)}, minimize="ℓ / µ", require=["ℓ > 0", "µ > c"]
    )
    assert problem.needed() == ["ℓ"]
    assert problem.value(SimpleNamespace(inputs={"c": 0, "µ": 2}, outputs={"ℓ": 6})) == 3


def test_a_complex_number_is_refused():
    with pytest.raises(InputError, match="must be real"):
        define("abs(drag + 1j * lift)")


def test_a_formula_is_shown_and_not_an_output_of_its_name():
    assert define(formulas={"lift": "2 * drag"}).quantities(RUN)["lift"] == 4


def test_a_stored_objective_is_of_no_use_to_a_new_formula_of_its_name():
    old, new = (define("y", formulas={"y": text}) for text in ("drag / lift", "drag * lift"))
    assert old.needed({"y": 1}, before=old) == ["y"]
    assert new.needed({"y": 1}, before=old) == ["drag", "lift"]


@pytest.mark.parametrize(("lift", "succeeded"), [(1, True), (math.nan, True), ([1, 9], False)])
def test_the_range_of_an_output_that_is_not_needed_counts_too(lift, succeeded):
    run = SimpleNamespace(inputs=RUN.inputs, outputs={"drag": 2.0, "lift": lift})
    assert define(outputs={"lift": {"range": (0, 5)}}).succeeded(run) == succeeded


def test_a_worst_case_has_the_unit_of_its_vector():
    problem = define("max(re)", outputs={"re": {"unit": "V"}, "im": {"unit": "A"}})
    names = ["max(re)", "min(abs(im))", "re[0]", "max(re) / max(im)", "max(re * im)"]
    assert [problem.unit(name) for name in names] == ["V", "A", "V", "", ""]
