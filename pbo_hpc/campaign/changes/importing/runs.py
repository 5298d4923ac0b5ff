"""Turn the rows of a table into runs, or into designs to run."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pbo_hpc.campaign.changes.importing import columns as layout
from pbo_hpc.campaign.changes.importing import levels
from pbo_hpc.campaign.changes.importing.sheets import Sheet, read_sheet
from pbo_hpc.campaign.changes.importing.sources import Row
from pbo_hpc.campaign.changes.importing.values import (
    FAILED,
    input_value,
    output_value,
    require_near,
)
from pbo_hpc.errors import InputError, naming, suggest
from pbo_hpc.problem import Problem
from pbo_hpc.ranges import OUT_OF_RANGE
from pbo_hpc.simulator.numerals import decimal_marks
from pbo_hpc.simulator.tables.cells import SUMMARY
from pbo_hpc.space import Point, Space
from pbo_hpc.space.inputs import Constant

_DONE = {"", "done", "ok", "success", "converged", "finished", "complete", "completed"}
_LEFT_OUT = {"waiting", "running", "abandoned", "excluded", "queued", "pending", "planned"}

Cells = dict[str, list[str]]


class Record(NamedTuple):
    """One row. `outputs` is None for a failed run, and for a design."""

    inputs: Point
    outputs: dict[str, Any] | None = None
    reason: str = ""
    detail: str = ""
    label: str = ""


def read_runs(
    path: Path, problem: Problem, described: Sequence[str] = (), outside: bool = False
) -> list[Record]:
    """`described` are more outputs to take. `outside` admits inputs far outside their ranges."""
    in_formulas = [name for formula in problem.formulas.values() for name in formula.outputs]
    named = [*problem.needed(), problem.objective, *in_formulas, *described]
    with naming(path):
        sheet = read_sheet(path, dict.fromkeys([*_required(problem.space), *named[:50]]))
        outputs = list(dict.fromkeys([*named, *layout.further_outputs(sheet, problem)]))
        columns = layout.find_columns(sheet, problem, outputs)
        parts = all(name in columns for name in problem.goal.outputs)
        needed = problem.needed(None if parts else columns)
        layout.require(sheet, columns, [*_required(problem.space), *needed])
        records = []
        for row, cells, notes, marks in _rows(sheet, columns, problem.space):
            with naming(f"line {row.line}"):
                if (status := _status(notes)) not in _LEFT_OUT:
                    point = _point(cells, problem.space, marks, outside)
                    found = {} if status in FAILED else _outputs(cells, outputs, named, marks)
                    records.append(_record(problem, point, found, notes))
        if (fidelity := problem.space.fidelity) and fidelity.name not in columns:
            levels.check_repeats([record[:2] for record in records], fidelity)
        # In another table, a label is any row's name, and not a mark for the plots.
        return records if layout.is_export(sheet) else [r._replace(label="") for r in records]


def read_designs(path: Path, problem: Problem, outside: bool = False) -> list[Record]:
    """Each row's inputs and label. Other columns do not matter."""
    with naming(path):
        sheet = read_sheet(path, _required(problem.space))
        columns = layout.find_columns(sheet, problem, ())
        layout.require(sheet, columns, _required(problem.space))
        records = []
        for row, cells, notes, marks in _rows(sheet, columns, problem.space):
            with naming(f"line {row.line}"):
                point = _point(cells, problem.space, marks, outside)
                records.append(Record(point, label=notes.get("label", "")))
        return records


def typed_design(words: Sequence[str], space: Space, outside: bool = False) -> Record:
    """From words such as length=4."""
    cells: Cells = {}
    for word in re.sub(r"\0?=\0", "=", "\0".join(words)).split("\0"):  # also length = 4
        name, equals, value = word.partition("=")
        if not equals or not value.strip():
            raise InputError(f"'{word}': write each input as NAME=VALUE, such as length=4")
        if name not in space.names:
            raise InputError(f"'{name}' is no input; {suggest(name, space.names)}")
        if name in cells:
            raise InputError(f"'{name}' is given twice; for several designs use --from FILE")
        cells[name] = [value.strip()]
    if missing := [name for name in _required(space) if name not in cells]:
        raise InputError(f"Give a value for every input; add {'=... '.join(missing)}=...")
    return Record(_point(cells, space, (), outside))


def _required(space: Space) -> list[str]:
    varied = (setting for setting in space.settings if not isinstance(setting, Constant))
    return [setting.name for setting in varied if setting.was is None]


def _rows(
    sheet: Sheet, columns: layout.Columns, space: Space
) -> Iterator[tuple[Row, Cells, dict[str, str], set[str]]]:
    """Each row with its cells by name, its notes, and the table's decimal marks."""
    note_columns = layout.find_notes(sheet, columns)
    used = {place for places in columns.values() for place in places}
    rows = list(sheet.rows)
    while len(rows) > 1 and _summary(rows[-1], used, note_columns):
        rows.pop()
    if space.fidelity and space.fidelity.name not in columns:
        levels.check_columns(sheet, rows, columns, space.fidelity)
    marks = decimal_marks(cell for row in rows for k, cell in enumerate(row.cells) if k in used)
    for row in rows:
        with naming(f"line {row.line}"):
            if word := _summary(row, used, note_columns):
                raise InputError(
                    f"'{word}' looks like a summary of other rows; delete or rename it"
                )
            _check_width(row, sheet.header, columns)
        cells = {name: [row.cells[k] for k in places] for name, places in columns.items()}
        notes = {name: "".join(row.cells[k : k + 1]) for name, (k,) in note_columns.items()}
        yield row, cells, notes, marks


def _summary(row: Row, used: Collection[int], notes: layout.Columns) -> str:
    """The word that begins a row of totals or means."""
    place, first = next((k, cell) for k, cell in enumerate(row.cells) if cell)
    extreme = first.casefold().startswith(("min", "max"))  # may well be a design's name
    named = extreme and (place in used or [place] == notes.get("label"))
    return first if SUMMARY.fullmatch(first) and not named else ""


def _check_width(row: Row, header: Row, columns: layout.Columns) -> None:
    if any(row.cells[len(header.cells) :]):
        raise InputError(
            "the row has more cells than the header; with decimal commas, separate cells with "
            "semicolons"
        )
    for name in [name for name, places in columns.items() if max(places) >= len(row.cells)]:
        raise InputError(
            f"the row ends before its '{name}' cell; complete it, with NaN for a failed run"
        )


def _status(notes: dict[str, str]) -> str:
    status = notes.get("status", "").casefold()
    if status not in _DONE | FAILED | _LEFT_OUT:
        hint = suggest(status, ["done", "failed", "excluded"])
        raise InputError(f"the status '{notes['status']}' is unknown; {hint}")
    return status


def _point(cells: Cells, space: Space, marks: Collection[str], outside: bool) -> Point:
    given = {}
    for setting in space.settings:
        (cell,) = cells.get(setting.name, [""])
        required = setting.was is None and not isinstance(setting, Constant)
        if cell or required or (setting is space.fidelity and setting.name in cells):
            given[setting.name] = input_value(setting, cell, marks)
    point = space.parse(given)
    for setting in () if outside else space.settings:
        require_near(setting, point[setting.name])
    return point


def _outputs(
    cells: Cells, outputs: Sequence[str], named: Collection[str], marks: Collection[str]
) -> dict[str, Any]:
    """Text is a mistake only in the column of an output that the campaign names."""
    values = {}
    for name in (name for name in outputs if name in cells):
        with suppress(*() if name in named else (InputError,)):
            values[name] = output_value(name, cells[name], marks)
    return {name: value for name, value in values.items() if value is not None}


def _record(problem: Problem, point: Point, found: dict[str, Any], notes: dict[str, str]) -> Record:
    label, parts = notes.get("label", ""), problem.goal.outputs
    if problem.objective not in parts and all(name in found for name in parts):
        found.pop(problem.objective, None)  # it follows from its parts, also after they are edited
    failed = notes.get("status", "").casefold() in FAILED
    if failed or not all(name in found for name in problem.needed(found)):
        return Record(point, None, notes.get("reason", ""), notes.get("detail", ""), label)
    if fault := problem.outside_range(found):
        return Record(point, None, OUT_OF_RANGE, fault, label)
    if fault := problem.formula_fault(point, found):
        raise InputError(fault)
    return Record(point, found, label=label)
