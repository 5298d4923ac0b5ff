"""Text files of any size, read from the end in constant memory."""

import re
from collections.abc import Iterator
from pathlib import Path

from pbo_hpc.simulator.numerals import DIVERGED, NUMBER, cut_short, require_number, require_whole
from pbo_hpc.simulator.spec import RunFailure

BLOCK_BYTES = 1 << 20
LONGEST_MATCH = 1 << 16
# The pieces of a regular expression that decide where its groups are.
_SYNTAX = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<\w+>|\(\??", re.DOTALL)
_ALSO_ADMITTED = rf"[ \t]*{DIVERGED}|(?:(?<![\w-])-(?=[\d.]))??"


def decode(data: bytes) -> str:
    """Text with newlines for line ends. Solvers do print bytes that are not text."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def blocks_backwards(path: Path) -> Iterator[str]:
    """The file in blocks of whole lines, last block first. A line longer than a block is split."""
    with path.open("rb") as file:
        end = file.seek(0, 2)
        while end > 0:
            start = file.seek(max(0, end - BLOCK_BYTES))
            data = file.read(end - start)
            partial = data.find(b"\n", 0, -1) + 1 if start else 0
            yield decode(data[partial:])
            end = start + partial


def lines_backwards(path: Path) -> Iterator[str]:
    """The lines with their line ends, last line first."""
    for block in blocks_backwards(path):
        yield from reversed(re.findall(r".*\n|.+", block))


def matches_backwards(path: Path, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """The matches of `pattern`, last first. One match may span lines, up to LONGEST_MATCH."""
    following = ""
    for block in blocks_backwards(path):
        found = [
            match for match in pattern.finditer(block + following) if match.start() < len(block)
        ]
        yield from reversed(found)
        following = block + following
        following = following[: following.find("\n", LONGEST_MATCH) + 1 or 2 * LONGEST_MATCH]


def contains(path: Path, pattern: str) -> bool:
    """Whether the file has `pattern`, as it is typed or as a regular expression."""
    readings = dict.fromkeys([re.escape(pattern), pattern])
    return any(
        next(matches_backwards(path, re.compile(reading, re.MULTILINE)), None)
        for reading in readings
    )


def read_pattern(path: Path, pattern: str) -> float:
    """The number in the first group of the pattern's last match."""
    matches = matches_backwards(path, re.compile(_widen(pattern), re.MULTILINE))
    match = next(matches, None)
    if match is None:
        raise RunFailure("missing output", f"nothing matches '{pattern}'")
    text = _value(match)
    last_line = next(lines_backwards(path))
    if not last_line.endswith("\n"):
        after = match.string[match.start(1) + len(text) :]
        if re.fullmatch(r"[.eEdD]?[-+]?", after):
            previous = next(map(_value, matches), None)
            require_whole(text + after, previous, path.stat().st_size)
        elif "\n" in after and _begins_another(last_line, match):
            raise cut_short(last_line)
    return require_number(text)


def _value(match: re.Match[str]) -> str:
    r"""The group's text, with the rest of the number where `([\d.]+)` stops short in 1.5D-03."""
    text = match[1] or ""
    number = NUMBER.match(match.string, match.end(1) - len(text.lstrip())) if text else None
    rest = match.string[match.end(1) : number.end()] if number else ""
    return text if rest.isdigit() and not text.endswith(tuple("eEdD+-")) else text + rest


def _begins_another(line: str, match: re.Match[str]) -> bool:
    """Whether `line` starts like the matched line, numbers and padding aside."""
    start = match.string.rfind("\n", 0, match.start()) + 1
    matched = match.string[start : match.string.index("\n", match.end(1))]
    begun, whole = (re.sub(r"\s", "", NUMBER.sub("0", text)) for text in (line, matched))
    return bool(begun) and whole.startswith(begun.rstrip("eEdD+-") or begun)


def _widen(pattern: str) -> str:
    """Let the first group take NaN or a minus sign, so that such a last line isn't passed over."""
    for piece in _SYNTAX.finditer(pattern):
        if piece[0] == "(" or piece[0].startswith("(?P<"):
            return pattern[: piece.end()] + _ALSO_ADMITTED + pattern[piece.end() :]
    return pattern
