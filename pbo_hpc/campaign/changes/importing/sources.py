"""The rows of a text file or a workbook, in each way that it might be meant."""

import codecs
import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.simulator.tables.cells import BLANKS, SEPARATORS, is_value, split_row

MAX_BYTES = 32 << 20
MAX_UNPACKED_BYTES = 256 << 20
MAX_COLUMNS = 2000
NOT_CALCULATED = "a formula with no saved value"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Row:
    """The cells of one row, and the line that it begins on. Between blanks, `text` is that line."""

    line: int
    cells: list[str]
    text: str = ""


@dataclass(frozen=True)
class Source:
    """A text cut at one `separator`, or one `sheet` of a workbook."""

    rows: Callable[[], Iterator[Row]]
    separator: str = ""
    sheet: str = ""


def sources(path: Path) -> list[Source]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror}); name a CSV or .xlsx file") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"is over {MAX_BYTES >> 20} MB; keep only the columns that are needed")
    if not data.removeprefix(codecs.BOM_UTF8):
        raise InputError("is empty")
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return _sheets(data)
    from bs4 import UnicodeDammit  # goes by a byte-order mark, then by this order; it never guesses

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    return [Source(partial(_text_rows, text, each), each) for each in SEPARATORS]


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    if separator == BLANKS:
        yield from (Row(k, split_row(line, BLANKS), line) for k, line in enumerate(lines, 1))
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # a vector is one cell
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield Row(start, [cell.strip() for cell in cells])
        start = reader.line_num + 1


def swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines is no note, but rows that an open quote ran into."""
    if "\n" not in cell or not separator or cell.startswith("["):
        return False
    lines = [[piece.strip(' "') for piece in line.split(separator)] for line in cell.split("\n")]
    numeric = [sum(map(is_value, pieces)) >= 2 for pieces in lines]
    row_below = any(numeric[k] and is_value(lines[k][0]) for k in range(1, len(lines)))
    return row_below or (any(numeric) and cell.count(separator) >= width - 2)


def _sheets(data: bytes) -> list[Source]:
    from openpyxl import load_workbook

    try:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(f"unpacks to over {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # of styles, which do not matter here
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=saved).worksheets
                for saved in (True, False)
            )
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise _unreadable() from error
    pairs = zip(values, formulas, strict=True)
    return [Source(partial(_sheet_rows, *pair), sheet=pair[0].title) for pair in pairs]


def _sheet_rows(values: Any, formulas: Any) -> Iterator[Row]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs record a wrong size
    try:
        both = zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True)
        for line, (saved, typed) in enumerate(both, 1):
            yield Row(line, _cells(saved[:MAX_COLUMNS], typed))
    except Exception as error:  # as above
        raise _unreadable() from error


def _cells(saved: Sequence[Any], typed: Sequence[Any]) -> list[str]:
    def text(cell: Any, entry: Any) -> str:
        if cell.value is None:  # a formula whose result is the empty text has the type "str"
            return NOT_CALCULATED if entry is not None and cell.data_type != "str" else ""
        return str(cell.value).strip()

    return list(map(text, saved, typed))


def _unreadable() -> InputError:
    return InputError("this workbook can't be read; save it as .xlsx with no password, or as CSV")
