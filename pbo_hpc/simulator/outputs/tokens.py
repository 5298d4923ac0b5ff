r"""The whole number that a pattern's group caught a part of.

`([\d.]+)` stops short in 1.5D-03, in 0,25 and in 1.#INF, and `([\d.]+) Pa` catches the 03 of
1.5e-03 Pa. What the pattern itself says about the text beside its group is respected.
"""

import re

from pbo_hpc.simulator.numerals import NUMBER, readings
from pbo_hpc.simulator.spec import RunFailure

_REACH = 64  # characters, more than any number has
_GROUPING = "'’_\u00a0\u2009\u202f"
_DIGITS_AFTER = re.compile(rf"(?:[,{_GROUPING}]\d+(?:\.\d+)?)+(?:[eEdD][-+]?\d+)?")
_DIGITS_BEFORE = re.compile(rf"(?<![\w.,])(?:\d+[,{_GROUPING}])+$")
_START_OF_NUMBER = re.compile(r"(?:\d+\.?\d*|(?<![\w.])\.\d*)(?:[eEdD][-+]?\d*)?$")
_SIGN = re.compile(r"(?<![\w.-])[-−]$")
# 1.#INF, 1.2.3, 1.5 x 10^3, 1.000 e 6, 0x1p-3, 1+2j, and SPICE's 2.2u.
_OTHER_NOTATION = re.compile(
    r"\.?#[A-Z]|\.\d|\s?[x×*·]\s?10(\^|\*\*|[⁻⁰¹²³⁴-⁹])|\s[eE]\s?[-+]?\d|x[\da-f]"
    r"|[-+][\d.]+(?:[eE][-+]?\d+)?[ij]\b|(?:[kuµnpMG]|meg)(?![\w/])"
)


def whole_number(text: str, start: int, end: int, before: str, inside: str, after: str) -> str:
    """`text[start:end]` is what the group caught; the rest are the pattern's three parts."""
    caught = text[start:end].strip()
    if not re.fullmatch(r"[-+−]?[.,eEdD+-]*\d[\d.,eEdD+-]*", caught):
        return caught
    start = text.index(caught, start)
    end = start + len(caught)
    if not re.search(r"\{\d+\}", inside + before[-6:]):  # fields of fixed width may touch
        start = _start(text, start, end, before)
    if number := NUMBER.match(text, start + text.startswith("−", start)):
        rest = text[end : number.end()]
        if not rest.isdigit() or caught.endswith(tuple("eEdD+-")):
            end = max(end, number.end())
    caught = text[start:end]
    if exponent := re.match(r"[-+]\d{3}(?![\d.])", text[end : end + 5]) if "." in caught else None:
        return caught + exponent[0]  # Fortran's 0.1234-101
    listed = text[start - 1 : start] == "," or "," in inside + after
    if (more := _DIGITS_AFTER.match(text, end)) and not (listed and more[0][0] == ","):
        if "." not in caught:
            return caught + more[0]
        if readings(caught + more[0]):
            raise _unclear(caught + more[0])
    fraction = caught.isdigit() and re.match(r"[/:]\d", text[end : end + 2])
    if not after and (fraction or _OTHER_NOTATION.match(text, end)):
        raise _unclear(caught + text[end : end + 12].partition("\n")[0])
    return caught


def _start(text: str, start: int, end: int, before: str) -> int:
    if re.search(r"(?:[-,]|\\\.)\??$", before) or (
        text[start] in "-−" and not _in_exponent(text, start)
    ):
        return start
    floor = max(0, start - _REACH)
    earlier = _START_OF_NUMBER.search(text, floor, start)
    if earlier and NUMBER.fullmatch(text[earlier.start() : end].rstrip(",.")):
        in_a_name = text[earlier.start() - 1 : earlier.start()].isalpha()
        start = start if in_a_name and before[-1:].isalnum() else earlier.start()
    if diverged := re.search(r"\d\.#[A-Z]+$", text[floor:start]):
        return floor + diverged.start()
    groups = _DIGITS_BEFORE.search(text, floor, start)
    if groups and "," not in before and readings(text[groups.start() : end]):
        raise _unclear(text[groups.start() : end])
    return start - bool(_SIGN.search(text, floor, start))


def _in_exponent(text: str, place: int) -> bool:
    return bool(re.fullmatch(r"[\d.][eEdD]", text[max(0, place - 2) : place]))


def _unclear(text: str) -> RunFailure:
    return RunFailure(
        "not a number",
        f"the pattern catches only a part of '{text.strip()[:60]}'; if that part is the value, put "
        "the character beside it in the pattern",
    )
