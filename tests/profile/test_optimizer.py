"""The optimizer's contract: asking, telling, resuming, and what it refuses."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from pbo_hpc import ProfileOptimizer
from pbo_hpc.errors import InputError, PboError


def bowl(c, z):
    return np.sin(4 * c) + 3 * (z - 0.3 - 0.4 * c) ** 2 * (1 + z)


def make(**changes):
    arguments = {"control": {"c": (0, 1)}, "inputs": {"z": (0, 1)}, "minimize": "y"}
    return ProfileOptimizer(**arguments | {"runs": 30, "initial": 12} | changes)


def started(**changes):
    optimizer = make(**changes)
    for point in optimizer.ask(optimizer.initial):
        optimizer.tell(point, bowl(**point))
    return optimizer


def test_a_fresh_optimizer_at_every_step_decides_as_a_long_lived_one():
    lasting, told, state = make(), [], {}
    for count in (12, 1, 2, 1):
        fresh = make()
        for point in told:
            fresh.tell(point, bowl(**point))
        fresh.restore(state)
        points = fresh.ask(count)
        assert points == lasting.ask(count)
        state = fresh.state()
        told += points
        for point in points:
            lasting.tell(point, bowl(**point))


def test_looking_changes_no_decision():
    watched, unwatched = started(), started()
    before = watched.profile([0.5])
    watched.leave_one_out()
    assert watched.ask(2) == unwatched.ask(2)
    pd.testing.assert_frame_equal(watched.profile([0.5]), before)  # nor do runs in flight show


def test_other_processes_give_the_same_numbers():
    here = started()
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        there = started(map=pool.map)
        assert there.ask(3) == here.ask(3)
        assert np.array_equal(there.estimate().draws, here.estimate().draws)


def test_parallel_slots_get_different_points():
    together, apart = started(), started()
    for points in (together.ask(6), [apart.ask(1)[0] for _ in range(6)]):
        assert pdist(together.space.encode(points)).min() > 0.04


def test_more_slots_than_results_still_get_points():
    optimizer = make()
    assert pdist(optimizer.space.encode(optimizer.ask(60))).min() > 0.01
    optimizer = started()
    assert pdist(optimizer.space.encode(optimizer.ask(128))).min() > 0


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.permutations(range(12)), st.integers(0, 11), st.integers(0, 11))
def test_the_design_resumes_whatever_has_finished(order, finished, flying):
    design, optimizer = make().ask(12), make()
    known = [design[index] for index in order[: max(finished, flying)]]
    for point in known[:finished]:
        optimizer.tell(point, None)
    for point in known[finished:]:
        optimizer.add_pending(point)
    assert optimizer.ask(12 - len(known)) == [point for point in design if point not in known]


def test_a_forgotten_point_is_offered_again():
    optimizer = make()
    first, _ = optimizer.ask(2)
    optimizer.forget(first)
    assert optimizer.ask(1) == [first]


@pytest.mark.parametrize(
    "changes", [{}, {"surrogate": "gp"}, {"inputs": {"z": (0, 1), "w": (0, 1)}}]
)
def test_a_state_from_other_runs_or_settings_does_no_harm(changes):
    donor = make(seed=5, **changes)
    for point in donor.ask(12):
        donor.tell(point, np.sin(40 * point["z"]))
    donor.ask(1)
    optimizer = started(initial=16)
    optimizer.restore(donor.state())
    predicted = optimizer.predict([{"c": 0.5, "z": 0.5}])
    assert predicted.y[0] == pytest.approx(bowl(0.5, 0.5), abs=0.05)


def test_tables_and_draws_line_up():
    optimizer = started(initial=16)
    profile = optimizer.profile([1.0, 0.25, 1.0])
    assert list(profile) == ["c", "y", "y_lower", "y_upper", "z"]
    assert list(profile.c) == [1.0, 0.25, 1.0]
    assert profile.y[1] == pytest.approx(np.sin(1), abs=0.05)
    assert bowl(0.25, profile.z[1]) == pytest.approx(np.sin(1), abs=0.05)

    optimizer.ask(1)
    estimate = optimizer.estimate()
    assert estimate.minimizers.shape == (*estimate.minima.shape, 2)
    assert np.median(estimate.minima, axis=0) == pytest.approx(estimate.profile.y, abs=0.1)
    error = np.median(estimate.draws, axis=0) - bowl(*estimate.candidates.T)
    assert np.median(np.abs(error)) < 0.03
    assert sum(estimate.weights.values()) == pytest.approx(1)

    checks = optimizer.leave_one_out()
    assert list(checks.observed) == [bowl(**point) for point in make(initial=16).ask(16)]
    assert checks.observed.between(checks.lower, checks.upper).mean() > 0.8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"maximize": "y"}, "not both"),
        ({"minimize": None}, "name one output"),
        ({"minimize": "z"}, "'z' is an input"),
        ({"method": "papr"}, "did you mean 'paper'"),
        ({"surrogate": "deep"}, "surrogate: 'deep' is unknown"),
        ({"runs": 10**6}, "runs: .* 5,000"),
        ({"initial": 31}, "initial: .* to 30"),
        ({"seed": 1.5}, "seed: give a whole number"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make(**changes)


def test_bad_calls_are_refused():
    optimizer, point = make(), {"c": 0.5, "z": 0.5}
    with pytest.raises(InputError, match="no output 'y'"):
        optimizer.tell(point, {"loss": 1.0})
    with pytest.raises(InputError, match="not a number"):
        optimizer.tell(point, "diverged")
    for failure in (None, np.nan, -np.inf, {"y": None}):
        optimizer.tell(point, failure)
    with pytest.raises(PboError, match="there are 0"):
        optimizer.profile()
    with pytest.raises(InputError, match="outside the control's range"):
        started().profile([1.5])
