"""The arguments that commands share, and what they stand for."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pbo_hpc.errors import InputError
from pbo_hpc.files import CAMPAIGN
from pbo_hpc.store.home import Home

if TYPE_CHECKING:
    from pbo_hpc.campaign.config.load import Campaign

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder with campaign.toml.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Where state and runs are kept, if not in DIR."),
]
Local = Annotated[bool, typer.Option("--local", help="Run on this machine, ignoring [slurm].")]
SameSimulator = Annotated[
    bool,
    typer.Option(
        "--same-simulator", help="Vouch that the edited simulator gives the same results."
    ),
]
At = Annotated[list[float] | None, typer.Option(metavar="VALUE...", help="Values of the control.")]


def spell_out(words: list[str]) -> list[str]:
    """Turn `--at 1 2` into `--at 1 --at 2`, as Typer's options take one value each."""
    spelt: list[str] = []
    for word in words:
        further = spelt[-2:-1] == ["--at"] and re.fullmatch(r"[-+]?\.?\d[\d.eE+-]*", word)
        spelt += ["--at", word] if further else [word]
    return spelt


def campaign_folder(folder: Path) -> Path:
    return (folder.parent if folder.name == CAMPAIGN else folder).resolve()


def home_of(folder: Path, out: Path | None) -> Home:
    """For commands that read the store, and so work even when the campaign file is broken."""
    folder = campaign_folder(folder)
    home = Home(out.expanduser().resolve() if out else folder)  # a shell leaves --out=~/x as it is
    if not home.state.exists() and not (folder / CAMPAIGN).exists():
        raise InputError(f"{folder} has no {CAMPAIGN}. `pbo init {folder}` writes one.")
    return home


def campaign_at(folder: Path, out: Path | None, local: bool = False) -> "Campaign":
    from pbo_hpc.campaign.config.load import load

    return load(campaign_folder(folder), home_of(folder, out), local)


def budget_at(folder: Path) -> int | None:
    """The campaign file's `runs`, without the cost of checking the rest."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        text = (campaign_folder(folder) / CAMPAIGN).read_text(encoding="utf-8-sig")
        runs = tomllib.loads(text)["campaign"]["runs"]
        return runs if type(runs) is int and runs > 0 else None
    return None
