"""Each warning is raised by its own flaw in an otherwise sound campaign, and by nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pbo_hpc.diagnostics.checks import find_warnings
from pbo_hpc.diagnostics.evidence import Evidence
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from tests.views import stores


def step(sign, width=0.002, shift=0.0):
    length = np.linspace(2, 9, 41)
    loss = sign * stores.true_profile(length) + shift
    profile = {"length": length, "loss": loss, "lower": loss - width, "upper": loss + width}
    return Step(1, 40, "", {name: list(cells) for name, cells in profile.items()}, {})


def sound(sign=1):
    goal = {} if sign > 0 else {"minimize": None, "maximize": "loss"}
    problem = Problem.of(stores.settings(require=["mach < 2"], **goal))
    points = problem.space.decode(problem.space.design(40, np.random.default_rng(0)))
    loss = sign * np.array([stores.duct(point)["loss"] for point in points])
    runs = [
        Run(index + 1, point, status="done", outputs={"loss": loss[index], "mach": 0.5})
        for index, point in enumerate(points)
    ]
    checks = pd.DataFrame(
        {"observed": loss, "predicted": loss, "lower": loss - 0.01, "upper": loss + 0.01}
    )
    return Evidence(
        problem, runs, step(sign), {30: step(sign, 0.01).band()}, {"loss": checks}, initial=10
    )


def with_run(evidence, loss, mach=0.5):
    outputs = {"loss": evidence.problem.sign * loss, "mach": mach}
    run = Run(41, {"length": 5.0, "bend": 0.5}, status="done", outputs=outputs)
    return {"runs": [*evidence.runs, run]}


def predicting(evidence, name, **columns):
    return {"checks": evidence.checks | {name: evidence.checks["loss"].assign(**columns)}}


FLAWS = {
    "gave the same loss": lambda good: predicting(good, "loss", observed=0.0),
    "Only 9 runs": lambda good: {"runs": good.runs[:9]},
    "None has yet been aimed": lambda good: {"initial": 40},
    "Only 4 of the 40 successful runs meet": lambda good: {
        "runs": [
            replace(run, outputs=run.outputs | {"mach": run.number / 2.1}) for run in good.runs
        ]
    },
    "For loss, only 0%": lambda good: predicting(good, "loss", lower=9.0),
    "For mach, only 0%": lambda good: predicting(good, "mach", lower=9.0),
    "predicts loss for a new run": lambda good: predicting(good, "loss", predicted=0.0),
    "predicts mach for a new run": lambda good: predicting(good, "mach", predicted=0.0),
    "Run 7 is left out": lambda good: {"step": replace(good.step, outliers=[7])},
    "still moving": lambda good: {"history": {30: step(good.problem.sign, shift=0.05).band()}},
    "Run 41 did better": lambda good: with_run(good, 0.3),
    "the profile there is a guess": lambda good: {
        "runs": [run for run in good.runs if run.inputs["length"] < 6]
    },
    "No setting is likely": lambda good: {"step": step(good.problem.sign, shift=np.nan)},
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_raises_its_warning(flaw, sign):
    good = sound(sign)
    assert find_warnings(good) == []
    warning = find_warnings(replace(good, **FLAWS[flaw](good)))[0]
    assert flaw in warning.text
    assert warning.remedy


def test_a_wide_band_hides_the_shape_and_is_no_less_true():
    wide = replace(sound(), step=step(1, width=0.5))
    assert (wide.hides_shape(), find_warnings(wide), sound().hides_shape()) == (True, [], False)


def test_a_run_that_breaks_a_requirement_may_beat_the_band():
    good = sound()
    assert find_warnings(replace(good, **with_run(good, 0.3, mach=3.0))) == []


def test_no_run_is_asked_for_where_the_requirements_allow_none():
    good = sound()
    control, *band = good.step.profile.items()
    gap = {name: list(np.where(np.array(control[1]) > 6, np.nan, cells)) for name, cells in band}
    runs = [run for run in good.runs if run.inputs["length"] < 6]
    cut = replace(good, runs=runs, step=replace(good.step, profile=dict([control]) | gap))
    assert find_warnings(cut) == []
    (warning,) = find_warnings(replace(cut, runs=good.runs))
    assert "meets the requirements where the profile has a gap" in warning.text


def test_a_small_discrete_space_that_is_all_run_needs_no_more_runs():
    problem = Problem.of(
        stores.settings(control={"length": {"values": [2, 9]}}, inputs={"bend": {"values": [0, 1]}})
    )
    points = [{"length": length, "bend": bend} for length in (2, 9) for bend in (0, 1)]
    runs = [Run(1, point, status="done", outputs={"loss": 5.0}) for point in points]
    ends = {name: cells[::40] for name, cells in step(1).profile.items()}
    whole = replace(sound(), problem=problem, runs=runs, step=replace(step(1), profile=ends))
    assert find_warnings(whole) == []
    assert "Only 3 runs" in find_warnings(replace(whole, runs=runs[:3]))[0].text
