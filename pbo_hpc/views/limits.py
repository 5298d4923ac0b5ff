"""The requirements as limits on quantities, and what a profile says of them."""

import ast
from itertools import groupby
from operator import itemgetter

import numpy as np

from pbo_hpc.formulas.arithmetic import CONSTANTS, evaluate
from pbo_hpc.formulas.syntax import conditions, names_in, parse
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import ACTIVE, band_columns
from pbo_hpc.store.steps import Step


def reported(problem: Problem, step: Step) -> list[str]:
    """The quantities whose bands the profile has beside the objective's."""
    later = list(step.profile)[len(problem.space.names) + 3 :]
    return [name for name in later if set(band_columns(name)) <= set(later)]


def limited(problem: Problem, step: Step) -> list[str]:
    """Those of `reported` that a requirement names, and that are predicted, not just computed."""
    trees = (parse(line.text, "") for line in problem.limits)
    named = {ast.unparse(node) for tree in trees for node in ast.walk(tree)}
    computed = {name for name, formula in problem.formulas.items() if not formula.outputs}
    unused = set(problem.formulas) - named
    return [name for name in reported(problem, step) if name not in computed | unused]


def limit_values(problem: Problem, quantity: str) -> list[float]:
    """The numbers that the requirements compare a quantity with, or the vector whose end it is."""
    vector = quantity[4:-1]
    wanted = {"max(": [(vector, "upper")], "min(": [(vector, "lower")]}.get(quantity[:4], [])
    wanted += [(quantity, "upper"), (quantity, "lower")]
    return [
        float(value)
        for line in problem.limits
        for part in conditions(parse(line.text, ""))
        if isinstance(part, ast.Compare) and limit_of(part) in wanted
        for side in filter(_is_fixed, (part.left, *part.comparators))
        for value in np.unique(evaluate(side, {}))
    ]


def where_active(problem: Problem, step: Step) -> dict[str, str]:
    """For each requirement, the values of the control at which it holds the best design back."""
    if ACTIVE not in step.profile:
        return {}
    control, found = problem.control, {}
    slices = list(zip(step.profile[control], step.profile[ACTIVE], strict=True))
    for line in problem.requirements:
        flags = [(line.text in (texts or "").split("; "), at) for at, texts in slices]
        stretches = []
        for active, group in groupby(flags, itemgetter(0)):
            if active:
                places = [problem.text(control, at) for _, at in group]
                stretches.append(" to ".join(dict.fromkeys([places[0], places[-1]])))
        places_text = problem.with_unit(", ".join(stretches), control)
        found[line.text] = f"active at {control} = {places_text}" if stretches else "never active"
    return found


def limit_of(condition: ast.expr) -> tuple[str, str]:
    """The quantity that a condition compares with a fixed value, and from which side."""
    if isinstance(condition, ast.Compare):
        left, operator, right = condition.left, condition.ops[0], condition.comparators[0]
        if (on_left := _is_fixed(right)) != _is_fixed(left):
            quantity = ast.unparse(left if on_left else right)
            if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                upper = isinstance(operator, ast.Lt | ast.LtE) == on_left
                return quantity, "upper" if upper else "lower"
            return quantity, "equal"
    return ast.unparse(condition), ""


def _is_fixed(side: ast.expr) -> bool:
    return all(name in CONSTANTS for name in names_in(side))
