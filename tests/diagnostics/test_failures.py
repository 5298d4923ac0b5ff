import numpy as np
import pytest

from pbo_hpc.diagnostics.failures import failure_region, group_by_message
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from tests.views import stores

PROBLEM = Problem.of(stores.settings(inputs={"bend": [0, 1], "liner": {"choices": list("abcd")}}))
POINTS = PROBLEM.space.decode(PROBLEM.space.design(40, np.random.default_rng(0)))
RUNS = [Run(number, point) for number, point in enumerate(POINTS)]


def region(fails):
    failed = [run for run in RUNS if fails(run)]
    return failure_region(PROBLEM, failed, [run for run in RUNS if run not in failed])


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        (
            "exit code 1: diverged at step 12, 3.1e+07",
            "exit code 1: diverged at step 7, -2.5",
            True,
        ),
        ("cannot open /work/runs/0007/a.msh", "cannot open /work/runs/0012.2/a.msh", True),
        ("error 1.5e3 is too large", "error 2.25 is too large", True),
        ("exit code 1: diverged", "exit code 1: no licence", False),
        ("exit code 1", "exit code 3", False),
    ],
)
def test_failures_are_grouped_by_message_and_not_by_its_numbers(first, second, alike):
    runs = [Run(1, {}, reason="crash", detail=detail) for detail in (first, second)]
    assert len(group_by_message(runs)) == (1 if alike else 2)


def test_a_region_is_found_in_a_number_or_a_choice():
    assert region(lambda run: run.inputs["bend"] > 0.85).startswith("all at bend = 0.8")
    assert region(lambda run: run.inputs["liner"] == "c").startswith("all at liner = c (")


def test_one_stray_failure_does_not_hide_a_region():
    stray = min(RUNS, key=lambda run: run.inputs["bend"])
    found = region(lambda run: run.inputs["bend"] > 0.875 or run is stray)
    assert found.startswith("5 of 6 at bend = 0.8")
    assert found.endswith("(5 of the 5 runs there)")


def test_failures_at_random_are_seldom_given_a_region():
    rng = np.random.default_rng(0)
    picks = (set(rng.permutation(40)[:6]) for _ in range(200))
    assert sum(bool(region(lambda run, pick=pick: run.number in pick)) for pick in picks) <= 6
