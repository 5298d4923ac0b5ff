import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.errors import InputError
from pbo_hpc.formulas import Requirement
from pbo_hpc.problem import Problem

INPUTS = {"a": (0, 1), "n": {"range": [1, 4], "integer": True}, "liner": ["smooth", "ribbed"]}


def problem_with(*lines):
    inputs = INPUTS | {"heated": [True, False], "k": 2}
    return Problem.define(control={"c": (0, 1)}, inputs=inputs, minimize="y", require=lines)


def space_with(*lines):
    return problem_with(*lines).space


terms = st.recursive(
    st.sampled_from(["a", "b", "1", "2"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=4,
)
signs = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
conditions = st.recursive(
    st.builds("a {} {}".format, signs, terms)
    | st.builds("{} {} b {} {}".format, terms, signs, signs, terms),
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(conditions)
def test_the_margin_agrees_with_python_even_on_ties(text):
    a, b = np.mgrid[-2:3, -2:3].reshape(2, -1)
    holds = Requirement.parse("require", text, ["a", "b"]).margin({"a": a[None], "b": b[None]}) >= 0
    assert list(holds) == [eval(text, {"a": x, "b": y}) for x, y in zip(a, b, strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        "liner == 'ribbed' or a < 0.3",
        "liner not in ['ribbed'] and n in (1, 4)",
        "not heated or n ** -1 < 0.4",
        "sqrt(a) * k > sin(pi * c)",
        "max(a, c, 0.4) <= 0.6",
        "n % 2 == 0",
    ],
)
def test_allowed_agrees_with_python_point_by_point(text):
    space = space_with(text)
    unit = np.random.default_rng(0).random((200, space.dim))
    expected = [eval(text, vars(math) | point) for point in space.decode(unit)]
    assert 0 < sum(expected) < 200
    assert list(space.allowed(unit)) == expected


def test_a_setting_where_the_condition_is_undefined_is_not_allowed():
    space = space_with("not sqrt(a - 0.5) > 2")
    unit = np.random.default_rng(0).random((50, space.dim))
    np.testing.assert_array_equal(space.allowed(unit), unit[:, 1] >= 0.5)


def test_other_names_are_outputs_with_a_continuous_margin():
    (line,) = problem_with("a < 0.9", "0.2 <= mach <= 0.6 * a").limits
    assert line.outputs == ("mach",)
    np.testing.assert_allclose(line.margin({"a": 1, "mach": [[0.1, 0.3, 0.9]]}), [-0.1, 0.1, -0.3])
    with pytest.raises(InputError, match="did you mean 'Mach_'"):
        line.margin({"a": 1, "Mach_": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a", "not a comparison"),
        ("a = 1", "not a condition"),
        ("", "not a condition"),
        (3, "as text"),
        ("1 < 2", "names no input"),
        ("a^2 < 1", r"write \*\*"),
        ("(a < 1) & (c < 1)", "'and' and 'or'"),
        ("sqr(a) < 1", "did you mean 'sqrt'"),
        ("sqrt(a, c) < 1", "takes 1 "),
        ("hypot(a) < 1", "takes 2 "),
        ("a.real < 1", "use only names"),
        ("open('x') < a", "unknown function"),
        ("liner * 2 < 1", "numbers only"),
        ("liner == 'ribed'", "did you mean 'ribbed'"),
        ("liner == ribbed", "put ribbed in quotes"),
        ("n in 3", "needs a list"),
        ("a > 9**9**9**9", "none of .* settings tried"),
        ("a" + "+a" * 200 + "<1", "nested"),
        ("a" + " " * 20000 + "<1", "characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named_with_its_fix(text, message):
    with pytest.raises(InputError, match=f"^require.*{message}"):
        space_with(text)
