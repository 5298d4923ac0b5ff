"""Changes to a campaign's runs that need its file: import, reparse and verify."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from pbo_hpc.campaign.changes import edits, inbox
from pbo_hpc.campaign.changes.importing import read_runs
from pbo_hpc.campaign.config.load import Campaign, naming
from pbo_hpc.campaign.model import quiet_profile, rebuild
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.model.history import MAX_RUNS
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.simulator.diagnosis import OUT_OF_MEMORY
from pbo_hpc.simulator.outputs import check_rules, read_outputs
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.space import Point
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Run
from pbo_hpc.store.steps import Steps

_NEVER_READ = ("crash", "timeout", OUT_OF_MEMORY, "deck not filled")


def current_ledger(campaign: Campaign) -> Ledger:
    """The ledger, to read, once it agrees with the campaign file on what a run is."""
    if not live_heartbeat(campaign.home):
        with Lease(campaign.home) as lease:
            ledger = Ledger(campaign.home, lease)
            ledger.commit(*edits.adopt(campaign, ledger))
    ledger = Ledger(campaign.home)
    for table in ("control", "inputs", "objective"):
        if ledger.settings and ledger.settings[table] != campaign.settings[table]:
            raise InputError(
                f"{campaign.file}: {table}: edited since the live controller started. "
                "Undo the edit, or `pbo stop` first."
            )
    return ledger


def import_runs(campaign: Campaign, table: Path) -> tuple[int, int]:
    """How many runs were added, and how many the table has."""
    simulator = campaign.simulator
    outputs = list(dict.fromkeys([*simulator.needed, *simulator.outputs]))
    rows = read_runs(table, campaign.space, outputs, simulator.needed)
    ledger = current_ledger(campaign)
    new = sum(entry["kind"] == "planned" for entry in inbox.imported(ledger, rows))
    extra = sum(not run.budgeted for run in ledger.runs.values())
    if new + extra + campaign.plan.runs > MAX_RUNS:
        raise InputError(f"{table}: with these rows the campaign would pass {MAX_RUNS:,} runs")
    return len(inbox.send(campaign.home, "import", rows)), len(rows)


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
        if edits.reading_rules(ledger.settings) != edits.reading_rules(campaign.settings):
            if running:
                raise PboError("Runs with the old rules are in flight; wait, or `pbo stop --now`.")
            numbers = ()  # one campaign, one meaning
        runs = [inbox.find(ledger, number) for number in numbers] or ledger.runs.values()
        readable = [run for run in runs if run.source and run.reason not in _NEVER_READ]
        entries = [entry for run in readable if (entry := _read_again(campaign, run))]
        simulator = {
            **ledger.settings["simulator"],
            "success": campaign.settings["simulator"]["success"],
        }
        settings = {
            **ledger.settings,
            "outputs": campaign.settings["outputs"],
            "simulator": simulator,
        }
        ledger.commit({"kind": "settings", "settings": settings}, *entries)
        return len(entries), len(readable)


def recommend(campaign: Campaign, at: Sequence[float]) -> tuple[pd.DataFrame, list[Point | None]]:
    """The profile at these control values, and its settings; None where nothing is feasible."""
    ledger, chains = current_ledger(campaign), Steps(campaign.home).chains()
    profile = quiet_profile(rebuild(campaign.settings, ledger.results(), chains), at)
    rows: list[dict[Any, Any]] = profile[list(campaign.space.names)].to_dict("records")
    feasible = profile[campaign.simulator.needed[0]].notna()
    return profile, [
        campaign.space.parse(row) if ok else None for row, ok in zip(rows, feasible, strict=True)
    ]


def _read_again(campaign: Campaign, run: Run) -> Entry | None:
    folder = campaign.home.attempt(run.number, run.source).folder
    try:
        outcome = Outcome("done", read_outputs(campaign.simulator, folder))
    except RunFailure as failure:
        if run.status == "done":
            raise InputError(
                f"{campaign.file}: outputs: these rules cannot read run {run.number} ({failure}). "
                "Nothing was changed. Mend the rules, or leave that run out with `pbo exclude`."
            ) from None
        outcome = Outcome("failed", reason=failure.reason, detail=failure.detail)
    if (outcome.outputs, outcome.reason) == (run.outputs, run.reason):
        return None
    return {"kind": "result", "run": run.number, "outcome": asdict(outcome)}
