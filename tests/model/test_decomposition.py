"""What is modelled, for each way that users write an objective and its limits."""

import numpy as np
import pytest

from pbo_hpc.model.decomposition import Decomposition
from pbo_hpc.model.groups import MOST_GROUPS, arrange
from pbo_hpc.model.history import History
from pbo_hpc.problem import Problem


def decompose(minimize, *require, by_parts=True):
    problem = Problem.define(
        control={"c": (0, 1)}, inputs={"z": (0, 1)}, minimize=minimize, require=require
    )
    history, rng = History(problem), np.random.default_rng(0)
    for index in range(6):
        outputs = {name: rng.random() for name in problem.needed()}
        outputs |= {"re": rng.random(4), "im": rng.random(4), "ragged": rng.random(2 + index)}
        history.add({"c": rng.random(), "z": rng.random()}, outputs)
    return Decomposition.of(problem, history.done, by_parts)


@pytest.mark.parametrize(
    ("texts", "forms"),
    [
        (["2 * mass + z"], [[["mass"]]]),
        (["z * c"], [[[]]]),
        (["z + max(hypot(re, im))"], [[["re", "im"], ["max(hypot(re, im))"]]]),
        (["drag / lift", "lift >= z"], [[["drag", "lift"], ["drag / lift"]], [["lift"]]]),
        (["z * max(ragged)"], [[["max(ragged)"]]]),
        (["y", "abs(w) <= c", "ragged <= z"], [[["y"]], [["w"]], [["ragged <= z"]]]),
        (["y", "max(re) <= 2 * z"], [[["y"]], [["re"], ["max(re)"]]]),
        (["y", "mode == 1"], [[["y"]], [["mode == 1"]]]),
    ],
)
def test_outputs_are_modelled_and_inputs_are_computed(texts, forms):
    assert [[list(form.values()) for form in each] for each in decompose(*texts).forms] == forms


def test_vectors_past_the_limit_on_parts_are_reduced_first(monkeypatch):
    monkeypatch.setattr("pbo_hpc.model.decomposition.MOST_PARTS", 7)
    assert set(decompose("max(re) + max(im) + y").forms[0][0].values()) == {"re", "max(im)", "y"}


def test_a_published_surrogate_gets_one_number_for_each_expression():
    data = decompose("max(re) + drag", "max(im) <= z", by_parts=False)
    assert arrange(data, joint=False) == [("max(re) + drag",), ("max(im)",)]


def test_an_output_is_modelled_once_and_many_share_a_few_groups():
    data = decompose("y", *(f"s{index % 25} <= {index}" for index in range(50)))
    groups = arrange(data, joint=True)
    assert groups[0] == ("y",) and len(groups) <= MOST_GROUPS
    assert sorted(sum(groups[1:], ())) == sorted(f"s{index}" for index in range(25))
