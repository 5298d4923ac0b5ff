"""One column of a solver's history table: CSV, OpenFOAM, Tecplot or plain columns."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from statistics import mean

from pbo_hpc.errors import suggest
from pbo_hpc.simulator.logs import BLOCK_BYTES, blocks_backwards, decode, lines_backwards
from pbo_hpc.simulator.numerals import (
    DIVERGED,
    cut_short,
    require_number,
    require_whole,
    to_number,
)
from pbo_hpc.simulator.spec import RunFailure

SEPARATORS = ("\t", ";", ",", "|", " ")
_COMMENT = re.compile(r"\s*[#%!]")
_BEFORE_NAMES = re.compile(r"^\s*(?:[#%!]+|variables\s*=)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How to find the column: cell `index` of the `width` that `separator` cuts a row into."""

    separator: str
    width: int
    index: int
    header: str | None = None

    def is_header(self, line: str) -> bool:
        return line.strip() == self.header


def read_column(path: Path, column: str | int, count: int) -> float:
    """The mean of the last `count` rows, or of all if there are fewer. Columns count from 1."""
    layout = _by_name(path, column) if isinstance(column, str) else _by_position(path, column)
    rows = list(islice(_rows_backwards(path, layout), count + 1))
    last, *earlier = rows
    if not last.endswith("\n"):
        cells = _split(last, layout.separator)
        if len(cells) < layout.width:
            raise cut_short(last)
        if layout.index == layout.width - 1 and last.endswith(cells[-1]):
            previous = _cell(earlier[0], layout) if earlier else None
            require_whole(cells[-1], previous, path.stat().st_size)
    return mean(require_number(_cell(row, layout)) for row in rows[:count])


def _cell(row: str, layout: Layout) -> str:
    cells = _split(row, layout.separator)
    if len(cells) != layout.width:
        raise RunFailure(
            "output cut short" if len(cells) < layout.width else "unreadable output",
            f"the row '{row.strip()[:60]}' has {len(cells)} cells and the table {layout.width}",
        )
    return cells[layout.index]


def _rows_backwards(path: Path, layout: Layout) -> Iterator[str]:
    """The last line that is no comment, whatever it holds, then the rows of numbers before it."""
    lines = (line for line in lines_backwards(path) if _has_content(line) or layout.is_header(line))
    last = next(lines)
    if layout.is_header(last):
        raise RunFailure("missing output", "the table has no row after its last header")
    yield last
    for line in lines:
        if layout.is_header(line):
            return
        if _is_row(line):
            yield line


def _by_name(path: Path, column: str) -> Layout:
    """The layout from the last header that names the column, and the table's first row."""
    wanted = column.strip().casefold()
    header, above_rows = None, ""
    for line in _head(path):
        if _naming(line, wanted):
            header = line
        elif header and _is_row(line):
            return _match_header(_last_header(path, header, wanted), line, column.strip())
        elif line.strip() and not _is_row(line):
            above_rows = line
    if header:
        raise RunFailure("missing output", "the table has a header and no rows")
    names = _names(above_rows, next((s for s in SEPARATORS if s in above_rows), " "))
    hint = suggest(column, names[:100]) if names else "the file has no header"
    raise RunFailure("missing output", f"there is no column '{column}'; {hint}")


def _naming(line: str, wanted: str) -> list[list[str]]:
    """The ways to cut a line into names, in lower case, that have the wanted one among them."""
    if wanted not in (line := line.casefold()):
        return []
    return [names for separator in SEPARATORS if wanted in (names := _names(line, separator))]


def _last_header(path: Path, first: str, wanted: str) -> str:
    """A restarted solver may write its header again, with the columns in another order."""
    readings = _naming(first, wanted)
    for block in blocks_backwards(path):
        for line in reversed(block.split("\n")) if wanted in block.casefold() else ():
            for names, earlier in product(_naming(line, wanted), readings):
                if len(names) == len(earlier) < 2 * sum(name in earlier for name in names):
                    return line
    return first


def _match_header(header: str, row: str, column: str) -> Layout:
    pairs = [(separator, separator) for separator in SEPARATORS] + [(",", " "), ("\t", " ")]
    for between_names, between_cells in pairs:
        names = _names(header, between_names)
        places = [index for index, name in enumerate(names) if name == column] or [
            index for index, name in enumerate(names) if name.casefold() == column.casefold()
        ]
        if places and len(names) == len(_split(row, between_cells)):
            if len(places) > 1:
                raise RunFailure("unreadable output", f"several columns are named '{column}'")
            return Layout(between_cells, len(names), places[0], header.strip())
    raise RunFailure(
        "unreadable output",
        f"the row '{row.strip()[:60]}' does not have one cell for each name in the header; "
        "if the row is complete, give the column by its number",
    )


def _by_position(path: Path, column: int) -> Layout:
    """The layout from an early row; not the very first, which can be a title or a count."""
    rows = list(islice(filter(_is_row, _head(path)), 9))
    if not rows:
        raise RunFailure("missing output", "the table has no rows")
    row = rows[(len(rows) - 1) // 2]
    separator = max(SEPARATORS, key=lambda separator: _fit(row, separator))
    width = len(_split(row, separator))
    if abs(column) > width:
        raise RunFailure("missing output", f"there is no column {column}: rows have {width} cells")
    return Layout(separator, width, column - 1 if column > 0 else width + column)


def _fit(row: str, separator: str) -> tuple[int, int]:
    """Larger for a separator that leaves fewer cells that are no numbers, then for more cells."""
    cells = _split(row, separator)
    values = sum(map(_is_value, cells))
    return (values - len(cells), values) if values else (-len(row), 0)


def _head(path: Path) -> list[str]:
    with path.open("rb") as file:
        return decode(file.read(BLOCK_BYTES // 4)).split("\n")


def _names(line: str, separator: str) -> list[str]:
    return _cells(_BEFORE_NAMES.sub("", line), separator)


def _split(row: str, separator: str) -> list[str]:
    """A row's cells. Between blanks, each component of a vector `(1 2 3)` is a cell."""
    return _cells(re.sub("[()]", " ", row) if separator == " " else row, separator)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
    line = line[: csv.field_size_limit()].strip(" \n").removeprefix("|")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip().strip('"').strip() for cell in cells]
    return cells[:-1] if line.endswith(separator) else cells


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t\n,;"')) and not _COMMENT.match(line)


def _is_row(line: str) -> bool:
    """Whether the line is data: some separator cuts a value from it that is not among words."""
    if not _has_content(line):
        return False
    words = line.split()
    return 2 * sum(map(_is_value, words)) >= len(words) or any(
        any(map(_is_value, _split(line, separator))) for separator in SEPARATORS[:-1]
    )


def _is_value(cell: str) -> bool:
    return to_number(cell.strip("()")) is not None or bool(re.fullmatch(DIVERGED, cell))
