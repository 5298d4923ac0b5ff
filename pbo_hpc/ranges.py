"""The declared `range` of an output. A supervisor checks it too, so this needs no NumPy."""

from collections.abc import Iterable, Sequence

OUT_OF_RANGE = "impossible value"


def outside_range(name: str, value: float | Iterable[float], ends: Sequence[float]) -> str:
    """What is wrong with a number or a vector, or else nothing. NaN is no value, and passes."""
    low, high = ends
    for entry in value if isinstance(value, Iterable) else [value]:
        if entry < low or entry > high:
            return f"'{name}' is {entry:g}, and its range is {low:g} to {high:g}"
    return ""
