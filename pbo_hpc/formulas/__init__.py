"""The language of formulas and of `require`.

Every value is an array whose first axis runs over a vector's entries, and has length 1 for a single
number. Further axes, such as draws and points, are the caller's.
"""

from pbo_hpc.formulas.formula import Formula, read_formulas
from pbo_hpc.formulas.requirement import Requirement

__all__ = ["Formula", "Requirement", "read_formulas"]
