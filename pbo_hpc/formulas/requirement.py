"""`require` lines. Each is a condition whose margin is at least 0 exactly where it holds.

Comparisons become differences, `and` the least margin and `or` the greatest, so a margin that
involves outputs is continuous. A condition on a vector must hold for every entry.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError
from pbo_hpc.formulas.arithmetic import Values, evaluate, operands, rank
from pbo_hpc.formulas.formula import Expression
from pbo_hpc.formulas.syntax import children

# Two sides are equal if they differ by less than this share of their terms' sizes. Inputs are
# written to 12 digits, and 0.1 + 0.2 must meet a limit of 0.3.
ROUNDING = 1e-11
ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


@dataclass(frozen=True)
class Requirement(Expression):
    EXAMPLE = 'a condition such as "radius * vanes <= 0.5"'

    def margin(self, values: Values) -> np.ndarray:
        """By how much it holds (0 or more) or fails, without the axis of entries.

        NaN where it is undefined, as for sqrt(-1).
        """
        with self.evaluating(values):
            return margin(self.tree, values)[0]

    def literals(self) -> Iterator[tuple[str, Any]]:
        """Each name that is tested for equality with a literal, and that literal."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Compare) and not isinstance(node.ops[0], ORDERINGS):
                sides = [node.left, *getattr(node.comparators[0], "elts", node.comparators[:1])]
                names = [side.id for side in sides if isinstance(side, ast.Name)]
                values = [side.value for side in sides if isinstance(side, ast.Constant)]
                yield from ((name, value) for name in names for value in values)


def margin(node: ast.expr, values: Values) -> np.ndarray:
    """A condition's margin, as a value of one entry."""
    if node in values:
        return values[node]
    match node:
        case ast.BoolOp(op=operator, values=parts):
            join = np.minimum if isinstance(operator, ast.And) else np.fmax
            return reduce(join, (margin(part, values) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return _opposite(margin(part, values))
        case ast.Compare(left=first, ops=operators, comparators=rest):
            links = zip(operators, pairwise([first, *rest]), strict=True)
            entries = (_compare(operator, *sides, values) for operator, sides in links)
            least = (np.array(each, ndmin=rank(values), copy=None).min(0) for each in entries)
            return reduce(np.minimum, least)[None]
        case ast.Name() if (flag := evaluate(node, values)).dtype == bool:
            return np.array(np.where(flag, 1.0, -1.0), ndmin=rank(values))
    raise InputError(f"'{ast.unparse(node)}' is not a comparison; add one, such as <= 0.5")


def _compare(operator: ast.cmpop, left: ast.expr, right: ast.expr, values: Values) -> np.ndarray:
    if isinstance(operator, ORDERINGS):
        excess = _excess(left, right, values)
        at_least = excess if isinstance(operator, ast.GtE | ast.Lt) else -excess
        return at_least if isinstance(operator, ast.GtE | ast.LtE) else _opposite(at_least)
    options = [right]
    if isinstance(operator, ast.In | ast.NotIn):
        if not isinstance(right, ast.List | ast.Tuple):
            raise InputError("'in' needs a list of values, such as in [2, 4]")
        options = right.elts
    equal = reduce(np.logical_or, (_equal(left, option, values) for option in options))
    return np.where(equal == isinstance(operator, ast.Eq | ast.In), 1.0, -1.0)


def _equal(left: ast.expr, right: ast.expr, values: Values) -> np.ndarray:
    first, second = map(np.asarray, operands([left, right], values))
    if first.dtype.kind == second.dtype.kind == "f":
        return _excess(left, right, values) == 0
    return first == second


def _excess(left: ast.expr, right: ast.expr, values: Values) -> np.ndarray:
    """left - right, and exactly 0 where only rounding parts them."""
    (first, size), (second, other_size) = _sized(left, values), _sized(right, values)
    excess = np.subtract(*operands([left, right], {left: first, right: second}), dtype=float)
    return np.where(np.abs(excess) < ROUNDING * (size + other_size), 0.0, excess)


def _sized(node: ast.expr, values: Values) -> tuple[Any, Any]:
    """An expression's value, and the size that it would have if none of its terms cancelled."""
    if node in values or not _may_cancel(node):
        return (value := evaluate(node, values)), np.abs(value)
    inner = {child: _sized(child, values) for child in children(node)}
    value = evaluate(node, {**values, **{child: each[0] for child, each in inner.items()}})
    sizes = {child: each[1] for child, each in inner.items()}
    match node:
        case ast.BinOp(op=ast.Sub(), left=left, right=right):
            return value, sizes[left] + sizes[right]
        case ast.BinOp(op=ast.Div(), right=right):
            sizes[right] = inner[right][0]
    return value, np.abs(evaluate(node, {**values, **sizes}))


def _may_cancel(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()) | ast.List():
            return True
        case ast.UnaryOp(op=ast.USub()) | ast.Call(func=ast.Name(id="sum" | "mean")):
            return True
    return False


def _opposite(margin: np.ndarray) -> np.ndarray:
    """The margin of the negated condition, which fails where the first is exactly 0."""
    return np.where(margin == 0, -np.finfo(float).tiny, -margin)
