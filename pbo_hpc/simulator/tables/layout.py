"""Where a column lies in a solver's table, and which lines are that table's rows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from pbo_hpc.simulator.numerals import to_number
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.simulator.tables.cells import (
    NO_VALUE,
    SEPARATORS,
    SUMMARY,
    is_comment,
    is_value,
    row_cells,
    split_row,
    trimmed,
)
from pbo_hpc.simulator.tables.headers import find_column, read_header, split_header

# Punctuation and small words that a sentence has, and a header has not.
_SENTENCE = re.compile(r"[:=!]([\s,;]|$)|\.\s*$|\s(is|are|has|was|to|at|of|the|in|for|from|by)\s")

Trend = Literal["goes on", "breaks", "unknown"]


@dataclass(frozen=True)
class Layout:
    """The column is cell `index` of the `width` that `separator` cuts a row into."""

    separator: str
    width: int
    index: int
    headings: tuple[str, ...] = ()

    def cells(self, row: str) -> list[str]:
        return row_cells(row, self.separator, self.width)

    def cell(self, row: str) -> str:
        cells = self.cells(row)
        if len(cells) != self.width:
            raise RunFailure(
                "output cut short" if len(cells) < self.width else "unreadable output",
                f"the row '{row.strip()[:60]}' has {len(cells)} cells and the table {self.width}",
            )
        return cells[self.index]

    def as_header(self, line: str) -> list[str]:
        """The line's headings, if it could head a table as wide as this one."""
        for cut in map(trimmed, split_header(line, self.separator)):
            words = [cell for cell in cut if re.search(r"[^\W\d]", cell) and not is_value(cell)]
            if len(cut) == self.width and words and (is_comment(line) or words[0] == cut[0]):
                return cut
        return []

    def shares_names(self, headings: Sequence[str]) -> bool:
        """Whether these head the same table, perhaps with other columns or in another order."""
        own, other = ([name.casefold() for name in each] for each in (self.headings, headings))
        return bool(own) and (own[:1] == other[:1] or 2 * len({*own} & {*other}) > len(other))

    def misfits(self, line: str, previous: str) -> list[int]:
        """The places where the line has a word, and the row before it a value."""
        pairs = enumerate(zip(self.cells(line), self.cells(previous), strict=False))
        return [
            place
            for place, (cell, above) in pairs
            if not is_value(cell) and not NO_VALUE.fullmatch(cell) and is_value(above)
        ]

    def admits(self, line: str, rows: Sequence[str]) -> bool:
        """Whether the line is one more row, even a damaged one, and no remark or footer."""
        cells, above = self.cells(line), self.cells(rows[-1])
        values, whole = sum(map(is_value, cells)), len(cells) == self.width
        if is_comment(line) or not values:
            return False
        words = self.misfits(line, rows[-1])
        if not is_value(above[0]):  # the rows begin with a label
            alike = is_sentence(line) <= is_sentence(rows[-1]) and not SUMMARY.fullmatch(cells[0])
            return alike and (whole or not words)
        if 0 in words:
            return whole and words == [self.index] and not is_sentence(line)
        return not words or 2 * values >= len(cells) or self.trend(line, rows) == "goes on"

    def trend(self, line: str, rows: Sequence[str]) -> Trend:
        """Whether the first column, which mostly counts steps or time, goes on in this line."""
        lines = [*(rows[-back] for back in range(min(len(rows), 3), 0, -1)), line]
        numbers = [to_number("".join(self.cells(each)[:1])) for each in lines]
        counts = [number for number in numbers if number is not None]
        if len(counts) < len(numbers):
            return "unknown"
        *steps, step = (later - earlier for earlier, later in pairwise(counts))
        if any(each < 0 for each in steps):
            return "unknown"
        if step == 1 or 0 < step <= 1.01 * max(steps, default=0):  # printed times are rounded
            return "goes on"
        even = steps == [1] or (len(steps) == 2 and math.isclose(*steps, rel_tol=0.01))
        return "breaks" if step <= 0 or even else "unknown"


def is_sentence(line: str) -> bool:
    return bool(_SENTENCE.search(line.strip().lstrip("#%!/")))


def by_name(line: str, row: str, column: str) -> Layout | None:
    """None unless the line is a header with this column, and with a heading for each cell."""
    header = read_header(line, [column], [row])
    if not (header and header.fits(row)):
        return None
    place, *others = find_column(header.headings, column)
    if others:
        raise RunFailure("unreadable output", f"several columns are named '{column}'")
    return Layout(header.separator, len(header.headings), place, header.headings)


def by_position(row: str, column: int) -> Layout:
    """Columns count from 1, or from -1 for the last."""

    def fit(separator: str) -> tuple[int, int]:
        """Larger where fewer cells are no numbers, then where there are more cells."""
        cells = trimmed(split_row(row, separator))
        values = sum(map(is_value, cells))
        return (values - len(cells), values) if values else (-len(row), 0)

    separator = max(SEPARATORS, key=fit)
    width = len(trimmed(split_row(row, separator)))
    if abs(column) > width:
        raise RunFailure("missing output", f"there is no column {column}: rows have {width} cells")
    return Layout(separator, width, column - 1 if column > 0 else width + column)
