"""When to stop choosing runs, and how long one may take: pure functions of the ledger."""

import math
from dataclasses import dataclass
from statistics import fmean

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import CANCELLED
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.solver import KILL_AFTER
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import MAX_INTERRUPTIONS, Run
from pbo_hpc.store.steps import Step

FIRST_FAILURES = 6
ABANDONED_IN_A_ROW = 3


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
    if (
        plan.tolerance
        and step
        and step.runs > campaign.initial
        and step.widest()[0] < plan.tolerance
    ):
        limits.append(Allowance(0, f"the band is narrower than {plan.tolerance:g} everywhere"))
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
        if launch.outcome and launch.outcome.reason != CANCELLED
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
            "After an edit of the campaign or its case, `pbo run` tries them again. After any "
            "other cure, use `pbo retry --failed` first."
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


def _affordable(campaign: Campaign, ledger: Ledger, core_hours: float) -> int:
    used, under_way = ledger.core_hours(), len(ledger.having("waiting", "running"))
    if used >= core_hours:
        return 0
    if not (durations := ledger.durations()):
        return max(campaign.plan.parallel - under_way, 0)
    each = max(fmean(durations), 1e-3) * campaign.cores / 3600
    return max(math.floor((core_hours - used) / each) - under_way, 0)


def describe_failure(ledger: Ledger, run: Run) -> str:
    folder = ledger.attempt(run).folder
    logs = {name: tail(folder / name, 10) for name in ("stdout", "stderr", ".pbo/log")}
    ends = (f"\nThe end of {folder / name}:\n{text}" for name, text in logs.items() if text.strip())
    return f"Run {run.number}: {run.reason}: {run.detail}{''.join(ends)}"
