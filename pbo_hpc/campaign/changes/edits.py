"""Which edits of a campaign keep its results meaningful, and which do not."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pbo_hpc.campaign.config.load import Campaign, naming
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.spec import Output
from pbo_hpc.simulator.trees import case_entries, matches
from pbo_hpc.space import Space
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Run

HASHED_BYTES = 1 << 20

_AFRESH = (
    "Undo the edit, or start afresh with `--out NEW_FOLDER`; `pbo export --runs` and "
    "`pbo import` carry over the runs that still hold."
)


def adopt(campaign: Campaign, ledger: Ledger, same_simulator: bool = False) -> list[Entry]:
    """The entries that bring the ledger up to the campaign file. Raises InputError if none can."""
    settings = {**campaign.settings, "fingerprint": fingerprint(campaign)}
    if (old := ledger.settings) == settings:
        return []
    entries: list[Entry] = [{"kind": "settings", "settings": settings}]
    if old is None:
        return entries
    edited = _edited(old["fingerprint"], settings["fingerprint"])
    with naming(campaign.file):
        _check_inputs(old, campaign, ledger.having("done", "failed", "running"))
        _check_results(old, campaign, ledger, [] if same_simulator else edited)
    for run in ledger.having("waiting"):
        if not _in_range(campaign.space, run):
            entries.append({"kind": "dropped", "run": run.number, "reason": "out of range"})
    if not _successes(ledger) and (edited or _mended(old, settings)):
        failed = (run for run in ledger.having("failed") if run.source)
        entries += [{"kind": "retried", "run": run.number} for run in failed]
    return entries


def reading_rules(settings: Mapping[str, Any]) -> dict[str, Any]:
    """How each output is found, by the key that says so."""
    rules = {
        f"outputs.{name}": replace(Output(**rule), unit="", range=None)
        for name, rule in settings["outputs"].items()
    }
    return rules | {
        f"simulator.{key}": settings["simulator"].get(key) for key in ("success", "post")
    }


def fingerprint(campaign: Campaign) -> dict[str, str]:
    """What defines the simulator, as far as we can see: its command, and a hash of its files."""
    simulator = campaign.simulator
    named = {key: getattr(simulator, key) or "" for key in ("command", "function", "case")}
    sources = {name: campaign.folder / name for name in _sources(campaign)}
    hashes = {name: _hash(path) for name, path in sources.items() if path.is_file()}
    return {f"simulator.{key}": text for key, text in named.items()} | hashes


def _sources(campaign: Campaign) -> Iterator[str]:
    simulator = campaign.simulator
    yield (simulator.function or "").rpartition(":")[0]
    yield from re.findall(r"campaign_dir\s*}}/([\w./-]+\.(?:py|sh))\b", simulator.command or "")
    if simulator.case and (folder := campaign.folder / Path(simulator.case).expanduser()).is_dir():
        apart = folder.resolve() != campaign.folder  # else notes and plots lie there too
        for entry in case_entries(folder):
            if apart or entry.suffix in (".py", ".sh") or matches(entry, simulator.templates):
                yield f"{simulator.case}/{entry}"


def _hash(path: Path) -> str:
    """Of a large mesh, only the size and the start."""
    with path.open("rb") as file:
        start = file.read(HASHED_BYTES)
    return hashlib.sha256(b"%d " % path.stat().st_size + start).hexdigest()[:12]


def _edited(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in old if name in new and old[name] != new[name]]


def _mended(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return any(old[table] != new[table] for table in ("simulator", "outputs", "slurm"))


def _successes(ledger: Ledger) -> list[Run]:
    return [run for run in ledger.having("done") if run.source]


def _check_inputs(old: Mapping[str, Any], campaign: Campaign, runs: list[Run]) -> None:
    space, before = campaign.space, Space.from_specs(old["control"], old["inputs"])
    units = {setting.name: setting.unit for setting in before.settings}
    for run in runs:
        for name in sorted(set(space.names) ^ set(run.inputs)):
            change = "has been removed or renamed" if name in run.inputs else "is new"
            raise InputError(f"inputs.{name} {change}, so the stored runs do not fit. {_AFRESH}")
        try:
            space.parse(run.inputs)
        except InputError as error:
            raise InputError(
                f"inputs.{error}, yet run {run.number} used it. Undo the edit, or first leave "
                "such runs out with `pbo exclude`."
            ) from None
    for setting in space.settings if runs else ():
        if setting.unit and units.get(setting.name) not in ("", None, setting.unit):
            raise InputError(f"inputs.{setting.name}: the stored runs use another unit. {_AFRESH}")


def _check_results(
    old: Mapping[str, Any], campaign: Campaign, ledger: Ledger, edited: list[str]
) -> None:
    if _successes(ledger) or ledger.having("running"):
        if edited:
            raise InputError(
                f"{edited[0]} has changed since the stored runs were made. If it gives the same "
                f"results as before, run or submit once with `--same-simulator`. "
                f"If not: {_AFRESH}"
            )
        rules = reading_rules(campaign.settings)
        if reread := _edited(reading_rules(old), rules):
            raise InputError(
                f"{reread[0]} has changed since the stored runs were read. Undo the edit, or "
                "read them again with `pbo reparse`."
            )
    for run in ledger.having("done"):
        for name in campaign.simulator.needed:
            if name not in run.outputs:
                raise InputError(
                    f"objective: run {run.number} has no output '{name}'. Read it from the runs' "
                    f"files with `pbo reparse`, or leave the run out with `pbo exclude`. {_AFRESH}"
                )


def _in_range(space: Space, run: Run) -> bool:
    try:
        point = space.parse(run.inputs)
    except InputError:
        return False
    inside = all(setting.contains(point[setting.name]) for setting in space.settings)
    return inside and point == run.inputs and bool(space.allowed(space.encode([point]))[0])
