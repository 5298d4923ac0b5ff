"""Cut a table's lines into cells, and find a column by its heading. For outputs and import."""

import csv
import re
import unicodedata
from collections.abc import Collection, Sequence

from pbo_hpc.simulator.numerals import DIVERGED, NUMBER, readings

BLANKS = " "
SEPARATORS = ("\t", ";", ",", "|", BLANKS)
NO_VALUE = re.compile(rf"{DIVERGED}|(?i:n/?a|null|none|#[a-z/0]+[!?]?)|[-–—*]*")
SUMMARY = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|median|std ?(dev)?|min(imum)?|max(imum)?)\W*",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*([#%!]|//)")
_BEFORE_NAMES = re.compile(r"^\s*(?:[#%!]+|//)\s*")
_IN_PARENTHESES = re.compile(r'\((?:labels )?(".*")\)')  # Fluent
# Brackets keep their blanks. The bounds keep a line of open brackets from taking long.
_HEADING = re.compile(r'"[^"]*"|(?:\[[^\]]{0,99}\]|\((?:[^()]|\([^()]{0,99}\)){0,200}+\)|\S)+')
_UNIT = re.compile(r"(.+?)(\s*)(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))", re.DOTALL)
_LONGEST_HEADING = 200


def split_row(line: str, separator: str, width: int = 0) -> list[str]:
    """A row's cells. Between blanks, each component of a vector `(1 2 3)` is a cell.

    A cell may hold single blanks, if wider gaps then cut the row into `width` cells.
    """
    if separator != BLANKS:
        line = line[: csv.field_size_limit()].strip(" \n").removeprefix("|")
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip().strip('"').strip() for cell in cells]
    words = [cell.strip('"') for cell in re.findall(r'"[^"]*"|\([^\s()]+\)|[^ \t\n()]+', line)]
    if len(words) > width > 1 and len(cells := _between_gaps(line)) == width:
        phrases = (split_row(cell, BLANKS) for cell in cells if " " in cell)
        if not any(all(map(is_value, phrase)) for phrase in phrases):
            return cells
    return words


def split_header(line: str, separator: str) -> list[list[str]]:
    """The ways to cut a line into headings, the likeliest first. Only the rows can decide."""
    line = _BEFORE_NAMES.sub("", line).strip(" \n")
    if separator != BLANKS:
        return [split_row(line, separator)]
    if quoted := _IN_PARENTHESES.fullmatch(line):
        line = quoted[1]
    words = _HEADING.findall(line)
    return [_between_gaps(line), _with_units(words, False), _with_units(words, True)]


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


def _between_gaps(line: str) -> list[str]:
    return [cell.strip('"') for cell in re.split(r"[ \t]{2,}|\t", line.strip())]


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
