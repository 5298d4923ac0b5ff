"""Numbers as solvers print them, and as spreadsheets save them."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

from pbo_hpc.errors import InputError
from pbo_hpc.simulator.spec import RunFailure

NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eEdD][-+]?\d++)?")
# What programs print in the place of a value that diverged or overflowed its field.
DIVERGED = (
    r"[-+]?(?:(?i:[qs]?nanq?|inf(?:inity)?|diverged|failed|overflow|undefined)\b|\*{3,}"
    r"|1\.#[A-Z]+\d*(?:[eE][-+]\d+)?)"
)
# Words that say that a solver broke down. "error" alone does not: it is a quantity too.
BREAKDOWN = re.compile(
    r"\b(diverg(ed|ing)|divergence detected|not converged?|(?<!\b0 )failed|failure|abort|fatal"
    r"|crash|exception|nan\b)|^\W*error\s*[:!]\s*[a-z]",
    re.IGNORECASE,
)
# Fortran drops the letter from an exponent of three digits: 0.1234-101.
_BARE_EXPONENT = re.compile(r"(\.\d+)([-+]\d{3})$")
# A number with decimal mark {0}, whose thousands may be grouped by {1}, blanks or apostrophes.
_SPELLING = (
    r"[-+]?(?:[1-9]\d{{0,2}}(?P<group>[{1}'’_]|[^\S\t\n])\d{{3}}(?:(?P=group)\d{{3}})*|\d*)"
    r"(?:[{0}]\d*)?(?:[eEdD][-+]?\d+)?"
)
_MARKS = {mark: re.compile(_SPELLING.format(mark, other)) for mark, other in (".,", ",.")}
# Files are written out in blocks of this size, so one that was cut off has a multiple of it.
_BUFFER_BYTES = 4096


def readings(text: str) -> dict[str, float]:
    """The finite value of `text` under each decimal mark that it can have."""
    text = _BARE_EXPONENT.sub(r"\1e\2", text.strip().replace("\N{MINUS SIGN}", "-"))
    found = {}
    for mark, spelling in _MARKS.items():
        if spelling.fullmatch(text):
            plain = re.sub(rf"[^-+\deEdD{mark}]", "", text).replace(",", ".")
            if NUMBER.fullmatch(plain) and math.isfinite(number := _float(plain)):
                found[mark] = number
    return found


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can't be read without."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}


def read_number(text: str, marks: Collection[str] = ()) -> float | None:
    """The finite number that `text` spells, or None. A table's `marks` decide what "1,250" is."""
    found = readings(text)
    if len(set(found.values())) < 2:
        return next(iter(found.values()), None)
    if "," in text and len(marks) == 1:
        return found[next(iter(marks))]
    if "." in text and "," not in marks:
        return found["."]
    low, high = sorted(found.values(), key=abs)
    raise InputError(
        f"'{text.strip()}' can mean {low:g} or {high:g}; write numbers with decimal points and "
        "no thousands separators"
    )


def to_number(text: str) -> float | None:
    """As `require_number`, with None for a failure."""
    try:
        return require_number(text)
    except RunFailure:
        return None


def require_number(text: str, marks: Collection[str] = ()) -> float:
    """The finite number that `text` spells, or else a failed run."""
    if "," not in marks and NUMBER.fullmatch(text) and math.isfinite(plain := _float(text)):
        return plain
    try:
        number = read_number(text.strip().rstrip(",;"), marks)
    except InputError as error:
        raise RunFailure("not a number", str(error)) from None
    if number is None:
        raise RunFailure("not a number", f"the value is '{text.strip()[:60]}'")
    return number


def require_whole(text: str, earlier: Sequence[str], file_size: int) -> None:
    """Fail the run if a value at the very end of a file, with no line end, has lost digits.

    Many complete files end so. It takes a sign of a cut: a file that stops at the end of a block,
    or `earlier` values (newest first) in a fixed format that this one falls short of.
    """
    if earlier and _format(text) == _format(earlier[0]):
        return
    if file_size % _BUFFER_BYTES == 0 or text.endswith(tuple("eEdD+-")):
        raise cut_short(text)
    if _lost_digits(text, earlier) if earlier else file_size > _BUFFER_BYTES:
        raise cut_short(text)


def cut_short(line: str) -> RunFailure:
    """The failure for a file whose last line is incomplete."""
    return RunFailure(
        "output cut short",
        f"the file stops at '{line.strip()[-60:]}' with no line end; if that line is complete, "
        "have the simulator end it with a newline",
    )


def _lost_digits(text: str, earlier: Sequence[str]) -> bool:
    (decimals, exponent), (usual_decimals, usual_exponent) = _format(text), _format(earlier[0])
    if text.endswith(".") and usual_decimals:
        return True
    if usual_exponent:  # 1.5e-05 is followed by 1.5e-0, or by 1.5
        mantissa_alone = not exponent and re.fullmatch(r"[-+]?[1-9]([.,]\d*)?", text)
        if mantissa_alone or 0 < exponent < usual_exponent:
            return True
    if len(set(map(_format, earlier))) > 1:
        return False
    # A format that drops zeros at the end never writes 0.50, and drops four once in 10,000 values.
    padded = any(re.search(r"[.,]\d+0([eEdD]|$)", each) for each in earlier)
    if padded:
        return decimals < usual_decimals or exponent < usual_exponent
    return len(earlier) > 1 and usual_decimals - decimals >= 4


def _format(text: str) -> tuple[int, int]:
    """How many digits follow the decimal mark, and how many the exponent has."""
    decimals, exponent = re.search(r"[.,](\d*)", text), re.search(r"[\d.][eEdD]?[-+](\d*)", text)
    return len(decimals[1]) if decimals else 0, len(exponent[1]) if exponent else 0


def _float(text: str) -> float:
    return float(text.lower().replace("d", "e"))
