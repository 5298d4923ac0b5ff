"""Numbers, times and other people's text, as a reader wants to see them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any


def number(value: Any, digits: int = 4) -> str:
    """A float to a few significant digits, a vector by its range, and anything else as it is.

    Nothing for None or NaN.
    """
    if isinstance(value, list):
        ends = (number(float(end), digits) for end in (min(value), max(value)))
        return f"{counted(len(value), 'value')} from {' to '.join(ends)}"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    rounded = float(f"{value:.{digits}g}")
    return f"{value:.0f}" if 10**digits <= abs(rounded) < 1e7 else f"{value:.{digits}g}"


def alike(values: Iterable[float], gap: float) -> list[str]:
    """Numbers that all end at one decimal place: the one that shows `gap` to two digits."""
    values = list(values)
    if not gap:
        return [number(float(value), 6) for value in values]
    size = max(map(abs, values)) or 1.0
    last = math.floor(math.log10(min(max(gap, 1e-7 * size), size / 10))) - 1
    if 1e-4 <= size < 1e7:
        return [f"{value:z.{max(-last, 0)}f}" for value in values]
    return [f"{value:z.{math.floor(math.log10(size)) - last}e}" for value in values]


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes = round(seconds / 60)
    if minutes < 60:
        return f"{minutes} min"
    if minutes < 48 * 60:
        return f"{minutes // 60} h {minutes % 60:02d} min"
    return f"{seconds / 86400:.1f} days"


def cost(runs: float) -> str:
    """A part of the budget. It is a whole number unless some runs were coarse."""
    return f"{runs:.2f}".rstrip("0").removesuffix(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Text with no line break, and no control code that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text)


def one_line(text: str, limit: int = 2000) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def left_out(outliers: Sequence[int]) -> str:
    """The notice of the runs that the model has set aside."""
    numbers = ", ".join(map(str, outliers[:10])) + " and more" * (len(outliers) > 10)
    subject = f"run {numbers} is" if len(outliers) == 1 else f"runs {numbers} are"
    return f"{subject} left out of the profile, being far out of line with the rest"


def why(reason: str, detail: str, limit: int = 200) -> str:
    """What went wrong with a run, on one line."""
    return one_line(": ".join(filter(None, [reason, detail])), limit)
