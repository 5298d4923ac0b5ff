"""A worst case as the greatest of several smooth branches, which a gradient method can follow."""

import ast
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pbo_hpc.formulas.arithmetic import REDUCTIONS, Values, evaluate, join, rank
from pbo_hpc.formulas.requirement import ORDERINGS, margin
from pbo_hpc.formulas.syntax import children, names_in

KINKS = ("max", "min", "abs")
MOST_KINKS = 8  # in one formula; each costs an evaluation of it


def branches(node: ast.expr, values: Values, sign: int = 1) -> np.ndarray:
    """An array whose greatest entry is that of `sign` times the expression's value.

    Each entry is the expression with one of its max(), min() or abs() held to one alternative. It
    is -inf where that is undefined.
    """
    return _with_branches(node, values, sign)[1]


def violations(node: ast.expr, values: Values) -> Iterator[np.ndarray]:
    """Smooth branches of a condition, which holds where none is above 0.

    Tests of equality are left out, as they have no slope.
    """
    match node:
        case ast.BoolOp(op=ast.And(), values=parts) if node not in values:
            for part in parts:
                yield from violations(part, values)
        case ast.Compare(left=first, ops=operators, comparators=rest) if node not in values:
            for operator, (left, right) in zip(operators, pairwise([first, *rest]), strict=True):
                if isinstance(operator, ORDERINGS):
                    sign = 1 if isinstance(operator, ast.Lt | ast.LtE) else -1
                    yield branches(ast.BinOp(left, ast.Sub(), right), values, sign)
        case _:
            yield -margin(node, values)


def has_kinks(node: ast.expr) -> bool:
    return any(_kinks(node, {}))


def _function(node: ast.expr) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _kinks(node: ast.expr, values: Values) -> Iterator[ast.expr]:
    """The outermost ones, apart from those inside a sum or the like."""
    if node in values or isinstance(node, ast.Subscript) or not any(names_in(node)):
        return
    if _function(node) in KINKS:
        yield node
    elif _function(node) not in REDUCTIONS:
        for child in children(node):
            yield from _kinks(child, values)


def _with_branches(node: ast.expr, values: Values, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """An expression's value, and its `branches`."""
    kinks = list(_kinks(node, values))[:MOST_KINKS]
    options = {kink: _alternatives(kink, values) for kink in kinks}
    known = {**values, **{kink: each[0] for kink, each in options.items()}}
    value = join([evaluate(node, known)], rank(values))
    if len(value) > 1 or not kinks:
        return value, _signed(sign, value)
    found = _signed(sign, join(evaluate(node, known | {kink: options[kink][1]}) for kink in kinks))
    # A branch above the value belongs to a kink that opens downwards, and does not bind.
    found = np.minimum(found, sign * value, dtype=float)
    return value, np.fmax(found, -np.inf, out=found)


def _signed(sign: int, values: np.ndarray) -> np.ndarray:
    """Without a copy where none is needed, as these arrays can be large."""
    return values if sign > 0 and values.dtype.kind == "f" else sign * values


def _alternatives(kink: ast.expr, values: Values) -> tuple[np.ndarray, np.ndarray]:
    """A kink's value, and the smooth values that it chooses among."""
    if (function := _function(kink)) == "abs":
        operand = join([evaluate(children(kink)[0], values)], rank(values))
        return np.abs(operand), join([operand, -operand])
    sign, known, options = 1 if function == "max" else -1, {}, []
    for child in children(kink):
        if function == "max" and _function(child) == "abs" and child not in values:
            known[child], inner = _alternatives(child, values)
        else:
            known[child], inner = _with_branches(child, values, sign)
        options.append(_signed(sign, inner))
    return evaluate(kink, known), join(options)
