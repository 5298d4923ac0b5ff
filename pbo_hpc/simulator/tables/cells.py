"""Cut a table's rows into cells, and tell values from words."""

import csv
import re

from pbo_hpc.simulator.numerals import DIVERGED, NUMBER, readings

BLANKS = " "
SEPARATORS = ("\t", ";", ",", "|", BLANKS)
NO_VALUE = re.compile(rf"{DIVERGED}|(?i:n/?a|null|none|#[a-z/0]+[!?]?)|[-–—*]*")
SUMMARY = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|median|std ?(dev)?|min(imum)?|max(imum)?)\W*",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*([#%!]|//)")


def split_row(line: str, separator: str, width: int = 0) -> list[str]:
    """A row's cells. Between blanks, each component of a vector `(1 2 3)` is a cell.

    A cell may hold single blanks, if wider gaps then cut the row into `width` cells.
    """
    if separator != BLANKS:
        line = line[: csv.field_size_limit()].strip(" \n").removeprefix("|")
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip().strip('"').strip() for cell in cells]
    words = [cell.strip('"') for cell in re.findall(r'"[^"]*"|\([^\s()]+\)|[^ \t\n()]+', line)]
    if len(words) > width > 1 and len(cells := between_gaps(line)) == width:
        phrases = (split_row(cell, BLANKS) for cell in cells if " " in cell)
        if not any(all(map(is_value, phrase)) for phrase in phrases):
            return cells
    return words


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def is_value(cell: str) -> bool:
    """A number, or what a solver prints for one that has diverged."""
    cell = cell.strip("()").rstrip(",;")
    return bool(NUMBER.fullmatch(cell) or re.fullmatch(DIVERGED, cell) or readings(cell))


def is_row(line: str) -> bool:
    """Whether the line is data: some separator cuts a value from it that is not among words."""
    if is_comment(line) or not re.search(rf"\d|{DIVERGED}", line):
        return False
    words = [word for word in split_row(line, BLANKS) if is_value(word) or word.strip("-")]
    if words and 2 * sum(map(is_value, words)) >= len(words):
        return True
    marks = (separator for separator in SEPARATORS[:-1] if separator in line)
    return any(any(map(is_value, split_row(line, separator))) for separator in marks)


def row_cells(row: str, separator: str, width: int) -> list[str]:
    """As `split_row`. An empty last cell counts only if the row needs it to have `width` cells."""
    cells = split_row(row, separator, width)
    return cells if len(cells) == width else trimmed(cells)


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cell after a separator that ends the line."""
    return cells[:-1] if cells and not cells[-1] else cells


def between_gaps(line: str) -> list[str]:
    return [cell.strip('"') for cell in re.split(r"[ \t]{2,}|\t", line.strip())]
