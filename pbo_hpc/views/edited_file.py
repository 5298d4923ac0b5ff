"""Edits of campaign.toml that no controller has taken in yet, which views must follow."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import OUTPUT_KEYS
from pbo_hpc.store.costs import last_level_change
from pbo_hpc.store.ledger import Ledger

PROBLEM_TABLES = ("control", "inputs", "fidelity", "objective", "formulas", "outputs")


@dataclass(frozen=True)
class Edit:
    """The `tables` that stand in for the ledger's, and a `notice` that tells the user so."""

    tables: Mapping[str, Any] = field(default_factory=dict)
    notice: str = ""


def read_edit(ledger: Ledger, file: Path) -> Edit:
    """An edit that the stored runs can't answer gives no tables, and a notice of the reason."""
    if (stored := ledger.settings) is None or not file.is_file():
        return Edit()
    try:
        written, before = map(tomllib.loads, (file.read_text("utf-8-sig"), stored["source"]))
        if all(written.get(name) == before.get(name) for name in PROBLEM_TABLES):
            return Edit()
        tables = {
            name: table
            for name, table in _checked(written).items()
            if table != (stored.get(name) or {})
        }
        check_runs_fit(ledger, {**stored, **tables})
    except (OSError, ValueError) as error:
        return Edit(
            notice=f"{file.name} has been edited, but these results are for the file as it was "
            f"before: {str(error).rstrip('.')}."
        )
    if not tables:
        return Edit()
    return Edit(
        tables,
        f"{file.name} has been edited. These results are for the new file, from runs that were "
        "chosen before the edit. `pbo run` or `pbo submit` takes it in when next started.",
    )


def check_runs_fit(ledger: Ledger, settings: Mapping[str, Any]) -> None:
    """Raise InputError unless the stored runs mean the same under `settings`, and suffice."""
    stored = ledger.settings or settings
    problem, before = Problem.of(settings), Problem.of(stored)
    for name in set(problem.space.names) ^ set(before.space.names):
        raise InputError(f"the input {name} is new or gone; `pbo check` says what follows")
    if change := last_level_change(before.space, problem.space):
        raise InputError(change)
    for name in problem.space.names:
        if before.units[name] and problem.units[name] not in ("", before.units[name]):
            raise InputError(f"the stored runs have {name} in {before.units[name]}")
    for name, old in (stored["outputs"] or {}).items():
        rule = settings["outputs"].get(name, old)
        if any(rule[key] != old.get(key) for key in rule if key not in OUTPUT_KEYS):
            raise InputError(f"outputs.{name} is read in another way; run `pbo reparse`")
    for run in ledger.having("done", "failed", "running"):
        problem.space.parse(run.inputs)
    for run in ledger.having("done"):
        for name in set(problem.needed(run.outputs, before)) - set(run.outputs):
            raise InputError(
                f"run {run.number} has no output '{name}'; check the name, or describe it under "
                "[outputs] and run `pbo reparse`"
            )
        if fault := problem.formula_fault(run.inputs, run.outputs):
            raise InputError(fault)


def _checked(written: dict[str, Any]) -> dict[str, Any]:
    """Pydantic is imported only after an edit, which keeps `pbo status` quick."""
    from pydantic import ValidationError

    from pbo_hpc.campaign.config.schema import CampaignFile, explain

    try:
        tables = CampaignFile.model_validate(written)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    objective = tables.objective.model_dump(mode="json")
    return tables.model_dump(include=set(PROBLEM_TABLES)) | {"objective": objective}
