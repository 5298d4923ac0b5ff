"""Whether a problem's formulas can be worked out on a result."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem


def formula_fault(problem: Problem, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> str:
    """Such as a vector where one number is needed, or an index past the end."""
    run = SimpleNamespace(inputs=inputs, outputs=outputs)
    try:
        problem.quantities(run)
        problem.broken(run)
    except InputError as error:
        return str(error)
    return ""
