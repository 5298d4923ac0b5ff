"""A table with no column for the level of fidelity is at the last, unless it shows otherwise."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pbo_hpc.campaign.changes.importing.columns import Columns, is_export
from pbo_hpc.campaign.changes.importing.sheets import Sheet
from pbo_hpc.campaign.changes.importing.sources import Row
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.tables.headers import plain_name
from pbo_hpc.space import Point
from pbo_hpc.space.fidelity import Fidelity

_USUAL_HEADINGS = ("fidelity", "level", "mesh", "grid", "resolution")


def check_columns(sheet: Sheet, rows: Sequence[Row], taken: Columns, fidelity: Fidelity) -> None:
    """Refuse a spare column that may be the level under another name."""
    used = {place for places in taken.values() for place in places}
    alike = [plain_name(fidelity.name), *_USUAL_HEADINGS]
    for place, heading in enumerate(() if is_export(sheet) else sheet.header.cells):
        cells = {cell for row in rows for cell in row.cells[place : place + 1] if cell}
        if place in used or (levels := {_level(fidelity, cell) for cell in cells}) <= {0}:
            continue
        if None not in levels or get_close_matches(plain_name(heading), alike, cutoff=0.8):
            raise _unclear(fidelity, f"the column '{heading}' looks like one")


def check_repeats(results: Sequence[tuple[Point, Any]], fidelity: Fidelity) -> None:
    """Refuse two results for one design, as a study of several meshes has."""
    seen: dict[str, Any] = {}
    for point, outputs in results:
        if outputs and seen.setdefault(repr(point), outputs) != outputs:
            raise _unclear(fidelity, "one design is there twice, with different results")


def _level(fidelity: Fidelity, cell: str) -> int | None:
    try:
        return fidelity.level({fidelity.name: cell})
    except InputError:
        return None


def _unclear(fidelity: Fidelity, sign: str) -> InputError:
    return InputError(
        f"there is no column '{fidelity.name}' for the level of fidelity, but {sign}. Give each "
        f"row's level in a column '{fidelity.name}': one of {', '.join(map(str, fidelity.values))}"
    )
