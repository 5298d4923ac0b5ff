"""Inputs in the user's units, their place in the unit cube, and the requirements on them."""

from pbo_hpc.space.cube import Point
from pbo_hpc.space.inputs import Choice, Constant, Input, Ordered, Range, Value
from pbo_hpc.space.space import MAX_COLUMNS, Space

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
