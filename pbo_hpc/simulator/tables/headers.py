"""Read a table's header, and find a column by its heading. For outputs and for import."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pbo_hpc.simulator.tables.cells import (
    BLANKS,
    SEPARATORS,
    between_gaps,
    is_value,
    row_cells,
    split_row,
    trimmed,
)

# What separates the names and what the cells: the same, but for some headers over blanks.
_SEPARATOR_PAIRS = [*((each, each) for each in SEPARATORS), (",", BLANKS), ("\t", BLANKS)]
_BEFORE_NAMES = re.compile(r"^\s*(?:[#%!]+|//)\s*")
_IN_PARENTHESES = re.compile(r'\((?:labels )?(".*")\)')  # Fluent
# Brackets keep their blanks. The bounds keep a line of open brackets from taking long.
_HEADING = re.compile(r'"[^"]*"|(?:\[[^\]]{0,99}\]|\((?:[^()]|\([^()]{0,99}\)){0,200}+\)|\S)+')
_UNIT = re.compile(r"(.+?)(\s*)(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))", re.DOTALL)
_LONGEST_HEADING = 200


class Header(NamedTuple):
    """`separator` is that of the rows below it."""

    headings: tuple[str, ...]
    separator: str

    def fits(self, row: str) -> bool:
        width = len(self.headings)
        return len(row_cells(row, self.separator, width)) == width


def read_header(
    line: str, names: Collection[str], rows: Sequence[str], any_style: bool = False
) -> Header | None:
    """Of the `possible_headers`, the one that fits the most rows, and then has the most names."""

    def merit(header: Header) -> tuple[int, int]:
        return sum(map(header.fits, rows)), count_names(header.headings, names, any_style)

    return max(dict.fromkeys(possible_headers(line, names, any_style)), key=merit, default=None)


def possible_headers(
    line: str, names: Collection[str], any_style: bool = False
) -> Iterator[Header]:
    """Each way to read the line as a header that has any of `names`, the likeliest first."""
    for between_names, between_cells in _SEPARATOR_PAIRS:
        for headings in map(trimmed, split_header(line, between_names)):
            if count_names(headings, names, any_style):
                yield Header(tuple(headings), between_cells)


def count_names(headings: Iterable[str], names: Iterable[str], any_style: bool = False) -> int:
    """For how many of `names` `find_column` would find a place."""
    plain = plain_name if any_style else str.casefold
    spelt = {plain(text) for each in headings for text in (each, split_unit(each, any_style)[0])}
    return sum(plain(name) in spelt for name in names)


def split_header(line: str, separator: str) -> list[list[str]]:
    """The ways to cut a line into headings, the likeliest first. Only the rows can decide."""
    line = _BEFORE_NAMES.sub("", line).strip(" \n")
    if separator != BLANKS:
        return [split_row(line, separator)]
    if quoted := _IN_PARENTHESES.fullmatch(line):
        line = quoted[1]
    words = _HEADING.findall(line)
    return [between_gaps(line), _with_units(words, False), _with_units(words, True)]


def find_column(
    headings: Sequence[str], name: str, taken: Collection[str] = (), any_style: bool = False
) -> list[int]:
    """The places of the headings that are spelt as `name`, or else differ from it in style only.

    Case and a unit after a blank never matter. With `any_style`, nor do blanks, underscores or a
    unit with no blank before it; solvers write `Cd(f)` for another quantity than `Cd`. Headings
    that are exactly one of the `taken` names match no other.
    """
    plain = plain_name if any_style else str.casefold
    for key in (str, plain, lambda text: plain(split_unit(text, any_style)[0])):
        wanted = name if key is str else plain(name)
        places = [
            place
            for place, heading in enumerate(headings)
            if key(heading) == wanted and (heading == name or heading not in taken)
        ]
        if places:
            return places
    return []


def split_unit(heading: str, attached: bool = True) -> tuple[str, str]:
    """The name and the unit in a heading such as "Length (m)", or if `attached`, "Length(m)"."""
    match = len(heading) < _LONGEST_HEADING and _UNIT.fullmatch(heading)
    if match and (match[2] or attached):
        return match[1], (match[3] or match[4] or "").strip()
    return heading, ""


def units_differ(written: str, wanted: str) -> bool:
    """Whether both are given, and differ in more than spelling, as "mm^3" and "mm³" do."""

    def spelling(unit: str) -> str:
        unit = re.sub(r"[\s^*·.\[\]()]", "", unicodedata.normalize("NFKC", unit)).strip("-–")
        return re.sub("°|degrees?", "deg", unit).replace("μ", "u")

    first, second = spelling(written), spelling(wanted)
    return bool(first and second) and first != second


def plain_name(heading: str) -> str:
    """A name without what people vary: letter case, blanks, underscores, a comment's mark."""
    return re.sub(r"[\s_#-]", "", unicodedata.normalize("NFKC", heading)).casefold()


def _with_units(words: Sequence[str], open_vectors: bool) -> list[str]:
    """Join each bracket to the name before it, or else read `(x y z)` as three names."""
    headings: list[str] = []
    for word in words:
        inside = word[1:-1].split() if word[0] + word[-1] == "()" else []
        if open_vectors and len(inside) > 1 and not any(map(is_value, inside)):
            headings += inside
        elif headings and word[0] + word[-1] in ("()", "[]"):
            headings[-1] += f" {word}"
        else:
            headings.append(word.strip('"'))
    return headings
