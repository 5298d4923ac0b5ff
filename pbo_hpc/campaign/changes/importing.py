"""Read earlier runs from a table: one row a run, one column for each input and output."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from pbo_hpc.campaign.changes.sheets import (
    Row,
    decimal_marks,
    plain_name,
    read_number,
    split_table,
    split_unit,
)
from pbo_hpc.errors import InputError, suggest
from pbo_hpc.space import Point, Space
from pbo_hpc.space.inputs import Choice, Constant, Input, Value

MAX_BYTES = 32 << 20
MAX_ROWS = 20_000
STATUS = "status"
_DONE = {"", "done", "ok", "success", "converged", "finished", "complete", "completed"}
_FAILED = {"failed", "fail", "failure", "diverged", "crashed", "error", "timeout"}
_LEFT_OUT = {"waiting", "running", "abandoned", "excluded", "queued", "pending", "planned"}
_NO_VALUE = re.compile(
    r"[-+]?(nan|inf(inity)?)|n/?a|null|none|#[a-z/0]+[!?]?|[-–—*]*", re.IGNORECASE
)

Record = tuple[Point, dict[str, float] | None]


def read_runs(
    path: Path, space: Space, outputs: Sequence[str], needed: Sequence[str]
) -> list[Record]:
    """Each row's point and outputs. The outputs are None if one that is `needed` has no value."""
    try:
        return list(_read(_text(Path(path)), space, [*dict.fromkeys([*needed, *outputs])], needed))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror}); give the path of a CSV file") from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"is over {MAX_BYTES >> 20} MB; keep only the inputs' and outputs' columns"
        )
    return data.decode("utf-8-sig", "replace")


def _read(
    text: str, space: Space, outputs: Sequence[str], needed: Sequence[str]
) -> Iterator[Record]:
    varied = [setting.name for setting in space.settings if not isinstance(setting, Constant)]
    header, below = split_table(text, [*varied, *needed])
    columns = _find_columns(header, [*space.names, *outputs, STATUS], required=[*varied, *needed])
    rows = list(islice(below, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"has more than {MAX_ROWS:,} rows; keep the runs that matter most")
    units = {name: split_unit(header.cells[index])[1] for name, index in columns.items()}
    if rows and _is_units(rows[0], header):
        units |= {name: cell.strip("[]()") for name, cell in _pick(rows.pop(0), columns).items()}
    _check_units(space, units)
    rows = [row for row in rows if not _is_remark(row, header)]
    if not rows:
        raise InputError(f"has no runs under its header on line {header.line}")
    marks = decimal_marks(cell for row in rows for cell in _pick(row, columns).values())
    for row in rows:
        try:
            _check_width(row, header, columns)
            cells = _pick(row, columns)
            if (status := _status(cells, outputs)) not in _LEFT_OUT:
                point = _point(cells, space, marks)
                yield point, None if status in _FAILED else _outputs(cells, outputs, needed, marks)
        except InputError as error:
            raise InputError(f"line {row.line}: {error}") from None


def _find_columns(header: Row, names: Sequence[str], required: Collection[str]) -> dict[str, int]:
    """Each name's column: the heading spelt exactly so, or else one that differs only in style."""
    columns: dict[str, int] = {}
    for name in names:
        places = [index for index, cell in enumerate(header.cells) if cell == name] or [
            index
            for index, cell in enumerate(header.cells)
            if cell not in names and plain_name(split_unit(cell)[0]) == plain_name(name)
        ]
        if len(places) > 1:
            raise InputError(f"line {header.line}: several columns are named '{name}'; keep one")
        if places and places[0] not in columns.values():
            columns[name] = places[0]
        elif name in required:
            headings = ", ".join(filter(None, header.cells[:30]))
            raise InputError(
                f"line {header.line}: there is no column '{name}' among {headings}; "
                "add it, or rename the one that holds it"
            )
    return columns


def _check_units(space: Space, units: Mapping[str, str]) -> None:
    for setting in space.settings:
        unit = units.get(setting.name, "")
        if setting.unit and unit.strip("-") and unit != setting.unit:
            raise InputError(
                f"'{setting.name}' is in {unit} here and in {setting.unit} in the campaign; "
                "convert the column, and name that unit in its heading"
            )


def _is_units(row: Row, header: Row) -> bool:
    """Whether the row under the header has several cells and no number in any."""
    has_numbers = any(re.match(r"[-+.,]*\d(?!/)", cell) for cell in row.cells)
    return not has_numbers and not _is_remark(row, header)


def _is_remark(row: Row, header: Row) -> bool:
    """A comment, a note alone in its row, a rule of dashes, or the header over again."""
    filled = [cell for cell in row.cells if cell]
    is_note = len(filled) == 1 and filled[0][0].isalpha() and not re.search(r"\d[,;\t]", filled[0])
    is_comment = re.match(r"#(?!\d)", row.cells[0]) and not _NO_VALUE.fullmatch(row.cells[0])
    is_rule = not "".join(filled).strip("-=:")
    return is_note or bool(is_comment) or is_rule or row.cells == header.cells


def _check_width(row: Row, header: Row, columns: Mapping[str, int]) -> None:
    if any(row.cells[len(header.cells) :]):
        raise InputError(
            "the row has more cells than the header; with decimal commas, separate cells with "
            "semicolons"
        )
    for name in [name for name, index in columns.items() if index >= len(row.cells)]:
        raise InputError(
            f"the row ends before its '{name}' cell; complete it, with NaN for a failed run"
        )


def _pick(row: Row, columns: Mapping[str, int]) -> dict[str, str]:
    return {name: row.cells[index] for name, index in columns.items() if index < len(row.cells)}


def _status(cells: Mapping[str, str], outputs: Sequence[str]) -> str:
    status = "" if STATUS in outputs else cells.get(STATUS, "").casefold()
    if status not in _DONE | _FAILED | _LEFT_OUT:
        hint = suggest(status, ["done", "failed", "excluded"])
        raise InputError(f"the status '{cells[STATUS]}' is unknown; {hint}")
    return status


def _point(cells: Mapping[str, str], space: Space, marks: Collection[str]) -> Point:
    given = [setting for setting in space.settings if setting.name in cells]
    return space.parse(
        {
            setting.name: _value(setting, cells[setting.name], marks)
            for setting in given
            if cells[setting.name] or not isinstance(setting, Constant)
        }
    )


def _value(setting: Input, cell: str, marks: Collection[str]) -> Value:
    if isinstance(setting, Choice | Constant) and setting.contains(cell):
        return cell
    if not cell:
        raise InputError(f"{setting.name}: the cell is empty; fill it in or delete the row")
    number = read_number(cell, marks)
    return cell if number is None else number


def _outputs(
    cells: Mapping[str, str], outputs: Sequence[str], needed: Sequence[str], marks: Collection[str]
) -> dict[str, float] | None:
    values = {}
    for name in outputs:
        cell = cells.get(name, "")
        if (number := read_number(cell, marks)) is not None:
            values[name] = number
        elif not (_NO_VALUE.fullmatch(cell) or cell.casefold() in _FAILED):
            raise InputError(
                f"{name}: '{cell}' is not a number; write a plain number, or NaN for a failed run"
            )
    return values if all(name in values for name in needed) else None
