"""A table as people save it from a spreadsheet: where its header is, and how it spells numbers."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pbo_hpc.errors import InputError
from pbo_hpc.simulator.numerals import to_number

SEPARATORS = (",", ";", "\t", "|", " ")
MAX_TITLE_ROWS = 100
_UNIT = re.compile(r"(.+?)\s*[(\[](.*)[)\]]")
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
# A number with decimal mark {0}, whose thousands may be grouped by {1}, blanks or apostrophes.
_SPELLING = r"[-+]?(?:[1-9]\d{{0,2}}(?:[{1}\s'’]\d{{3}})+|\d*)(?:[{0}]\d*)?" + _EXPONENT
_MARKS = {
    ".": re.compile(_SPELLING.format(".", ",")),
    ",": re.compile(_SPELLING.format(",", ".")),
}


@dataclass(frozen=True)
class Row:
    """The cells of one row, and the line of the file that it ends on."""

    line: int
    cells: list[str]


def split_table(text: str, names: Collection[str]) -> tuple[Row, Iterator[Row]]:
    """The early row that has most of `names`, and the rows below it that are not empty."""
    wanted = set(map(plain_name, names))

    def fit(candidate: tuple[str, Row]) -> int:
        return len(wanted & {plain_name(split_unit(cell)[0]) for cell in candidate[1].cells})

    candidates = [
        (separator, row)
        for separator in SEPARATORS
        for row in islice(_rows(text[: csv.field_size_limit()], separator), MAX_TITLE_ROWS)
    ]
    # A title can name every column too, but has more words than the header has cells.
    best = max(
        candidates, key=lambda pair: (fit(pair), pair[0] != " ", -len(pair[1].cells)), default=None
    )
    if best is None or not fit(best):
        raise InputError(
            f"no row names the columns {', '.join(names)}; add that header, and save the table "
            "as CSV in UTF-8"
        )
    separator, header = best
    if separator == " " and header.cells[0] == "#":
        header = Row(header.line, header.cells[1:])
    return header, (row for row in _rows(text, separator) if row.line > header.line)


def split_unit(heading: str) -> tuple[str, str]:
    """The name and the unit in a heading such as "Length (m)"."""
    match = _UNIT.fullmatch(heading)
    return (match[1], match[2].strip()) if match else (heading, "")


def plain_name(heading: str) -> str:
    """A name without what people vary: letter case, blanks, underscores, a comment's mark."""
    return re.sub(r"[\s_#-]", "", heading).casefold()


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can't be read without."""
    readings = map(_readings, cells)
    return {mark for reading in readings if len(reading) == 1 for mark in reading}


def read_number(cell: str, marks: Collection[str]) -> float | None:
    """The cell's number, or None. The table's `marks` decide what "1,250" means."""
    readings = _readings(cell)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if "," in cell and len(marks) == 1:
        return readings[next(iter(marks))]
    if "." in cell and "," not in marks:
        return readings["."]
    low, high = sorted(readings.values(), key=abs)
    raise InputError(
        f"'{cell}' can mean {low:g} or {high:g}; save the table with decimal points and no "
        "thousands separators"
    )


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can have."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    numbers = {
        mark: to_number(re.sub(rf"[^-+\deEdD{mark}]", "", cell).replace(",", "."))
        for mark, spelling in _MARKS.items()
        if spelling.fullmatch(cell)
    }
    return {mark: number for mark, number in numbers.items() if number is not None}


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cleaned := _clean(cells)):
                yield Row(reader.line_num, cleaned)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; look for an open quote") from None


def _clean(cells: Sequence[str]) -> list[str]:
    """Without padding, or the apostrophe that marks a spreadsheet's cell as text."""
    return [re.sub(r"^'(?=[-=+@\d])", "", cell.strip()) for cell in cells]
