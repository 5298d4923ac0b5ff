"""Each warning is raised by its own flaw in an otherwise sound campaign, and by nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pbo_hpc.diagnostics.checks import Evidence
from pbo_hpc.diagnostics.failures import failure_region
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
    return Evidence(problem, runs, step(sign), {30: step(sign, 0.01).band()}, checks, initial=10)


def with_run(evidence, loss, mach=0.5):
    outputs = {"loss": evidence.problem.sign * loss, "mach": mach}
    run = Run(41, {"length": 5.0, "bend": 0.5}, status="done", outputs=outputs)
    return {"runs": [*evidence.runs, run]}


FLAWS = {
    "gave the same loss": lambda good: {"checks": good.checks * 0},
    "Only 9 runs": lambda good: {"runs": good.runs[:9]},
    "None has yet been aimed": lambda good: {"initial": 40},
    "too sure of itself": lambda good: {
        "checks": good.checks.assign(upper=good.checks["upper"] - (np.arange(40) < 10))
    },
    "little better than a constant": lambda good: {"checks": good.checks.assign(predicted=0.0)},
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
    assert good.warnings() == []
    assert flaw in replace(good, **FLAWS[flaw](good)).warnings()[0]


def test_a_wide_band_hides_the_shape_and_is_no_less_true():
    wide = replace(sound(), step=step(1, width=0.5))
    assert (wide.hides_shape(), wide.warnings(), sound().hides_shape()) == (True, [], False)


def test_a_run_that_breaks_a_requirement_may_beat_the_band():
    good = sound()
    assert replace(good, **with_run(good, 0.3, mach=3.0)).warnings() == []


def test_failures_are_placed_only_when_they_cluster():
    good = sound()
    clustered = [run for run in good.runs if run.inputs["bend"] > 0.8]
    assert failure_region(good.problem, clustered, good.runs).startswith("all at bend = 0.8")
    rng = np.random.default_rng(0)
    scattered = ([good.runs[at] for at in rng.permutation(40)[:5]] for _ in range(300))
    assert sum(bool(failure_region(good.problem, each, good.runs)) for each in scattered) <= 6
