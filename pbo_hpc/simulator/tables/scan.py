"""Follow a solver's file line by line, and keep the rows of the table that has one column.

Such a file holds more than rows: titles, messages between the rows, the header again after a
restart, a footer, other tables. The lines since the last row are the `gap`.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from pbo_hpc.simulator.numerals import BREAKDOWN
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.simulator.tables.cells import BLANKS, is_comment, is_row, is_value, split_row
from pbo_hpc.simulator.tables.headers import possible_headers
from pbo_hpc.simulator.tables.layout import Layout, by_name, is_sentence

GAP_LINES = 100  # enough for any message or header; keeps the memory constant
_RESTART = re.compile(r"\b(restart|resum|continu)", re.IGNORECASE)
_VERB = re.compile(r"[a-z]{2}(ing|ed)\b|\bdone\b")


class Scan:
    """`fault` is why the rows can't be trusted as the file stands so far; a new header clears it.

    With `join_pages`, a repeated header starts nothing new if the first column goes on under it.
    """

    def __init__(self, column: str | tuple[Layout, str], keep: int, join_pages: bool) -> None:
        """`column` is a name, or else a layout with a row that is typical of it."""
        self.name = column if isinstance(column, str) else ""
        self.given = None if isinstance(column, str) else column
        self.join_pages = join_pages
        self.layout: Layout | None = None
        self.rows: deque[str] = deque(maxlen=keep)
        self.gap: deque[str] = deque(maxlen=GAP_LINES)
        self.headers: deque[str] = deque(maxlen=GAP_LINES)  # lines that name the column
        self.other_width = 0  # of another table that has begun since
        self.fault: RunFailure | None = None

    def add_numbers(self, lines: Sequence[str]) -> None:
        """Lines of numbers alone. Most of a large file is these, so they are taken in bulk."""
        for place, line in enumerate(lines):
            if not self.headers and not self.layout and not self.given:
                return
            if self.layout and not (self.gap or self.other_width):
                self.rows.extend(lines[place:])
                return
            self.add(line)

    def add(self, line: str) -> None:
        if self.headers and is_row(line) and self._start(line):
            return
        if self.layout and self.layout.admits(line, self.rows):
            if self._belongs(self.layout, line):
                self.rows.append(line)
            self.gap.clear()
            self.headers.clear()
        elif self.given and not self.layout and self._is_typical(*self.given, line):
            self._begin(self.given[0], line)
        else:
            self.gap.append(line)
            if self.name and self._names_column(line):
                self.headers.append(line)

    def finish(self) -> None:
        """Judge what follows the last row."""
        if not self.layout:
            return
        if any(map(self._repeats_header, self.gap)):
            raise RunFailure("missing output", "the table has no row after its last header")
        remarks = [line for line in self.gap if line.strip() and not is_comment(line)]
        labelled = not is_value(self.layout.cells(self.rows[-1])[0])
        for line in () if self.other_width else remarks:
            like_a_row = self.layout.as_header(line) or not line.endswith("\n")
            damaged = labelled and like_a_row and not (is_sentence(line) or is_row(line))
            if damaged or BREAKDOWN.search(line):
                raise RunFailure("not a number", f"the table ends with '{line.strip()[:60]}'")

    def _names_column(self, line: str) -> bool:
        if self.name.casefold() not in line.casefold():
            return False
        cuts = possible_headers(line, [self.name])
        return any(is_comment(line) or not is_value(cut[0]) for cut, _ in cuts)

    def _repeats_header(self, line: str) -> bool:
        assert self.layout
        if self.given:
            return bool(cut := self.layout.as_header(line)) and tuple(cut) == self.layout.headings
        cuts = possible_headers(line, [self.name]) if line in self.headers else []
        alike = (cut for cut, _ in cuts if len(cut) >= self.layout.width and not is_sentence(line))
        return any(map(self.layout.shares_names, alike))

    def _start(self, row: str) -> bool:
        """Begin a table with this row, if one of the headers above fits it."""
        nearest_first = list(reversed(self.headers))
        for header in sorted(nearest_first, key=is_sentence):
            if (layout := by_name(header, row, self.name)) and self._heads(header, layout, row):
                known = not self.layout or self.layout.shares_names(layout.headings)
                self._begin(layout, row)
                if not known:
                    self._doubt(f"two different tables have a column '{self.name}'")
                return True
        if is_value("".join(split_row(row.replace(",", BLANKS), BLANKS)[:1])) or not self.layout:
            if not self.layout or any(map(self._repeats_header, self.headers)):
                self.fault = RunFailure(
                    "unreadable output",
                    f"the row '{row.strip()[:60]}' does not have one cell for each name in the "
                    "header; if the row is complete, give the column by its number",
                )
            if not is_sentence(row):
                self.headers.clear()
        return False

    def _heads(self, header: str, layout: Layout, row: str) -> bool:
        """Whether a line that names the column and fits the row is a header, and no remark."""
        if self.layout and self.layout.shares_names(layout.headings) and not is_sentence(header):
            return True
        if not self.layout:
            overruled = is_sentence(header) and layout.as_header(self.gap[-1])
            return not overruled or self.gap[-1] == header
        goes_on = self.layout.trend(row, self.rows) == "goes on"
        summary = any(map(is_value, layout.headings)) or not is_value(layout.cell(row))
        return not (summary or is_sentence(header) or (goes_on and _VERB.search(header)))

    def _is_typical(self, layout: Layout, typical: str, line: str) -> bool:
        fits = len(layout.cells(line)) == layout.width and not layout.misfits(line, typical)
        return fits and is_row(line)

    def _begin(self, layout: Layout, row: str) -> None:
        if self.given:
            above = next(filter(None, map(layout.as_header, reversed(self.gap))), [])
            layout = replace(layout, headings=tuple(above))
        next_page = layout == self.layout and layout.trend(row, self.rows) == "goes on"
        if not (self.join_pages and next_page):
            self.rows.clear()
            self.fault = None
        self.layout, self.other_width = layout, 0
        self.rows.append(row)
        self.gap.clear()
        self.headers.clear()

    def _belongs(self, layout: Layout, row: str) -> bool:
        """Whether a row continues the table, given the text between it and the last row."""
        remarks = [line for line in self.gap if re.search(r"[^\W\d]", line)]
        if not remarks and not self.other_width:
            return True
        width, trend = len(layout.cells(row)), layout.trend(row, self.rows)
        lone_count = len(self.rows) == 1 and not layout.headings and width == layout.width
        if self.given and (lone_count or any(map(self._repeats_header, remarks))):
            self._begin(layout, row)
            return False
        if self.other_width:
            if self.other_width != width == layout.width and trend == "goes on":
                self.other_width = 0
            return not self.other_width
        verdict = _same_table(layout, remarks, width, trend, set_apart=not self.gap[0].strip())
        if verdict is None or (self.given and not verdict):
            self._doubt(
                f"can't tell if the rows after '{remarks[-1].strip()[:60]}' are the table's"
            )
        self.other_width = width if verdict is False else 0
        return not self.other_width

    def _doubt(self, cause: str) -> None:
        self.fault = RunFailure(
            "unreadable output", f"{cause}; read the value with a pattern, or with `post`"
        )


def _same_table(
    layout: Layout, remarks: Sequence[str], width: int, trend: str, set_apart: bool
) -> bool | None:
    """Whether the rows after these remarks continue the table. None if it can't be told."""
    header = next((line for line in reversed(remarks) if layout.as_header(line)), None)
    if header is not None and not is_sentence(header) and not is_row(header):
        if layout.separator != BLANKS and layout.width > 1 and "," + BLANKS not in header:
            return False
        if layout.shares_names(layout.as_header(header)):
            return False
        if not _RESTART.search(header):
            message = bool(_VERB.search(header))
            phrase = message or header.strip() == header.strip().capitalize()
            if trend == "breaks" or (trend == "unknown" and set_apart and not phrase):
                return False
            return True if message and trend == "goes on" else None
    if trend == "goes on":
        return True
    if width != layout.width:
        return False
    last = remarks[-1].strip()
    message = not last.endswith(":") and (is_comment(last) or is_sentence(last))
    restarted = any(map(_RESTART.search, remarks))
    return True if restarted or (trend == "unknown" and (message or _VERB.search(last))) else None
