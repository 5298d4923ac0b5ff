"""The store's version, its creation, and its upgrade from an older format."""

import shutil
import time
from pathlib import Path
from typing import Any

from pbo_hpc import files
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from pbo_hpc.store.table import AppendOnlyTable, DurableStore, create_group, reading

FORMAT = 2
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


def attributes(home: Home, upgrade: bool) -> dict[str, Any]:
    """The store's `format`, and the time when it was `upgraded`, if it was.

    Every entry of format 1 means the same in format 2. So the upgrade only changes the number,
    in one step, to keep out an older release that would misread the new entries.
    """
    with reading(path := home.state / "zarr.json"):
        group = files.read_json(path)
        found = group["attributes"]["format"]
    if found not in (1, FORMAT):
        raise PboError(
            f"{home.state} has store format {found}, and this release reads formats 1 to "
            f"{FORMAT}. Upgrade pbo_hpc."
        )
    if upgrade and found != FORMAT:
        group["attributes"] |= {"format": FORMAT, "upgraded": time.time()}
        files.replace(path, files.as_json(group))
    return group["attributes"]
