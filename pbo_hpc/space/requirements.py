"""`require` lines. Each is a condition whose margin is at least 0 exactly where it holds.

simpleeval does the arithmetic, on whole arrays. Comparisons become differences, `and` the least
margin and `or` the greatest, so a margin that involves outputs is continuous and can be modelled.
"""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from pbo_hpc.errors import InputError, suggest

MAX_LENGTH = 1000
MAX_DEPTH = 100

OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("abs", "sqrt", "exp", "log", "log2", "log10", "floor", "ceil", "hypot"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
        *("radians", "degrees"),
    )
} | {
    "min": lambda first, second, *rest: reduce(np.minimum, (first, second, *rest)),
    "max": lambda first, second, *rest: reduce(np.maximum, (first, second, *rest)),
}
CONSTANTS = {"pi": np.pi, "true": True, "false": False}


@dataclass(frozen=True)
class Requirement:
    """One line of `require`. `outputs` are the names in it that are not inputs."""

    text: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    condition: ast.expr = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: Any, inputs: Collection[str]) -> "Requirement":
        """Check the line's form, and sort its names into inputs and outputs."""
        condition = _parse(text)
        nodes = list(ast.walk(condition))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        names = dict.fromkeys(
            node.id for node in nodes if isinstance(node, ast.Name) and node not in called
        )
        own = tuple(name for name in names if name in inputs)
        outputs = tuple(name for name in names if name not in inputs and name not in CONSTANTS)
        if not own and not outputs:
            raise _fault(text, "it names no input or output")
        return cls(text, own, outputs, condition)

    def margin(self, values: Mapping[str, Any]) -> np.ndarray:
        """By how much it holds (0 or more) or fails. NaN where it is undefined, as for sqrt(-1)."""
        names: dict[str, Any] = dict(CONSTANTS)
        for name in (*self.inputs, *self.outputs):
            if name not in values:
                raise _fault(self.text, f"'{name}' is no input or output; {suggest(name, values)}")
            array = np.asarray(values[name])
            names[name] = array.astype(float) if array.dtype.kind in "iu" else array
        evaluator = SimpleEval(operators=OPERATORS, functions=FUNCTIONS, names=names)
        try:
            with np.errstate(all="ignore"):
                return _margin(self.condition, lambda node: evaluator.eval(self.text, node))
        except InputError as error:
            raise _fault(self.text, str(error)) from None
        except (InvalidExpression, TypeError, OverflowError) as error:
            advice = "do arithmetic on numbers only, and compare a category with ==, != or in"
            raise _fault(self.text, f"it can't be worked out; {advice}") from error

    def literals(self) -> Iterator[tuple[str, Any]]:
        """Each name that is tested for equality with a literal, and that literal."""
        for node in ast.walk(self.condition):
            if isinstance(node, ast.Compare) and not isinstance(node.ops[0], _ORDERINGS):
                sides = [node.left, *getattr(node.comparators[0], "elts", node.comparators[:1])]
                names = [side.id for side in sides if isinstance(side, ast.Name)]
                values = [side.value for side in sides if isinstance(side, ast.Constant)]
                yield from ((name, value) for name in names for value in values)


_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def _fault(text: Any, problem: str) -> InputError:
    return InputError(f"require {text!r}: {problem}")


def _parse(text: Any) -> ast.expr:
    if not isinstance(text, str):
        raise _fault(text, 'write the condition as text, such as "radius < 0.5"')
    if len(text) > MAX_LENGTH:
        raise _fault(text[:40] + "...", f"over {MAX_LENGTH} characters; split it into several")
    try:
        condition = ast.parse(" ".join(text.splitlines()).strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        raise _fault(
            text,
            'not a condition such as "radius * vanes <= 0.5"; names in it must be made of '
            "letters, digits and _, and not be Python keywords",
        ) from None
    if problem := next(_problems(condition), None):
        raise _fault(text, problem)
    return condition


def _problems(node: ast.AST, depth: int = 0) -> Iterator[str]:
    """Yield what is wrong with the form of an expression."""
    if depth > MAX_DEPTH:
        yield f"nested over {MAX_DEPTH} deep; split it into several"
    match node:
        case ast.BitXor():
            yield "write ** for a power, not ^"
        case ast.BitAnd() | ast.BitOr():
            yield "join conditions with 'and' and 'or', not & and |"
        case ast.Attribute() | ast.Subscript() | ast.IfExp() | ast.JoinedStr() | ast.Is():
            yield "use only names, numbers, arithmetic, functions such as sqrt(), and comparisons"
        case ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
            yield f"unknown function '{name}'; {suggest(name, FUNCTIONS)}"
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            wanted = getattr(FUNCTIONS[name], "nin", max(len(arguments), 2))
            if keywords or len(arguments) != wanted:
                yield f"{name}() takes {wanted} unnamed argument{'s' * (wanted > 1)}"
    for child in ast.iter_child_nodes(node):
        yield from _problems(child, depth + 1)


def _margin(node: ast.expr, evaluate: Callable[[ast.expr], Any]) -> np.ndarray:
    match node:
        case ast.BoolOp(op=operator, values=parts):
            join = np.minimum if isinstance(operator, ast.And) else np.fmax
            return reduce(join, (_margin(part, evaluate) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return _opposite(_margin(part, evaluate))
        case ast.Compare(left=first, ops=operators, comparators=rest):
            links = zip(operators, pairwise([first, *rest]), strict=True)
            return reduce(np.minimum, (_compare(op, *sides, evaluate) for op, sides in links))
        case ast.Name() if (flag := np.asarray(evaluate(node))).dtype == bool:
            return np.where(flag, 1.0, -1.0)
    raise InputError(f"'{ast.unparse(node)}' is not a comparison; add one, such as <= 0.5")


def _compare(
    operator: ast.cmpop, left: ast.expr, right: ast.expr, evaluate: Callable[[ast.expr], Any]
) -> np.ndarray:
    if isinstance(operator, _ORDERINGS):
        excess = np.subtract(evaluate(left), evaluate(right), dtype=float)
        at_least = excess if isinstance(operator, ast.GtE | ast.Lt) else -excess
        return at_least if isinstance(operator, ast.GtE | ast.LtE) else _opposite(at_least)
    options = [right]
    if isinstance(operator, ast.In | ast.NotIn):
        if not isinstance(right, ast.List | ast.Tuple) or not right.elts:
            raise InputError("'in' needs a list of values, such as in [2, 4]")
        options = right.elts
    value = np.asarray(evaluate(left))
    equal = reduce(np.logical_or, (value == evaluate(option) for option in options))
    return np.where(equal == isinstance(operator, ast.Eq | ast.In), 1.0, -1.0)


def _opposite(margin: np.ndarray) -> np.ndarray:
    """The margin of the negated condition, which fails where the first is exactly 0."""
    return np.where(margin == 0, -np.finfo(float).tiny, -margin)
