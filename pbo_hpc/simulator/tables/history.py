"""One column of a solver's table: CSV, OpenFOAM, Fluent, Tecplot or plain columns."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pbo_hpc.errors import suggest
from pbo_hpc.simulator import logs
from pbo_hpc.simulator.numerals import cut_short, decimal_marks, require_number, require_whole
from pbo_hpc.simulator.spec import MAX_ENTRIES, Output, RunFailure
from pbo_hpc.simulator.tables import tecplot
from pbo_hpc.simulator.tables.cells import BLANKS, SEPARATORS, is_row
from pbo_hpc.simulator.tables.headers import split_header, split_unit, units_differ
from pbo_hpc.simulator.tables.layout import Layout, by_position
from pbo_hpc.simulator.tables.scan import Scan

CONTEXT_ROWS = 20  # these show the format of the numbers, and their decimal mark
HEAD_LINES = 5000  # where a typical row, or the names to suggest, are looked for
# Lines of numbers alone, or else one line.
_PIECE = re.compile(r"((?:[-+ \t,;|(.]*+\d[-+\d.eEdD,;|() \t]*+\n)++)|.+\n?|\n")


def read_column(path: Path, column: str | int, rule: Output) -> list[float]:
    """The column's values in the rows that the rule takes."""
    count = MAX_ENTRIES + 1 if rule.take == "all" else rule.mean_of_last
    wanted = column.strip() if isinstance(column, str) else _by_position(path, column)
    scan = Scan(wanted, count + CONTEXT_ROWS, join_pages=rule.take == "all")
    if rule.take == "first":
        _read_to_first_row(scan, _blocks(path))
    else:
        _read_to_end(scan, _blocks(path))
    if scan.fault or not scan.layout:
        raise scan.fault or _not_found(path, scan)
    layout, rows = scan.layout, list(scan.rows)
    _check_unit(layout, rule.unit)
    _check_last_row(layout, rows, path.stat().st_size)
    marks = decimal_marks(cell for row in rows[-CONTEXT_ROWS:] for cell in layout.cells(row))
    return [require_number(layout.cell(row), marks) for row in rows[-count:]]


def _blocks(path: Path) -> Iterable[str]:
    return tecplot.as_plain_table(path) if tecplot.is_tecplot(path) else logs.blocks(path)


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    return (line for block in blocks for line in logs.lines_of(block))


def _read_to_first_row(scan: Scan, blocks: Iterable[str]) -> None:
    for line in _lines(blocks):
        scan.add(line)
        if scan.rows:
            return


def _read_to_end(scan: Scan, blocks: Iterable[str]) -> None:
    for block in blocks:
        for piece in _PIECE.finditer(block):
            if piece[1]:
                scan.add_numbers(piece[1].splitlines(keepends=True))
            else:
                scan.add(piece[0])
    scan.finish()


def _by_position(path: Path, column: int) -> tuple[Layout, str]:
    """The layout of an early row; not of the very first, which can be a title or a count."""
    rows = list(islice(filter(is_row, islice(_lines(_blocks(path)), HEAD_LINES)), 9))
    if not rows:
        raise RunFailure("missing output", "the table has no rows")
    row = rows[(len(rows) - 1) // 2]
    return by_position(row, column), row


def _check_unit(layout: Layout, unit: str) -> None:
    heading = layout.headings[layout.index] if layout.headings else ""
    if units_differ(split_unit(heading, attached=False)[1], unit):
        raise RunFailure(
            "unreadable output",
            f"the column is '{heading}', and the output's unit is {unit}; give it the column's "
            "unit, and convert it in a formula",
        )


def _check_last_row(layout: Layout, rows: list[str], file_size: int) -> None:
    *earlier, last = rows[-CONTEXT_ROWS:]
    cells = layout.cells(last)
    if not last.endswith("\n"):
        at_the_end = layout.index == layout.width - 1
        if len(cells) < layout.width or (at_the_end and not cells[-1]):
            raise cut_short(last)
        if at_the_end and last.endswith(cells[-1]):
            above = (layout.cells(row)[-1] for row in reversed(earlier))
            require_whole(cells[-1], list(above), file_size)
    words = layout.misfits(last, earlier[-1]) if earlier else []
    if words and layout.index not in words:
        raise RunFailure(
            "unreadable output", f"can't tell if '{last.strip()[:60]}' is a row or a footer"
        )


def _not_found(path: Path, scan: Scan) -> RunFailure:
    if scan.headers or not scan.name:
        return RunFailure("missing output", "the table has a header and no rows")
    header = ""
    for line in islice(_lines(_blocks(path)), HEAD_LINES):
        if header and is_row(line):
            break
        header = line if re.search(r"\w", line) and not is_row(line) else header
    separator = next((each for each in SEPARATORS if each in header), BLANKS)
    names = split_header(header, separator)[-1][:100]
    hint = suggest(scan.name, names) if names else "the file has no header"
    return RunFailure("missing output", f"there is no column '{scan.name}'; {hint}")
