"""Which column of an imported table holds which input or output, and in what unit."""

import re
from collections.abc import Collection, Sequence

from pbo_hpc.campaign.changes.importing.sheets import Sheet
from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.simulator.spec import DERIVATIVE
from pbo_hpc.simulator.tables.headers import find_column, plain_name, split_unit, units_differ

NOTES = ("status", "reason", "detail", "label")
# The places of each name: one, or one for each entry of a vector, as in s11[0], s11[1].
Columns = dict[str, list[int]]

_ENTRY = re.compile(r"(.*\S)\[(\d+)\](?:\s*[(\[].*[)\]])?")


def find_columns(sheet: Sheet, problem: Problem, outputs: Sequence[str]) -> Columns:
    """Of the inputs and of these outputs, as far as the table has them."""
    headings, names = sheet.header.cells, [*problem.space.names, *outputs]
    columns: Columns = {}
    for name in names:
        # In a formula, "-" is no matter of style: the column "gain" is not "-gain".
        any_style = name != problem.objective or name.isidentifier() or name in problem.goal.outputs
        entries = _entries(sheet, name) if name in outputs else []
        places = entries or find_column(headings, name, [*names, *problem.formulas], any_style)
        if len(places) > 1 and not entries:
            raise InputError(
                f"line {sheet.header.line}: several columns are named '{name}'; keep one, or name "
                f"a vector's columns {name}[0], {name}[1] and so on"
            )
        if places and places not in columns.values():
            columns[name] = places
            _check_unit(sheet, name, places, problem.units.get(name, ""))
    return columns


def require(sheet: Sheet, columns: Columns, names: Collection[str]) -> None:
    for name in [name for name in names if name not in columns]:
        headings = ", ".join(filter(None, sheet.header.cells[:30]))
        raise InputError(
            f"line {sheet.header.line}: there is no column '{name}' among {headings}; "
            "add it, or rename the one that holds it"
        )


def find_notes(sheet: Sheet, taken: Columns) -> Columns:
    """An export adds _ to the heading of a note whose name an output has."""
    used = {place for places in taken.values() for place in places}
    notes: Columns = {}
    for name in NOTES:
        headings = enumerate(sheet.header.cells)
        places = [k for k, heading in headings if plain_name(heading) == name and k not in used]
        if len(places) > 1 and name == "status":
            raise InputError(f"line {sheet.header.line}: several columns are named 'status'")
        notes |= {name: places[-1:]} if places else {}
    return notes


def is_export(sheet: Sheet) -> bool:
    """Whether `pbo export --runs` wrote the table."""
    headings = sheet.header.cells
    return headings[:2] == ["run", "status"] and {"reason", "origin", "attempts"} <= set(headings)


def further_outputs(sheet: Sheet, problem: Problem) -> list[str]:
    """Outputs that the campaign file does not name: gradients, and all that an export has."""
    headings = sheet.header.cells
    found = [match[0] for heading in headings if (match := DERIVATIVE.match(heading))]
    if is_export(sheet):
        found += headings[2 : headings.index("reason")]
    return [name for name in found if name not in (*problem.space.names, *problem.formulas)]


def _entries(sheet: Sheet, name: str) -> list[int]:
    matches = enumerate(map(_ENTRY.fullmatch, sheet.header.cells))
    found = sorted((int(m[2]), k) for k, m in matches if m and plain_name(m[1]) == plain_name(name))
    if not found or found[0][0] != 0:
        return []
    if [entry for entry, _ in found] != list(range(len(found))):
        raise InputError(f"line {sheet.header.line}: give each entry of '{name}' one column")
    return [place for _, place in found]


def _check_unit(sheet: Sheet, name: str, places: list[int], unit: str) -> None:
    for place in places:
        heading = re.sub(r"(?<=\S)\[\d+\]", "", sheet.header.cells[place])
        in_heading = "" if plain_name(heading) == plain_name(name) else split_unit(heading)[1]
        for written in (in_heading, *sheet.units[place : place + 1]):
            if units_differ(written, unit):
                raise InputError(
                    f"'{name}' is in {written.strip('[]()')} here and in {unit} in the campaign; "
                    "convert the column, and name that unit in its heading"
                )
