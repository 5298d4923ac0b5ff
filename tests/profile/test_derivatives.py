"""Outputs that are derivatives of other outputs."""

import numpy as np
import pytest

from benchmarks.physical.cost.trial import Simulator
from pbo_hpc import ProfileOptimizer
from pbo_hpc.model import derivatives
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


def of_parts(c, z):
    """Two vectors of one length, of which only the first has derivatives, and a number."""
    return {
        "a": [np.sin(3 * c) + z / 50, c * z],
        "d(a)/d(c)": [3 * np.cos(3 * c), z],
        "d(a)/d(z)": [1 / 50, c],
        "b": [c + z, c - z],
        "e": np.exp(c),
        "d(e)/d(c)": np.exp(c),
    }


def model_of(function, runs=12, **settings):
    optimizer = make(runs, runs, inputs=INPUTS, surrogate="gp", **settings)
    points = optimizer.ask(runs)
    for point in points:
        optimizer.tell(point, function(**point))
    c, z = np.array([[point["c"], point["z"]] for point in points]).T
    return optimizer._learner.model(), c, z


def test_a_formula_that_is_modelled_whole_gets_derivatives_by_the_chain_rule():
    model, c, z = model_of(of_parts, minimize="a[0] * z + a[1]", require=["a[1] <= e"])
    by_c, by_z = model.derivatives.slopes["a[0] * z + a[1]"][0].T
    assert by_c == pytest.approx(3 * np.cos(3 * c) * z + z, rel=1e-5)
    assert by_z == pytest.approx((np.sin(3 * c) + z / 25 + c) * z * np.log(100), rel=1e-5)
    by_c, by_z = model.derivatives.slopes["a[1] <= e"][0].T
    assert by_c == pytest.approx(np.exp(c) - z, rel=1e-5) and np.isnan(by_z).all()


def test_an_output_without_derivatives_does_not_cost_its_like_theirs():
    model, _, _ = model_of(of_parts, minimize="sum(a * b)")
    assert len(model.groups["a",].x) == 3 * 12 and len(model.groups["b",].x) == 12


@pytest.mark.parametrize(("formula", "used"), [("p * q", True), ("2 * p", False)])
def test_a_formulas_own_derivative_is_used_or_else_named(formula, used):
    def product(c, z):
        return {"p": c + z, "q": 2.0 + c, "d(y)/d(c)": 2 + 2 * c + z}

    model, c, z = model_of(product, formulas={"y": formula})
    assert list(model.derivatives.rejected) == ([] if used else ["d(y)/d(c)"])
    if used:
        assert model.derivatives.slopes[formula][0, :, 0] == pytest.approx(2 + 2 * c + z)


def test_past_the_limit_the_newest_runs_keep_their_derivatives(monkeypatch):
    monkeypatch.setattr(derivatives, "MOST_USED", 9)
    model, _, _ = model_of(run)
    assert np.bincount(model.groups["y",].runs).tolist() == [1] * 8 + [3] * 4


def test_levels_derivatives_a_formula_and_a_limit_work_in_one_model():
    def wing(c, z, cells=96):
        bias = 1.1 if cells == 24 else 1.0
        drag, lift = bias * np.exp(np.sin(3 * c) + z**2), np.sin(z) / bias
        slopes = {"d(drag)/d(c)": 3 * np.cos(3 * c) * drag, "d(drag)/d(z)": 2 * z * drag}
        return {"drag": drag, "lift": lift, "d(lift)/d(z)": np.cos(z) / bias} | slopes

    optimizer = make(
        8,
        None,
        fidelity={"cells": {"values": [24, 96], "cost": [1, 8]}},
        formulas={"y": "drag * (1 + lift)"},
        require=["lift >= 0.2 + 0.4 * c"],
        surrogate="gp",
    )
    for count in (optimizer.initial, 4, 4):
        for point in optimizer.ask(count):
            optimizer.tell(point, wing(**point))
    profile = optimizer.profile([0.1, 0.5, 0.9])
    least = 0.2 + 0.4 * profile.c
    truth = wing(profile.c, np.arcsin(least))["drag"] * (1 + least)
    assert list(profile.y) == pytest.approx(list(truth), rel=0.03)
    assert (wing(profile.c, profile.z)["lift"] >= least).all()


def test_right_derivatives_are_kept_where_few_runs_mislead_the_plain_gp():
    """The later runs all lie on two faces of the box, as runs near a profile often do."""
    ends = [(0.13, 0.48), (0.71, 0.56), (0, 0.29), (1, 0.65), (0.23, 0.42), (0.5, 0.53)]
    unit = [
        [0.40, 0.60, 0.63, 0.93, 0.18],
        [0.70, 0.41, 1.00, 0.13, 0.09],
        [0.52, 0.22, 0.85, 0.70, 0.87],
        [0.96, 0.47, 0.38, 0.48, 0.55],
        [0.79, 0.77, 0.52, 0.22, 0.68],
        [0.13, 0.86, 0.24, 0.76, 0.32],
        [0.26, 0.02, 0.06, 0.37, 0.84],
        [0.22, 0.38, 0.41, 0.17, 0.03],
        *([mass, 0.38, reach, 0, 0] for mass, reach in ends),
    ]
    simulator, rng = Simulator.of("heat_sink", "gradients"), np.random.default_rng(0)
    optimizer = ProfileOptimizer(**simulator.settings(40), surrogate="gp")
    for point in optimizer.space.decode(np.array(unit)):
        optimizer.tell(point, simulator.result(point, rng))
    assert optimizer.rejected_derivatives() == {}
