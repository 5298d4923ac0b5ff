"""Changes to a campaign's runs that need its file: import, try, reparse and verify."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from pbo_hpc.campaign.answer import Answer
from pbo_hpc.campaign.changes import edits, inbox
from pbo_hpc.campaign.changes.importing import Record, read_runs
from pbo_hpc.campaign.changes.rereading import read_again
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.model import quiet_profile
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.errors import InputError, PboError, naming
from pbo_hpc.model.history import MAX_RUNS
from pbo_hpc.problem import Problem
from pbo_hpc.ranges import OUT_OF_RANGE
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.simulator.outputs import check_rules
from pbo_hpc.simulator.outputs.reading import FORMULA_ERROR
from pbo_hpc.simulator.spec import POST_FAILED, RunFailure
from pbo_hpc.space import Point
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Run
from pbo_hpc.store.steps import Steps

_READING_FAILURES = (
    *("no success line", "missing output", "not a number", "output cut short"),
    *("unreadable output", "wrong folder", POST_FAILED, OUT_OF_RANGE, FORMULA_ERROR),
)


def current_ledger(campaign: Campaign) -> Ledger:
    """The ledger, to read, once it agrees with the campaign file on what a run is."""
    if not live_heartbeat(campaign.home):
        with Lease(campaign.home) as lease:
            ledger = Ledger(campaign.home, lease)
            ledger.commit(*edits.adopt(campaign, ledger))
    ledger = Ledger(campaign.home)
    for table in ("control", "inputs", "fidelity", "formulas", "objective"):
        if ledger.settings and ledger.settings.get(table, {}) != campaign.settings[table]:
            raise InputError(
                f"{campaign.file}: {table}: edited since the live controller started. "
                "Undo the edit, or `pbo stop` first."
            )
    return ledger


def import_runs(campaign: Campaign, table: Path, outside: bool = False) -> tuple[int, int]:
    """How many runs were added, and how many the table has."""
    rows = read_runs(table, campaign.problem, list(campaign.simulator.outputs), outside)
    ledger = current_ledger(campaign)
    new = sum(entry["kind"] == "planned" for entry in inbox.imported(ledger, rows))
    _require_room(campaign, ledger, new)
    return len(inbox.send(campaign.home, "import", rows)), len(rows)


def plan_designs(campaign: Campaign, designs: Sequence[Record]) -> None:
    """Add runs of the user's own choice, for a controller to start."""
    _require_room(campaign, current_ledger(campaign), len(designs))
    inbox.send(campaign.home, "try", designs)


def reparse(campaign: Campaign, numbers: Sequence[int]) -> tuple[int, int]:
    """Read outputs again by today's rules. How many runs changed, and how many were read."""
    with naming(campaign.file):
        check_rules(campaign.simulator)
    with Lease(campaign.home) as lease:
        ledger = Ledger(campaign.home, lease)
        running = RunningAttempts(ledger)
        running.collect()
        if ledger.settings is None:
            return 0, 0
        settings = edits.with_todays_rules(ledger.settings, campaign)
        if edits.reading_rules(ledger.settings) != edits.reading_rules(settings):
            if running:
                raise PboError("Runs with the old rules are in flight; wait, or `pbo stop --now`.")
            numbers = ()  # all runs must be read by the same rules
        runs = [inbox.find(ledger, number) for number in numbers] or ledger.runs.values()
        readable = [run for run in runs if run.source and _solver_finished(run)]
        entries = [entry for run in readable if (entry := _read_again(campaign, run))]
        outputs = {run.number: run.outputs for run in ledger.having("done")}
        outputs |= {entry["run"]: entry["outcome"]["outputs"] for entry in entries}
        results = [(ledger.runs[number], each) for number, each in outputs.items() if each]
        settings = _with_fitting_formulas(campaign, settings, results)
        ledger.commit({"kind": "settings", "settings": settings}, *entries)
        return len(entries), len(readable)


def recommend(campaign: Campaign, at: Sequence[float]) -> tuple[pd.DataFrame, list[Point | None]]:
    """The profile at these control values, and its settings; None where nothing is feasible."""
    ledger, chains = current_ledger(campaign), Steps(campaign.home).chains()
    answer = Answer(campaign.home, campaign.settings, ledger.results(), chains)
    profile = quiet_profile(answer.optimizer, at)
    rows: list[dict[Any, Any]] = profile[list(campaign.space.names)].to_dict("records")
    feasible = profile[campaign.problem.objective].notna()
    return profile, [
        campaign.space.parse(row) if ok else None for row, ok in zip(rows, feasible, strict=True)
    ]


def _require_room(campaign: Campaign, ledger: Ledger, new: int) -> None:
    extra = sum(not run.budgeted for run in ledger.runs.values())
    if new + extra + campaign.plan.runs > MAX_RUNS:
        raise InputError(f"With {new:,} more runs the campaign would pass its limit, {MAX_RUNS:,}.")


def _solver_finished(run: Run) -> bool:
    """Files that a crashed solver left are no result, however well they read."""
    return not run.reason or run.reason in _READING_FAILURES


def _read_again(campaign: Campaign, run: Run) -> Entry | None:
    try:
        outcome = Outcome("done", read_again(campaign, run))
    except RunFailure as failure:
        if run.status == "done" and failure.reason != OUT_OF_RANGE:
            raise InputError(
                f"{campaign.file}: outputs: these rules cannot read run {run.number} ({failure}). "
                "Nothing was changed. Fix the rules, or leave that run out with `pbo exclude`."
            ) from None
        outcome = Outcome("failed", reason=failure.reason, detail=failure.detail)
    if (outcome.outputs, outcome.reason) == (run.outputs, run.reason):
        return None
    return {"kind": "result", "run": run.number, "outcome": asdict(outcome)}


def _with_fitting_formulas(
    campaign: Campaign, settings: dict[str, Any], results: Sequence[tuple[Run, dict[str, Any]]]
) -> dict[str, Any]:
    """The stored formulas stay while they fit the outputs, and else give way to the file's."""
    todays = settings | {table: campaign.settings[table] for table in ("formulas", "objective")}
    for candidate in (settings, todays):
        try:
            problem = Problem.of(candidate)
        except InputError as error:
            fault = str(error)
            continue
        faults = (_misfit(problem, run, outputs) for run, outputs in results)
        if not (fault := next(filter(None, faults), "")):
            return candidate
    raise InputError(
        f"{campaign.file}: {fault}. Nothing was changed. Fix the file, or leave that run out with "
        "`pbo exclude`."
    )


def _misfit(problem: Problem, run: Run, outputs: dict[str, Any]) -> str:
    lacking = (f"it has no '{name}'" for name in problem.needed(outputs) if name not in outputs)
    fault = next(lacking, "") or problem.formula_fault(run.inputs, outputs)
    return fault and f"run {run.number}: {fault}"
