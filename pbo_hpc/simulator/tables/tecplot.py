"""Tecplot's ASCII format, rewritten as a header and one row for each point."""

import math
import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path

from pbo_hpc.simulator import logs
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.simulator.tables.cells import is_value

MAX_ZONE_VALUES = 2_000_000  # of a zone that is rearranged in memory
# The list of variables at the top; or further down, that list in quotes or a zone's packing.
_SIGNS = re.compile(
    r"\A(?:\s*+(?:#|title\b|filetype\b).*\n)*+\s*+variables\s*="
    r'|^[ \t]*+(?:variables\s*=[\s\\]*"|zone\b.*\bf\s*=\s*(?:fe)?block)|\bdatapacking\s*=',
    re.IGNORECASE | re.MULTILINE,
)
_HEAD = 1 << 16  # characters in which to look for them
_NAMES = re.compile(r'variables\s*=((?:"[^"]*"|(?!\b(?:zone|text|\w*auxdata)\b)[^"])*)', re.I)
_SETTING = re.compile(r'(\w+)\s*=\s*("[^"]*"|\([^)]*\)|[^\s,]+)')
# With these, some variables have no value at each point of the zone.
_NOT_AT_POINTS = re.compile(r"cellcentered|\b(varsharelist|passivevarlist|d)\s*=", re.IGNORECASE)


def is_tecplot(path: Path) -> bool:
    return bool(_SIGNS.search(next(logs.blocks(path), ""), 0, _HEAD))


def as_plain_table(path: Path) -> Iterator[str]:
    """Zones follow each other as one table. One for another time starts the table again."""
    lines = (line for block in logs.blocks(path) for line in logs.lines_of(block))
    content = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    names: list[str] = []
    zone: dict[str, str] = {}
    text, time = "", None
    for is_data, group in groupby(content, _is_data):
        if not is_data:
            text = "".join(group)
            zone = {key.upper(): value for key, value in _SETTING.findall(_unquoted(text))}
            if (listed := _NAMES.search(text)) or zone.get("SOLUTIONTIME") != time:
                names = _names(listed[1]) if listed else names
                yield " ".join(f'"{name}"' for name in names) + "\n"
            time = zone.get("SOLUTIONTIME")
        elif _NOT_AT_POINTS.search(_unquoted(text)):
            raise _unreadable("a zone has variables that are shared, passive or at cell centres")
        else:
            yield from _rows(group, len(names), zone)
            text = ""
    if re.search(r"(?im)^\s*zone\b", text):
        raise RunFailure("output cut short", "the last zone has no data")
    if text and not _SETTING.search(text):
        yield text  # a footer


def _is_data(line: str) -> bool:
    first = re.match(r"[\s,]*(?:\d+\*)?([^\s,]*)", line)
    return bool(first and is_value(first[1]))


def _unquoted(text: str) -> str:
    return re.sub(r'"[^"]*"', '""', text)


def _names(listed: str) -> list[str]:
    return [
        name.strip("\"'").strip() for name in re.findall(r"\"[^\"]*\"|'[^']*'|[^\s,\\]+", listed)
    ]


def _rows(lines: Iterator[str], width: int, zone: dict[str, str]) -> Iterator[str]:
    packing = zone.get("DATAPACKING", zone.get("F", "")).upper()
    nodes = zone.get("NODES", zone.get("N"))
    sizes = [nodes] if nodes else [zone[key] for key in "IJK" if key in zone]
    points = math.prod(map(int, sizes)) if sizes and all(map(str.isdigit, sizes)) else 0
    first = next(lines)
    one_row_a_line = len(first.replace(",", " ").split()) == width and "*" not in first
    if "BLOCK" not in packing and not nodes and (one_row_a_line or not points):
        yield first.replace(",", " ")  # a history, whose I may be out of date
        while rows := "".join(islice(lines, 10_000)):
            yield rows.replace(",", " ")
        return
    if not points or not width or not (packing or one_row_a_line):
        raise _unreadable("the file does not give its variables, and a zone its size and packing")
    if points * width > MAX_ZONE_VALUES:
        raise _unreadable(f"a zone has over {MAX_ZONE_VALUES:,} values")
    values = list(islice(_values(first, lines), points * width + (not nodes)))
    if len(values) != points * width:
        raise _unreadable(f"a zone has not {width} values for each of its {points} points")
    for point in range(points):
        by_point = values[point * width : (point + 1) * width]
        yield " ".join(values[point::points] if "BLOCK" in packing else by_point) + "\n"


def _values(first: str, lines: Iterator[str]) -> Iterator[str]:
    """`3*0.5` stands for three values."""
    for line in chain([first], lines):
        for count, value in re.findall(r"(?:(\d+)\*)?([^\s,]+)", line):
            yield from (value for _ in range(int(count or 1)))


def _unreadable(cause: str) -> RunFailure:
    return RunFailure("unreadable output", f"{cause}; extract the value with `post`")
