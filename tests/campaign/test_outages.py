"""The controller's policy on failures, against a machine that is simulated with its clock."""

from itertools import count, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pbo_hpc.campaign.controller import outages
from pbo_hpc.simulator.attempt import TRANSIENT, Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import ended

DONE = Outcome("done", {"y": 1.0})
BAD_DESIGN = Outcome("failed", reason="crash", detail="diverged at step 7")
BROKEN = Outcome("failed", reason="crash", detail="cannot open libmpi.so")
NO_LICENCE = Outcome("interrupted", reason=TRANSIENT, detail="no licence")


def simulate(tmp_path, machine, runs=20, parallel=1, transient_is_set=False):
    """`machine(launch, run)` gives the outcome of each launch, which takes a second."""
    ledger, now, launches = Ledger(Home(tmp_path / "nowhere")), 0.0, []

    def commit(entry):
        nonlocal now
        ledger._apply({**entry, "time": (now := now + 1e-3)})

    while not (advice := outages.advise(ledger, transient_is_set)).fault:
        for number in advice.retry:
            commit({"kind": "retried", "run": number})
        while len(ledger.having("waiting")) < parallel and len(ledger.runs) < runs:
            commit(
                {"kind": "planned", "run": ledger.next_number, "inputs": {}, "origin": "campaign"}
            )
        starts = [advice.check] if advice.check else ledger.having("waiting")[:parallel]
        if not starts:
            break
        now = max(now, advice.until)
        for run in starts:
            commit({"kind": "launched" if run.open else "checked", "run": run.number, "cores": 1})
        now += 1
        for run in starts:
            launches.append(now)
            commit(ended(run.number, len(run.attempts) + 1, machine(len(launches), run.number)))
    failed = {run.number for run in ledger.having("failed")}
    return SimpleNamespace(ledger=ledger, failed=failed, launches=launches, fault=advice.fault)


@settings(derandomize=True, deadline=None, max_examples=60)
@example(first=7, length=5, parallel=1, bad={2, 3, 4, 5}, fault=BROKEN)  # it hits the repeats
@given(
    first=st.integers(2, 16),
    length=st.integers(outages.STREAK, 25),
    parallel=st.integers(1, 4),
    bad=st.sets(st.integers(2, 20), max_size=8),
    fault=st.sampled_from([BROKEN, NO_LICENCE]),
)
def test_only_bad_designs_stay_failed(tmp_path_factory, first, length, parallel, bad, fault):
    def machine(launch, run):
        return fault if first <= launch < first + length else BAD_DESIGN if run in bad else DONE

    result = simulate(tmp_path_factory.getbasetemp(), machine, parallel=parallel)
    assert result.failed == bad
    assert result.ledger.spent() == 20


def test_scattered_failures_cost_no_extra_run(tmp_path):
    result = simulate(tmp_path, lambda _, run: DONE if run % 4 == 1 else BAD_DESIGN)
    assert (len(result.failed), len(result.launches)) == (15, 20)


def test_a_designs_message_is_tested_only_once(tmp_path):
    result = simulate(tmp_path, lambda _, run: DONE if run in (1, 6, 11, 16) else BAD_DESIGN)
    assert (len(result.failed), len(result.launches)) == (16, 20 + 1 + outages.STREAK)


@pytest.mark.parametrize("fault", [BROKEN, NO_LICENCE])
def test_waits_grow_and_an_outage_without_end_stops_the_campaign(tmp_path, fault):
    result = simulate(tmp_path, lambda launch, _: DONE if launch < 3 else fault)
    times = result.launches[6 if fault is BROKEN else 2 :]
    waits = [round(later - earlier) for earlier, later in pairwise(times)]
    assert waits == sorted(waits)
    assert (waits[0], waits[-1]) == (3, 601)
    assert fault.detail in str(result.fault)
    assert (result.failed, result.ledger.spent()) == (set(), 2)


@pytest.mark.parametrize("transient_is_set", [False, True])
def test_a_solver_that_never_worked_is_waited_for_only_on_request(tmp_path, transient_is_set):
    def machine(launch, _):
        return NO_LICENCE if launch <= 12 else DONE

    result = simulate(tmp_path, machine, transient_is_set=transient_is_set)
    assert bool(result.fault) != transient_is_set
    assert (result.failed, result.ledger.spent()) == (set(), 20 * transient_is_set)


@pytest.mark.parametrize(("reason", "retried"), [("crash", [1, 3, 5, 7]), ("timeout", [])])
def test_long_runs_that_end_together_are_a_streak(tmp_path, reason, retried):
    """The odd runs are long. The others succeed in between, and so does the next after them."""
    ledger, clock = Ledger(Home(tmp_path / "nowhere")), count(1.0)

    def commit(entry):
        ledger._apply(entry | {"time": next(clock)})

    def start(run):
        commit({"kind": "planned", "run": run, "inputs": {}, "origin": "campaign"})
        commit({"kind": "launched", "run": run, "cores": 1})

    for run in (1, 3, 5, 7):
        start(run)
        start(run + 1)
        commit(ended(run + 1, 1, DONE))
    for run in (1, 3, 5, 7):
        commit(ended(run, 1, Outcome("failed", reason=reason, detail="Input/output error")))
    assert bool(outages.advise(ledger, False).check) == bool(retried)
    start(9)
    commit(ended(9, 1, DONE))
    assert outages.advise(ledger, False).retry == retried
