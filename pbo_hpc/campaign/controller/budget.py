"""When to stop choosing runs, and how long one may take: pure functions of the ledger."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.model.history import MAX_RUNS
from pbo_hpc.simulator.attempt import CANCELLED, TRANSIENT
from pbo_hpc.simulator.solver import KILL_AFTER
from pbo_hpc.space import Point
from pbo_hpc.store.costs import Costs, how_many
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Step, digest

FEWEST_CHOSEN = 5  # runs that the model chose, and so could have shown its band to be wrong


@dataclass(frozen=True)
class Allowance:
    """How many more runs may be chosen, and the limit that will end the campaign."""

    runs: int
    limit: str


@dataclass(frozen=True)
class Reserve:
    """What is `left` of the runs or the core-hours, and a run's price at each level of fidelity."""

    left: float
    prices: Sequence[float]
    message: str

    def pays_for(self, level: int) -> int:
        return how_many(self.left, self.prices[level])


def allowance(campaign: Campaign, ledger: Ledger, step: Step | None) -> Allowance:
    """It counts runs of the cheapest level, or of the level that the model is known to want."""
    plan, cheapest = campaign.plan, len(campaign.levels) - 1
    level = cheapest if ledger.unpaid is None else min(ledger.unpaid, cheapest)
    limits = [
        Allowance(reserve.pays_for(level), reserve.message)
        for reserve in _reserves(campaign, ledger)
    ]
    if step and plan.tolerance and _within_tolerance(campaign, ledger, step):
        width = plan.tolerance if isinstance(plan.tolerance, str) else f"{plan.tolerance:g}"
        limits.append(Allowance(0, f"the band is narrower than {width} everywhere"))
    return min(limits, key=lambda each: each.runs)


def paid_for(campaign: Campaign, ledger: Ledger, points: Sequence[Point]) -> list[Point]:
    """Those of the chosen runs that every limit has room for, taken in their order."""
    reserves, paid = _reserves(campaign, ledger), []
    for point in points:
        level = campaign.space.level(point)
        if all(each.pays_for(level) for each in reserves):
            reserves = [replace(each, left=each.left - each.prices[level]) for each in reserves]
            paid.append(point)
    return paid


def seconds_needed(campaign: Campaign, ledger: Ledger) -> float:
    """The wall time that must be left for a run to start: its timeout, or else a guess."""
    if campaign.site is None:
        return 0.0
    if campaign.simulator.timeout:
        return campaign.simulator.timeout + KILL_AFTER
    cut_short = (
        launch.outcome.seconds
        for run in ledger.having("waiting", "running")
        for launch in run.attempts
        if launch.outcome and launch.outcome.reason not in (CANCELLED, TRANSIENT)
    )
    longest = max([*ledger.durations(), *cut_short], default=0.0)
    # A margin for slower runs, but never so much that a new job could not take a run.
    return min(1.5 * longest + KILL_AFTER, 0.7 * campaign.site.walltime)


def _within_tolerance(campaign: Campaign, ledger: Ledger, step: Step) -> bool:
    """Whether the band is narrow enough, and has been put to the test."""
    tolerance, (_, value, lower, upper) = campaign.plan.tolerance, step.band()
    if isinstance(tolerance, str):
        tolerance = np.abs(value) * float(tolerance.removesuffix("%")) / 100
    if np.isnan(width := upper - lower).all() or (width >= tolerance).any():
        return False
    results = ledger.results()[: step.runs]
    if step.digest != digest(campaign.settings, results):
        return False  # it answers the question from before an edit
    start = {run.number for run in sorted(results, key=lambda run: run.number)[: campaign.initial]}
    done = [run for run in results if run.status == "done"]
    chosen = [run for run in done if run.budgeted and run.number not in start]
    fine = sum(not campaign.space.level(run.inputs) for run in chosen)
    if fine < FEWEST_CHOSEN or len(chosen) < campaign.initial // 2:
        return False
    # Equal outputs say nothing of how deep a well in the plateau may be.
    values = [value for value in map(campaign.problem.value, done) if not math.isnan(value)]
    return bool(values) and not math.isclose(min(values), max(values))


def _reserves(campaign: Campaign, ledger: Ledger) -> list[Reserve]:
    plan, runs = campaign.plan, ledger.runs.values()
    costs, each_one = Costs.of(campaign.settings, runs), [1] * len(campaign.levels)
    under_way = ledger.having("waiting", "running")
    # Until the first runs have measured the costs, a coarse run may cost as much as any.
    measuring = not runs or any(costs.level(run.inputs) not in costs.timed for run in under_way)
    shares = [
        1 if measuring and costs.basis(level) == "guessed" else share
        for level, share in enumerate(costs.shares)
    ]
    left = plan.runs - sum(shares[costs.level(run.inputs)] for run in runs if run.budgeted)
    reserves = [Reserve(left, shares, f"the budget of {plan.runs} runs is spent")]
    if costs.fidelity:
        room = MAX_RUNS - sum(run.status != "abandoned" for run in runs)
        reserves.append(Reserve(room, each_one, f"a campaign holds at most {MAX_RUNS:,} runs"))
    if plan.core_hours:
        message = f"another run would pass {plan.core_hours:g} core-hours"
        left = plan.core_hours - ledger.core_hours()
        if costs.timed:
            hours = {k: took * campaign.levels[k].cores / 3600 for k, took in costs.timed.items()}
            prices = costs.for_each_level(hours)
            left -= sum(prices[costs.level(run.inputs)] for run in under_way)
            reserves.append(Reserve(left, prices, message))
        else:  # one round of runs shows what they cost
            reserves.append(
                Reserve((plan.parallel - len(under_way)) * (left > 0), each_one, message)
            )
    return reserves
