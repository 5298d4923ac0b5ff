"""Which edits of a campaign keep its results meaningful, and which do not."""

import logging
from collections.abc import Mapping
from typing import Any

from pbo_hpc.campaign.changes import fingerprints
from pbo_hpc.campaign.changes.fingerprints import reading_rules, with_todays_rules
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.errors import InputError, naming
from pbo_hpc.problem import Problem
from pbo_hpc.space import Space
from pbo_hpc.space.fidelity import Fidelity
from pbo_hpc.store.costs import last_level_change
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Run

__all__ = ["adopt", "reading_rules", "with_todays_rules"]

log = logging.getLogger(__name__)

_AFRESH = (
    "Undo the edit, or start afresh with `--out NEW_FOLDER`; `pbo export --runs` and "
    "`pbo import` carry over the runs that still hold."
)


def adopt(campaign: Campaign, ledger: Ledger, same_simulator: bool = False) -> list[Entry]:
    """The entries that bring the ledger up to the campaign file. Raises InputError if none can."""
    with naming(campaign.file):
        settings = fingerprints.recorded(campaign)
        if (old := ledger.settings) == settings:
            return []
        entries: list[Entry] = [{"kind": "settings", "settings": settings}]
        if old is None:
            return entries
        _check_inputs(old, campaign, ledger.having("done", "failed", "running"))
        added = _added_inputs(campaign, ledger)
        changes = fingerprints.changes(old, settings, campaign)
        if ledger.successes() or ledger.having("running"):
            if not same_simulator:
                _check_simulator(campaign, changes, added)
            _check_rules(old, settings)
        _check_results(old, campaign, ledger)
    if added:
        entries.append({"kind": "filled", "inputs": added})
    for run in ledger.having("waiting"):
        if not _in_range(campaign.space, added | run.inputs):
            entries.append({"kind": "dropped", "run": run.number, "reason": "out of range"})
    if not ledger.successes() and (changes or _mended(old, settings)):
        failed = (run for run in ledger.having("failed") if run.source)
        entries += [{"kind": "retried", "run": run.number} for run in failed]
    return entries


def _mended(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether an edit may cure failures. Format 1 lacks some keys, and that is no edit."""
    keys = fingerprints.differing(old["simulator"], new["simulator"])
    slurm = fingerprints.differing(old["slurm"] or {}, new["slurm"] or {})
    moved = bool(old["slurm"]) != bool(new["slurm"])
    levels = (old.get("fidelity") or {}) != new["fidelity"]
    return bool(keys or slurm or moved or levels) or reading_rules(old) != reading_rules(new)


def _added_inputs(campaign: Campaign, ledger: Ledger) -> dict[str, Any]:
    """The inputs that stored runs lack, with their `was`. It is written into those runs once."""
    added = {}
    for setting in campaign.space.settings:
        name, was = setting.name, setting.was
        if was is not None and ledger.was.get(name, was) != was:
            raise InputError(
                f"inputs.{name}.was: the earlier runs are stored with {name} = "
                f"{ledger.was[name]}, and keep it. {_AFRESH}"
            )
        if isinstance(setting, Fidelity):
            was = setting.value
        if was is not None and any(name not in run.inputs for run in ledger.runs.values()):
            added[name] = was
            if isinstance(setting, Fidelity):
                log.warning("The runs so far count as runs of the last level, %s = %s", name, was)
    return added


def _check_inputs(old: Mapping[str, Any], campaign: Campaign, runs: list[Run]) -> None:
    space, before = campaign.space, Problem.of(old).space
    if runs and (change := last_level_change(before, space)):
        raise InputError(f"{change}. {_AFRESH}")
    units = {setting.name: setting.unit for setting in before.settings}
    required = {setting.name for setting in space.settings if setting.was is None}
    level = space.fidelity and space.fidelity.name
    for run in runs:
        for name in sorted(set(run.inputs) - set(space.names)):
            raise InputError(
                f"inputs.{name} has been removed or renamed, so the stored runs do not fit. "
                f"{_AFRESH}"
            )
        for name in sorted(required - {level, *run.inputs}):
            raise InputError(
                f"inputs.{name} is new. Give the value that the stored runs had, as in "
                f"{name} = {{ range = [1, 3], was = 2 }}. If they had none: {_AFRESH}"
            )
        try:
            space.parse(run.inputs)
        except InputError as error:
            table = "fidelity" if str(error).startswith(f"{level}:") else "inputs"
            raise InputError(
                f"{table}.{error}, yet run {run.number} used it. Undo the edit, or first leave "
                "such runs out with `pbo exclude`."
            ) from None
    for setting in space.settings if runs else ():
        if setting.unit and units.get(setting.name) not in ("", None, setting.unit):
            raise InputError(f"inputs.{setting.name}: the stored runs use another unit. {_AFRESH}")


def _check_simulator(campaign: Campaign, changes: dict[str, str], added: dict[str, Any]) -> None:
    """A new input needs a place in the simulator, so `was` vouches for the files that name it."""
    for part, change in changes.items():
        if not fingerprints.mentions(campaign, part, added):
            raise InputError(
                f"{part} {change} since the stored runs were made. If the simulator gives the same "
                f"results as before, run or submit once with `--same-simulator`. If not: {_AFRESH}"
            )


def _check_rules(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for rule in fingerprints.differing(reading_rules(old), reading_rules(new)):
        raise InputError(
            f"{rule} has changed since the stored runs were read. Undo the edit, or "
            "read them again with `pbo reparse`."
        )


def _check_results(old: Mapping[str, Any], campaign: Campaign, ledger: Ledger) -> None:
    """Any objective and any limits will do, if they can be worked out from each stored run."""
    problem, before = campaign.problem, Problem.of(old)
    for run in ledger.having("done"):
        for name in problem.needed(run.outputs, before):
            if name not in run.outputs:
                raise InputError(
                    f"objective: run {run.number} has no output '{name}'. Read it from the runs' "
                    f"files with `pbo reparse`, or leave the run out with `pbo exclude`. {_AFRESH}"
                )
        fault = problem.outside_range(run.outputs) or problem.formula_fault(run.inputs, run.outputs)
        if fault:
            raise InputError(
                f"run {run.number}: {fault}. Undo the edit, read the runs again with "
                "`pbo reparse`, or leave this one out with `pbo exclude`."
            )


def _in_range(space: Space, inputs: dict[str, Any]) -> bool:
    try:
        point = space.parse(inputs)
    except InputError:
        return False
    inside = all(
        setting.contains(point[setting.name]) for setting in space.settings if setting.width
    )
    return inside and point == inputs and bool(space.allowed(space.encode([point]))[0])
