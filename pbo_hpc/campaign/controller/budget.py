"""When to stop choosing runs, and how long one may take: pure functions of the ledger."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import CANCELLED, TRANSIENT
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.solver import KILL_AFTER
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


def allowance(campaign: Campaign, ledger: Ledger, step: Step | None) -> Allowance:
    plan = campaign.plan
    left = plan.runs - sum(run.budgeted for run in ledger.runs.values())
    limits = [Allowance(max(left, 0), f"the budget of {plan.runs} runs is spent")]
    if plan.core_hours:
        runs = _affordable(campaign, ledger, plan.core_hours)
        limits.append(Allowance(runs, f"another run would pass {plan.core_hours:g} core-hours"))
    if step and plan.tolerance and _within_tolerance(campaign, ledger, step):
        width = plan.tolerance if isinstance(plan.tolerance, str) else f"{plan.tolerance:g}"
        limits.append(Allowance(0, f"the band is narrower than {width} everywhere"))
    return min(limits, key=lambda each: each.runs)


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
    """
    own = [run for run in ledger.results() if run.source]
    recent = [run for run in own if run.settled > since]
    enough = 1 if last_word else FIRST_FAILURES
    if len(recent) >= enough and all(run.status == "failed" for run in own):
        return PboError(
            f"The first {len(own)} runs all failed. {describe_failure(ledger, recent[-1])}\n"
            "Mend the cause, then resume with `pbo run` or `pbo submit`, which tries them again."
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
    chosen = sum(run.budgeted and run.number not in start for run in done)
    if chosen < max(FEWEST_CHOSEN, campaign.initial // 2):
        return False
    # Equal outputs say nothing of how deep a well in the plateau may be.
    values = [value for value in map(campaign.problem.value, done) if not math.isnan(value)]
    return bool(values) and not math.isclose(min(values), max(values))


def _affordable(campaign: Campaign, ledger: Ledger, core_hours: float) -> int:
    used, under_way = ledger.core_hours(), len(ledger.having("waiting", "running"))
    if used >= core_hours:
        return 0
    if not (durations := ledger.durations()):
        return max(campaign.plan.parallel - under_way, 0)
    each = max(fmean(durations), 1e-3) * campaign.cores / 3600
    return max(math.floor((core_hours - used) / each) - under_way, 0)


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
