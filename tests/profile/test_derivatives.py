"""Outputs that are derivatives of other outputs."""

import numpy as np
import pytest

from tests.profile.test_real_problems import make

INPUTS = {"z": {"range": (1, 100), "log": True}}
POINTS = [{"c": c, "z": z} for c in (0.2, 0.5, 0.8) for z in (2, 10, 50)]


def run(c, z):
    phase = 4 * c + 0.8 * np.log(z)
    y = 1000 * np.exp(np.sin(phase))
    return {"y": y, "d(y)/d(c)": 4 * y * np.cos(phase), "d(y)/d(z)": 0.8 * y * np.cos(phase) / z}


def told(change, runs=14):
    optimizer = make(runs, runs, inputs=INPUTS, surrogate="gp")
    for index, point in enumerate(optimizer.ask(runs)):
        optimizer.tell(point, change(index, run(**point)))
    return optimizer


def error(optimizer):
    predicted = optimizer.predict(POINTS).y
    return np.abs(predicted / [run(**point)["y"] for point in POINTS] - 1).mean()


def test_derivatives_cut_the_error_though_some_are_missing():
    def patchy(index, outputs):
        return outputs | ({"d(y)/d(c)": np.nan} if index % 4 == 0 else {})

    optimizer = told(patchy)
    assert optimizer.rejected_derivatives() == {}
    assert error(optimizer) < error(told(lambda _, outputs: outputs["y"])) / 5


@pytest.mark.parametrize(("factor", "advice"), [(-1, "sign"), (1000, "unit"), (0.1, "unit")])
def test_derivatives_that_contradict_the_values_are_named_and_left_out(factor, advice):
    optimizer = told(lambda _, out: out | {"d(y)/d(c)": factor * out["d(y)/d(c)"]}, runs=20)
    ((name, why),) = optimizer.rejected_derivatives().items()
    assert name == "d(y)/d(c)" and advice in why
    assert error(optimizer) < 0.01
