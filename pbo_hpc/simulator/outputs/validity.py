"""Whether a problem's formulas can be worked out on a result, and its ranges allow it."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.simulator.outputs.reading import outside_range


def result_fault(problem: Problem, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> str:
    """What is wrong with a result that has the needed outputs, or else nothing."""
    faults = (outside_range(name, outputs[name], problem.bounds.get(name)) for name in outputs)
    return next(filter(None, faults), "") or formula_fault(problem, inputs, outputs)


def formula_fault(problem: Problem, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> str:
    """Such as a vector where one number is needed, or an index past the end."""
    run = SimpleNamespace(inputs=inputs, outputs=outputs)
    try:
        problem.quantities(run)
        problem.broken(run)
    except InputError as error:
        return str(error)
    return ""
