"""Inputs in the user's units, their place in the unit cube, and the requirements on them."""

from pbo_hpc.space.cube import MAX_COLUMNS, Point, Space
from pbo_hpc.space.inputs import Choice, Constant, Input, Ordered, Range, Value

__all__ = [
    "MAX_COLUMNS",
    "Choice",
    "Constant",
    "Input",
    "Ordered",
    "Point",
    "Range",
    "Space",
    "Value",
]
