"""A table as people save it: where its header is, and which rows below it are data."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pbo_hpc.campaign.changes.importing.sources import (
    NOT_CALCULATED,
    Row,
    Source,
    sources,
    swallowed_rows,
)
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.tables.cells import BLANKS, NO_VALUE, is_row, row_cells
from pbo_hpc.simulator.tables.headers import (
    count_names,
    read_header,
    split_header,
)

MAX_TITLE_ROWS = 100
MAX_ROWS = 20_000
_LONGEST_HEADER = 100_000


@dataclass(frozen=True)
class Sheet:
    """`units` is the row under the header, if that holds units."""

    header: Row
    units: list[str]
    rows: list[Row]


def read_sheet(path: Path, names: Collection[str]) -> Sheet:
    """The table whose header, an early row, has the most of `names`."""
    source, header = _find_header(sources(path), names)
    below = (row for row in _filled_rows(source) if row.line > header.line)
    rows = list(islice(below, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"has more than {MAX_ROWS:,} rows; keep the runs that matter most")
    if source.separator == BLANKS:
        header, rows = _between_blanks(header, rows, names)
    elif source.sheet:  # a workbook does not store the empty cells at the end of a row
        padding = [""] * len(header.cells)
        rows = [Row(row.line, row.cells + padding[len(row.cells) :]) for row in rows]
    for row in rows:
        if any(swallowed_rows(cell, source.separator, len(header.cells)) for cell in row.cells):
            raise InputError(
                f'line {row.line}: a quote (") opens here and takes in the rows below; close it '
                "or remove it"
            )
    rows = [row for row in rows if not _is_remark(row, header)]
    units = rows.pop(0) if rows and _is_units(rows[0]) else Row(0, [])
    rows = [row for row in rows if row.cells != units.cells]
    if not rows:
        raise InputError(f"has no runs under its header on line {header.line}")
    return Sheet(header, units.cells, rows)


def _filled_rows(source: Source) -> Iterator[Row]:
    """Without the apostrophe that marks a spreadsheet's cell as text."""
    for row in source.rows():
        if any(row.cells):
            yield replace(row, cells=[re.sub(r"^'(?=[-=+@\d])", "", cell) for cell in row.cells])


def _find_header(found: list[Source], names: Collection[str]) -> tuple[Source, Row]:
    def fit(row: Row) -> int:
        cuts = split_header(row.text, BLANKS) if row.text else [row.cells]
        return max(count_names(cut, names, any_style=True) for cut in cuts)

    candidates = [
        (fit(row), source, row)
        for source in found
        for row in islice(_filled_rows(source), MAX_TITLE_ROWS)
        if sum(map(len, row.cells)) < _LONGEST_HEADER
    ]
    # A title can name every column too, but has more words than the header has cells.
    most, source, header = max(
        candidates,
        key=lambda each: (each[0], each[1].separator != BLANKS, -len(each[2].cells)),
        default=(0, None, None),
    )
    if not (most and source and header):
        raise InputError(f"no row names the columns {', '.join(names)}; add that header")
    sheets = {each.sheet: None for count, each, _ in candidates if count == most}
    if len(sheets) > 1:
        raise InputError(
            f"the sheets {' and '.join(sheets)} all have such a table; save the one that you "
            "mean as a file of its own"
        )
    return source, header


def _between_blanks(header: Row, rows: list[Row], names: Collection[str]) -> tuple[Row, list[Row]]:
    """Blanks show no empty cell and no end of a heading, so every row must fit exactly."""
    repeated = header.text.split()
    rows = [row for row in rows if row.text.split() != repeated and not _is_remark(row, header)]
    data = [row for row in rows if is_row(row.text)]
    found = read_header(header.text, names, [row.text for row in data], any_style=True)
    assert found  # the line was chosen for its names
    headings = list(found.headings)
    for row in (row for row in data if not found.fits(row.text)):
        raise InputError(
            f"line {row.line}: the row has {len(row.cells)} cells and the header "
            f"{len(headings)} names; separate the cells with commas or tabs, or write NaN in "
            "empty ones and _ for a blank in a name"
        )
    cut = [Row(row.line, row_cells(row.text, found.separator, len(headings))) for row in rows]
    if cut and _is_units(cut[0]) and len(cut[0].cells) != len(headings):
        raise InputError(f"line {cut[0].line}: give each column a unit, or - if it has none")
    return Row(header.line, headings), cut


def _is_units(row: Row) -> bool:
    return not any(
        re.match(r"[-+.,]*\d(?!/)", cell) or cell == NOT_CALCULATED for cell in row.cells
    )


def _is_remark(row: Row, header: Row) -> bool:
    """A comment, a note alone in its row, a rule of dashes, or the header over again."""
    filled = [cell for cell in row.cells if cell]
    is_note = len(filled) == 1 and filled[0][0].isalpha() and not re.search(r"\d[,;\t]", filled[0])
    is_comment = re.match(r"#(?!\d)", row.cells[0]) and not NO_VALUE.fullmatch(row.cells[0])
    is_rule = not "".join(filled).strip("-=:`")
    return is_note or bool(is_comment) or is_rule or row.cells == header.cells
