"""When to stop choosing runs, and how long one may take: pure functions of the ledger."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.errors import PboError
from pbo_hpc.model.history import MAX_RUNS
from pbo_hpc.simulator.attempt import CANCELLED, TRANSIENT
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.solver import KILL_AFTER
from pbo_hpc.space import Point
from pbo_hpc.store.costs import Costs, how_many
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import MAX_INTERRUPTIONS, Run
from pbo_hpc.store.steps import Step, digest

FIRST_FAILURES = 6  # even if half of all designs fail, this is chance only 1 time in 64
ABANDONED_IN_A_ROW = 3  # by then, 15 attempts were lost and none gave a result
FEWEST_CHOSEN = 5  # runs that the model chose, and so could have shown its band to be wrong


@dataclass(frozen=True)
class Allowance:
    """How many more runs may be chosen, and the limit that will end the campaign."""

    runs: int
    limit: str


@dataclass(frozen=True)
class Limit:
    """What is `left` of one limit, and the price of a run at each level of fidelity."""

    left: float
    prices: Sequence[float]
    message: str


def allowance(campaign: Campaign, ledger: Ledger, step: Step | None) -> Allowance:
    """It counts runs of the cheapest level, or of the level that the model is known to want."""
    plan, cheapest = campaign.plan, len(campaign.levels) - 1
    level = cheapest if ledger.unpaid is None else min(ledger.unpaid, cheapest)
    limits = [
        Allowance(how_many(limit.left, limit.prices[level]), limit.message)
        for limit in _limits(campaign, ledger)
    ]
    if step and plan.tolerance and _within_tolerance(campaign, ledger, step):
        width = plan.tolerance if isinstance(plan.tolerance, str) else f"{plan.tolerance:g}"
        limits.append(Allowance(0, f"the band is narrower than {width} everywhere"))
    return min(limits, key=lambda each: each.runs)


def paid_for(campaign: Campaign, ledger: Ledger, points: Sequence[Point]) -> list[Point]:
    """Those of the chosen runs that every limit has room for, taken in their order."""
    limits, paid = _limits(campaign, ledger), []
    for point in points:
        level = campaign.space.level(point)
        if all(how_many(limit.left, limit.prices[level]) for limit in limits):
            limits = [replace(limit, left=limit.left - limit.prices[level]) for limit in limits]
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
    return min(1.5 * longest + KILL_AFTER, 0.7 * campaign.site.walltime)


def fault(ledger: Ledger, since: int, last_word: bool) -> PboError | None:
    """Why going on would only waste the budget, judging by the ledger's rows after `since`.

    With `last_word` no more runs are coming, so even a few failures and no success are a fault.
    Before that only the last level of fidelity counts, as the profile can do without the others.
    """
    own, costs = [run for run in ledger.results() if run.source], ledger.costs()
    fine = [run for run in own if not costs.level(run.inputs)]
    judged = fine or (own if last_word else [])
    recent = [run for run in judged if run.settled > since]
    enough = 1 if last_word else FIRST_FAILURES
    if len(recent) >= enough and all(run.status == "failed" for run in judged):
        failure = describe_failure(ledger, recent[-1])
        if all(run.status == "failed" for run in own):
            return PboError(
                f"The first {len(own)} runs all failed. {failure}\n"
                "Mend the cause, then resume with `pbo run` or `pbo submit`, which tries them "
                "again."
            )
        has_profile = any(not costs.level(run.inputs) for run in ledger.having("done"))
        if len(recent) >= FIRST_FAILURES or not has_profile:  # an imported run may give it one
            return PboError(
                f"Coarse runs succeed, but all {len(fine)} at the last level failed. {failure}\n"
                "Mend the cause, use `pbo retry --failed`, and resume with `pbo run` or "
                "`pbo submit`."
            )
    newest = max((run.settled for run in own), default=0)
    lost = [run for run in ledger.having("abandoned") if run.settled > max(since, newest)]
    if len(lost) >= ABANDONED_IN_A_ROW:
        return PboError(
            f"{len(lost)} runs in a row were each interrupted {MAX_INTERRUPTIONS} times. "
            f"{describe_failure(ledger, lost[-1])}\n"
            "If runs outlast their jobs, raise slurm.walltime."
        )
    return None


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


def _limits(campaign: Campaign, ledger: Ledger) -> list[Limit]:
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
    limits = [Limit(left, shares, f"the budget of {plan.runs} runs is spent")]
    if costs.fidelity:
        room = MAX_RUNS - sum(run.status != "abandoned" for run in runs)
        limits.append(Limit(room, each_one, f"a campaign holds at most {MAX_RUNS:,} runs"))
    if plan.core_hours:
        message = f"another run would pass {plan.core_hours:g} core-hours"
        left = plan.core_hours - ledger.core_hours()
        if costs.timed:
            hours = {k: took * campaign.levels[k].cores / 3600 for k, took in costs.timed.items()}
            prices = costs.for_each_level(hours)
            left -= sum(prices[costs.level(run.inputs)] for run in under_way)
            limits.append(Limit(left, prices, message))
        else:  # one round of runs shows what they cost
            limits.append(Limit((plan.parallel - len(under_way)) * (left > 0), each_one, message))
    return limits


def describe_failure(ledger: Ledger, run: Run) -> str:
    return _with_logs(f"Run {run.number}: {run.reason}: {run.detail}", ledger.attempt(run).folder)


def describe_attempt(ledger: Ledger, run: Run, number: int) -> str:
    outcome = run.attempts[number - 1].outcome
    assert outcome
    folder = ledger.home.attempt(run.number, number).folder
    return _with_logs(f"Run {run.number}: {outcome.reason}: {outcome.detail}", folder)


def _with_logs(message: str, folder: Path) -> str:
    logs = {
        name: tail(folder / name, 10) for name in ("stdout", "stderr", "post.stderr", ".pbo/log")
    }
    ends = (f"\nThe end of {folder / name}:\n{text}" for name, text in logs.items() if text.strip())
    return message + "".join(ends)
