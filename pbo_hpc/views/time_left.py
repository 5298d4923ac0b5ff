"""How long the rest of a campaign should take, judged by its runs so far."""

import statistics
import time

from pbo_hpc import formatting
from pbo_hpc.store.costs import how_many
from pbo_hpc.views.snapshot import Snapshot

GRACE = 30.0  # seconds of delay that a decision or a busy node can cause, however short the runs


def seconds_left(snapshot: Snapshot) -> float | None:
    """None until a run has succeeded, and during a delay that the past gives no measure for."""
    return None if _delay(snapshot) else _estimate(snapshot)


def time_left_in_words(snapshot: Snapshot) -> str:
    """Nothing if no run has succeeded, or none is left to make."""
    if delay := _delay(snapshot):
        return f"not known: {delay}"
    if not (seconds := _estimate(snapshot)):
        return ""
    paused = not snapshot.heartbeat or snapshot.heartbeat.state == "waiting"
    return f"about {formatting.duration(seconds)}{' once it runs again' * paused}"


def _estimate(snapshot: Snapshot) -> float | None:
    """The rest of the budget is taken to go to the levels of fidelity as it has so far."""
    ledger, now = snapshot.ledger, time.time()
    if not (costs := ledger.costs()).timed:
        return None
    seconds, running = costs.for_each_level(costs.timed), ledger.having("running")
    mix = [costs.level(run.inputs) for run in ledger.runs.values() if run.budgeted] or [0]
    typical = statistics.fmean(seconds[level] for level in mix)
    left = snapshot.budget - ledger.spent() - costs.total(run for run in running if run.budgeted)
    unstarted = how_many(left, statistics.fmean(costs.shares[level] for level in mix))
    remaining = [
        max(seconds[costs.level(run.inputs)] - (now - run.attempts[-1].time), 0.0)
        for run in running
    ]
    work = unstarted * max(typical, _turnaround(snapshot)) + sum(remaining)
    return max(work / snapshot.slots, *remaining, typical if unstarted else 0.0)


def _delay(snapshot: Snapshot) -> str:
    """What holds the campaign up, once that has lasted longer than all the rest should take."""
    ledger, now = snapshot.ledger, time.time()
    if not snapshot.heartbeat or (estimate := _estimate(snapshot)) is None:
        return ""
    costs = ledger.costs()
    longest = max(*ledger.durations(), *costs.for_each_level(costs.timed))
    launches = [(run.attempts[-1].time, run.number) for run in ledger.having("running")]
    if launches:
        since, number = min(launches)
        cause = f"run {number} was launched {{}} ago, and no run has needed so long"
    else:
        outcomes = (launch.outcome for run in ledger.runs.values() for launch in run.attempts)
        since = max(outcome.ended for outcome in outcomes if outcome)
        cause = "no run has been in progress for {}"
        if snapshot.heartbeat.state in ("starting", "waiting"):
            return ""  # the estimate is then of the work, from whenever it goes on
    late = now - since - longest > max(estimate, GRACE)
    return cause.format(formatting.duration(now - since)) if late else ""


def _turnaround(snapshot: Snapshot) -> float:
    """The recent time from one launch in a slot to the next, queue and model included.

    A pause lengthens one gap for each slot, so a median of over twice as many ignores it.
    """
    runs, slots = snapshot.ledger.runs.values(), snapshot.slots
    times = sorted(launch.time for run in runs for launch in run.attempts)[-4 * slots - 8 :]
    gaps = [later - earlier for earlier, later in zip(times, times[slots:], strict=False)]
    return statistics.median(gaps) if len(gaps) > 2 * slots else 0.0
