"""Text files of any size, read from either end in constant memory."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

BLOCK_BYTES = 1 << 20
_LONGEST_SHOWN_LINE = 500
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")  # its digits would pass for a number


def decode(data: bytes) -> str:
    """Text with newlines for line ends. Solvers do print bytes that are not text."""
    text = _COLOUR.sub("", data.decode("utf-8-sig", "replace"))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def blocks(path: Path) -> Iterator[str]:
    """The file in blocks of whole lines. A line longer than a block is split."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(BLOCK_BYTES):
            rest_of_line = "" if block.endswith("\n") else file.readline(BLOCK_BYTES)
            yield _COLOUR.sub("", block + rest_of_line)


def blocks_backwards(path: Path) -> Iterator[str]:
    """As `blocks`, last block first."""
    with path.open("rb") as file:
        end = file.seek(0, 2)
        while end > 0:
            start = file.seek(max(0, end - BLOCK_BYTES))
            data = file.read(end - start)
            partial = data.find(b"\n", 0, -1) + 1 if start else 0
            yield decode(data[partial:])
            end = start + partial


def lines_of(text: str) -> list[str]:
    """The lines with their line ends."""
    return re.findall(r".+\n?|\n", text)


def lines_backwards(path: Path) -> Iterator[str]:
    """The lines with their line ends, last line first."""
    for block in blocks_backwards(path):
        yield from reversed(lines_of(block))


def tail(path: Path, lines: int) -> str:
    """The last lines of a file of any size; empty if there is no such file."""
    if not path.is_file():
        return ""
    last = list(islice(lines_backwards(path), lines))
    return "\n".join(line.rstrip("\n")[-_LONGEST_SHOWN_LINE:] for line in reversed(last))
