"""The value of a checked expression, on whole arrays."""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError

Values = Mapping[Any, np.ndarray]

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
BY_ENTRY: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sqrt", "exp", "log", "log2", "log10", "floor", "ceil"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
        *("radians", "degrees"),
    )
} | {"hypot": lambda x, y: np.sqrt(x * x + y * y)}  # several times faster than NumPy's
TWO_ARGUMENTS = ("atan2", "hypot")
# Each reduces the first axis: the entries of one vector, or else its several arguments.
REDUCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "max": lambda values: values.max(axis=0),
    "min": lambda values: values.min(axis=0),
    "sum": lambda values: values.sum(axis=0),
    "mean": lambda values: values.mean(axis=0),
    "rms": lambda values: np.sqrt(np.square(values).mean(axis=0)),
}
FUNCTIONS = BY_ENTRY | REDUCTIONS
CONSTANTS = {"pi": np.pi, "true": True, "false": False}


def evaluate(node: ast.expr, values: Values) -> Any:
    """`values` holds the names' arrays. One under a node itself stands in for that node."""
    if node in values:
        return values[node]
    match node:
        case ast.Constant(value=literal):
            return float(literal) if type(literal) is int else literal
        case ast.Name(id=name):
            value = np.asarray(values[name] if name in values else CONSTANTS[name])
            return value.astype(float) if value.dtype.kind in "iu" else value
        case ast.UnaryOp(op=operator, operand=operand):
            return OPERATORS[type(operator)](evaluate(operand, values))
        case ast.BinOp(op=operator, left=left, right=right):
            return OPERATORS[type(operator)](*operands([left, right], values))
        case ast.List(elts=items):
            return join([evaluate(item, values) for item in items], rank(values))
        case ast.Subscript(value=vector, slice=index):
            return _pick(np.atleast_1d(evaluate(vector, values)), index, node)
        case ast.Call(func=ast.Name(id=name), args=arguments) if name in BY_ENTRY:
            return BY_ENTRY[name](*operands(arguments, values))
        case ast.Call(func=ast.Name(id=name), args=[vector]):
            return REDUCTIONS[name](np.atleast_1d(evaluate(vector, values)))[None]
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return REDUCTIONS[name](np.stack(np.broadcast_arrays(*operands(arguments, values))))
    raise InputError(f"'{ast.unparse(node)}' is a condition, where a number is needed")


def operands(nodes: list[ast.expr], values: Values) -> list[Any]:
    found = [evaluate(node, values) for node in nodes]
    lengths = {len(value) for value in found if np.ndim(value)} - {1}
    if len(lengths) > 1:
        texts = " and ".join(f"'{ast.unparse(node)}'" for node in nodes)
        raise InputError(
            f"{texts} have {' and '.join(map(str, sorted(lengths)))} entries; vectors that are "
            "combined need the same length"
        )
    return found


def rank(values: Values) -> int:
    """How many axes the values have."""
    return max(map(np.ndim, values.values()), default=1)


def join(vectors: Iterable[Any], axes: int = 1) -> np.ndarray:
    """One vector of all their entries."""
    arrays = [np.array(vector, ndmin=axes, copy=None) for vector in vectors]
    if len(arrays) == 1:
        return arrays[0]
    batch = reduce(np.broadcast_shapes, (array.shape[1:] for array in arrays))
    return np.concatenate([np.broadcast_to(array, (len(array), *batch)) for array in arrays])


def _pick(vector: np.ndarray, index: ast.expr, node: ast.expr) -> np.ndarray:
    if isinstance(index, ast.Slice):
        ends = (index.lower, index.upper, index.step)
        picked = vector[slice(*(end and ast.literal_eval(end) for end in ends))]
    else:
        place = ast.literal_eval(index)
        picked = vector[place : place + 1 or None]
    if not len(picked):
        raise InputError(
            f"'{ast.unparse(node)}' is past the end of a vector of {len(vector)}; "
            "entries count from 0"
        )
    return picked
