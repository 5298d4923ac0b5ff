"""Numbers as solvers print them."""

import math
import re

from pbo_hpc.simulator.spec import RunFailure

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")
# What C, Fortran and Python print in the place of a value that diverged or overflowed its field.
DIVERGED = r"[-+]?(?:(?i:nan|inf(?:inity)?)\b|\*{3,})"
# Fortran drops the letter from an exponent of three digits: 0.1234-101.
_BARE_EXPONENT = re.compile(r"(\.\d+)([-+]\d{3})$")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A stream is flushed in blocks at least this large, so a shorter file was written in one piece.
_BUFFER_BYTES = 4096


def to_number(text: str) -> float | None:
    """The finite number that `text` spells, or None. "0,25" is a number; "1,250" is ambiguous."""
    text = text.strip().rstrip(",;").replace("\N{MINUS SIGN}", "-")
    if not _THOUSANDS.fullmatch(text):
        text = text.replace(",", ".")
    text = _BARE_EXPONENT.sub(r"\1e\2", text)
    if not NUMBER.fullmatch(text):
        return None
    number = float(text.lower().replace("d", "e"))
    return number if math.isfinite(number) else None


def require_number(text: str) -> float:
    """The finite number that `text` spells, or else a failed run."""
    number = to_number(text)
    if number is None:
        raise RunFailure("not a number", f"the value is '{text.strip()[:60]}'")
    return number


def require_whole(text: str, previous: str | None, file_size: int) -> None:
    """Fail the run unless a value at the very end of a file, with no line end, is complete.

    It counts as complete when it has the format of the value before it, or when it is the only
    value of a small file, as `printf %g` leaves one.
    """
    whole = file_size < _BUFFER_BYTES if previous is None else _format(text) == _format(previous)
    if not whole:
        raise cut_short(text)


def cut_short(line: str) -> RunFailure:
    """The failure for a file whose last line is incomplete."""
    return RunFailure(
        "output cut short",
        f"the file stops at '{line.strip()[-60:]}' with no line end; if that line is complete, "
        "have the simulator end it with a newline",
    )


def _format(text: str) -> str:
    """The digits after the point and in the exponent, as zeros; an integer's own digits."""
    text = re.sub(r"\d", "0", re.sub(r"[-+\s]", "", text))
    return re.sub(r"^0+(?=[.,])", "", text)
