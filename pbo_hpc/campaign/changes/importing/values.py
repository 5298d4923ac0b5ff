"""The value in a cell of an imported table."""

import re
from collections.abc import Collection, Sequence

from pbo_hpc.campaign.changes.importing.sources import NOT_CALCULATED
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.numerals import read_number
from pbo_hpc.simulator.spec import MAX_ENTRIES
from pbo_hpc.simulator.tables.cells import NO_VALUE
from pbo_hpc.space.inputs import Choice, Constant, Input, Ordered, Range, Value, is_log

FAILED = {"failed", "fail", "failure", "diverged", "crashed", "error", "timeout"}


def input_value(setting: Input, cell: str, marks: Collection[str]) -> Value:
    if isinstance(setting, Choice | Constant) and setting.contains(cell):
        return cell
    if not cell:
        raise InputError(f"{setting.name}: the cell is empty; fill it in or delete the row")
    _require_calculated(setting.name, cell)
    number = read_number(cell, marks)
    return cell if number is None else number


def require_near(setting: Input, value: Value) -> None:
    """Runs somewhat outside a range still inform the model. Far outside, a unit is likely wrong."""
    if not isinstance(setting, Range | Ordered) or value == setting.was:
        return
    ends = (setting.low, setting.high) if isinstance(setting, Range) else setting.values
    low, high, number = ends[0], ends[-1], float(value)
    if is_log(setting):
        near = low / 10 <= number <= high * 10
    else:
        width = high - low
        # Metres for millimetres lie near 0, which is within two widths of most ranges.
        shrunk = low > width / 20 and 0 < number < low / 5
        near = low - 2 * width <= number <= high + 2 * width and not shrunk
    if not near:
        raise InputError(
            f"{setting.name}: {number:g} is far outside its range, {low:g} to {high:g}. Is it in "
            "another unit? If it is right, add --outside"
        )


def output_value(
    name: str, cells: Sequence[str], marks: Collection[str]
) -> float | list[float] | None:
    """A number, or a vector: one cell such as [1, 2], or a cell for each entry. None if absent."""
    listed = re.fullmatch(r"[\[(](.*[,;\s].*)[\])]|\[(.*)\]", cells[0], re.DOTALL)
    if listed and len(cells) == 1:
        inside = (listed[1] or listed[2] or "").strip()
        between = next((mark for mark in ";," if mark in inside), None)
        cells = [entry.strip() for entry in inside.rstrip(",").split(between)] or [""]
        marks = marks if between == ";" else (".",)
    if len(cells) > MAX_ENTRIES:
        raise InputError(f"{name}: a vector has at most {MAX_ENTRIES:,} entries")
    if any(cells) and not all(cells):
        raise InputError(
            f"{name}: an entry is empty; write a shorter vector in one cell, as [1, 2]"
        )
    numbers = [number for cell in cells if (number := _number(name, cell, marks)) is not None]
    if len(numbers) < len(cells):
        return None
    return numbers if listed or len(cells) > 1 else numbers[0]


def _number(name: str, cell: str, marks: Collection[str]) -> float | None:
    _require_calculated(name, cell)
    number = read_number(cell, marks)
    if number is None and not (NO_VALUE.fullmatch(cell) or cell.casefold() in FAILED):
        raise InputError(
            f"{name}: '{cell[:60]}' is not a number; write a plain number, a vector as [1, 2], or "
            "NaN for a failed run"
        )
    return number


def _require_calculated(name: str, cell: str) -> None:
    if cell == NOT_CALCULATED:
        raise InputError(f"{name}: the cell has {cell}; open the workbook and save it again")
