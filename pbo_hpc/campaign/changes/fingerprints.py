"""What tells one simulator from another, as the ledger's settings record it.

`fingerprint` has the command and a hash of each file, and `post_files` the hashes of the scripts
that only `post` uses. `version` is one hash of these and of the rules that read the outputs.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.simulator.case.scripts import text_of
from pbo_hpc.simulator.case.sources import Sources, digest, is_left_by_tools
from pbo_hpc.simulator.spec import Output

Settings = Mapping[str, Any]


def recorded(campaign: Campaign) -> dict[str, Any]:
    """The campaign's settings as the ledger keeps them."""
    simulator, sources = campaign.simulator, Sources.of(campaign.simulator, campaign.folder)
    keys = ("command", "function", "case")
    named = {f"simulator.{key}": getattr(simulator, key) or "" for key in keys}
    hashes = {"fingerprint": named | _hashes(sources.solver), "post_files": _hashes(sources.post)}
    return _with_version(campaign.settings | hashes)


def reading_rules(settings: Settings) -> dict[str, Any]:
    """How the outputs are made from the solver's files, by the key or the file that says so."""
    rules = {
        f"outputs.{name}": replace(Output(**rule), unit="", range=None)
        for name, rule in settings["outputs"].items()
    }
    keys = {f"simulator.{key}": settings["simulator"].get(key) for key in ("success", "post")}
    return rules | keys | settings.get("post_files", {})


def with_todays_rules(stored: Settings, campaign: Campaign) -> dict[str, Any]:
    """The stored settings, after `pbo reparse` has read the runs by the campaign file's rules."""
    today = {key: campaign.settings["simulator"][key] for key in ("success", "post")}
    post_files = _hashes(Sources.of(campaign.simulator, campaign.folder).post)
    # A script that `post` no longer uses is still in the case, and is not new there.
    former = {
        name: digest(path)
        for name in stored.get("post_files", {})
        if name not in post_files and (path := campaign.folder / name).is_file()
    }
    settings = {
        **stored,
        "outputs": campaign.settings["outputs"],
        "simulator": stored["simulator"] | today,
        "fingerprint": stored["fingerprint"] | former,
        "post_files": post_files,
    }
    return _with_version(settings) if "version" in stored else settings


def differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in old if name in new and old[name] != new[name]]


def changes(old: Settings, new: Settings, campaign: Campaign) -> dict[str, str]:
    """What has become of each part of the simulator that is not as it was."""
    before, after = old["fingerprint"], new["fingerprint"]
    found = {
        name: "has changed"
        for name in differing(before, after)
        if name.startswith("simulator.") or not _same_in_format_1(campaign, name, before[name])
    }
    # Elsewhere a file comes or goes with an edit of the file that names it, or is no input at all.
    case = campaign.simulator.case
    if case and not _path(campaign, case).samefile(campaign.folder):
        posts = {*old.get("post_files", ()), *new["post_files"]}
        for name in sorted((before.keys() ^ after.keys()) - posts):
            if name.startswith(f"{case}/") and not is_left_by_tools(name):
                if name in before and not _path(campaign, name).exists():
                    found[name] = "has been deleted"
                elif name in after and not _unseen_in_format_1(old, campaign, name):
                    found[name] = "has been added"
    return found


def mentions(campaign: Campaign, part: str, inputs: Iterable[str]) -> bool:
    """Whether the command, or a file of the simulator, names one of these inputs."""
    if part == "simulator.command":
        text = campaign.simulator.command or ""
    else:
        text = text_of(path) if (path := _path(campaign, part)).is_file() else ""
    return any(re.search(rf"\b{re.escape(name)}\b", text) for name in inputs)


def _path(campaign: Campaign, name: str) -> Path:
    return campaign.folder / Path(name).expanduser()


def _hashes(paths: Mapping[str, Path]) -> dict[str, str]:
    return {name: digest(paths[name]) for name in sorted(paths)}


def _with_version(settings: dict[str, Any]) -> dict[str, Any]:
    parts = sorted((settings["fingerprint"] | reading_rules(settings)).items())
    return settings | {"version": hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}


def _same_in_format_1(campaign: Campaign, name: str, stored: str) -> bool:
    """Format 1 kept twelve digits of a hash of a file's size and its first MiB."""
    path = _path(campaign, name)
    with path.open("rb") as file:
        start = b"%d " % path.stat().st_size + file.read(1 << 20)
    return hashlib.sha256(start).hexdigest()[:12] == stored


def _unseen_in_format_1(old: Settings, campaign: Campaign, name: str) -> bool:
    """Format 1 did not look into linked folders, nor at a case under the user's `~`."""
    case = _path(campaign, campaign.simulator.case or "").resolve()
    in_link = not _path(campaign, name).parent.resolve().is_relative_to(case)
    return "version" not in old and (in_link or name.startswith("~"))
