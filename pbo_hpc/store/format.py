"""The store's version, and its creation."""

import shutil
from pathlib import Path

from pbo_hpc import files
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from pbo_hpc.store.table import AppendOnlyTable, DurableStore, create_group, reading

FORMAT = 1
LEDGER_BLOCK, PROFILE_BLOCK = 256, 16  # rows in a chunk
BAND = ("control", "value", "lower", "upper")


def create(home: Home) -> None:
    """Make an empty store, all at once."""
    if files.listing(home.runs):
        raise PboError(
            f"{home.runs} holds files, but {home.state} is missing. Restore the store, or "
            "move that folder away, or name another place with --out."
        )
    draft = home.state.with_suffix(files.DRAFT)
    shutil.rmtree(draft, ignore_errors=True)
    create_group(DurableStore(draft), format=FORMAT)
    create_group(DurableStore(draft / "steps"))
    AppendOnlyTable.create(
        draft / "ledger", LEDGER_BLOCK, {name: (str, ["row"]) for name in ("entry", "copy")}
    )
    create_profiles(draft / "profiles")
    draft.rename(home.state)


def create_profiles(folder: Path) -> None:
    band = {name: (float, ["step", "slice"]) for name in BAND}
    AppendOnlyTable.create(folder, PROFILE_BLOCK, {"runs": (float, ["step"]), **band})


def check(home: Home) -> None:
    with reading(home.state / "zarr.json"):
        found = files.read_json(home.state / "zarr.json")["attributes"]["format"]
    if found != FORMAT:
        raise PboError(
            f"{home.state} has store format {found}, and this release reads format {FORMAT}. "
            "Upgrade pbo_hpc."
        )
