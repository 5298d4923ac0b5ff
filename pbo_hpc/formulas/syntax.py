"""From a user's text to a checked expression, with the named formulas in it written out."""

import ast
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.formulas.arithmetic import BY_ENTRY, FUNCTIONS, OPERATORS, TWO_ARGUMENTS

MAX_LENGTH = 10_000
MAX_DEPTH = 100
MAX_NODES = 20_000  # once the formulas that it names are written out

_OTHER_NODES = (
    *(ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.List, ast.Tuple, ast.Slice),
    *(ast.BoolOp, ast.And, ast.Or, ast.Not, ast.Compare, ast.In, ast.NotIn),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


def parse(text: Any, example: str) -> ast.expr:
    """`example` says what was expected, as in 'a condition such as "radius < 0.5"'."""
    if not isinstance(text, str):
        raise InputError(f"write it as text: {example}")
    if len(text) > MAX_LENGTH:
        raise InputError(f"over {MAX_LENGTH:,} characters; split it into several")
    # In brackets, a formula may have several lines, each with a comment.
    source = f"({text}\n)" if "\n" in text.strip() else text.strip()
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise InputError(
            f"not {example}; names in it must be made of letters, digits and _, and not be "
            "Python keywords"
        ) from None
    _check(tree)
    lines = source.encode().splitlines()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):  # Python has changed some letters, such as µ to μ
            node.id = lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
    return tree


def substitute(tree: ast.expr, named: Mapping[str, ast.expr]) -> ast.expr:
    """The expression, changed in place, with each of these names replaced by its expression."""

    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return named.get(node.id, node)

        def visit_Call(self, node: ast.Call) -> ast.expr:
            node.args = list(map(self.visit, node.args))
            return node

    tree = Substitution().visit(tree)
    if next(islice(ast.walk(tree), MAX_NODES, None), None):
        raise InputError(f"with the formulas in it written out, it has over {MAX_NODES:,} terms")
    _check(tree)
    return tree


def children(node: ast.AST) -> list[ast.expr]:
    """The expressions directly inside this one. A function's name and an index are not."""
    match node:
        case ast.Call(args=arguments):
            return arguments
        case ast.Subscript(value=vector):
            return [vector]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def conditions(node: ast.expr) -> Iterator[ast.expr]:
    """The simplest conditions that must all hold: `a < b < c and d` has three."""
    match node:
        case ast.BoolOp(op=ast.And(), values=parts):
            for part in parts:
                yield from conditions(part)
        case ast.Compare(left=first, ops=operators, comparators=rest):
            for operator, (left, right) in zip(operators, pairwise([first, *rest]), strict=True):
                yield ast.Compare(left, [operator], [right])
        case _:
            yield node


def names_in(node: ast.AST) -> Iterator[str]:
    """From left to right, with repeats."""
    if isinstance(node, ast.Name):
        yield node.id
    for child in children(node):
        yield from names_in(child)


def _check(node: ast.AST, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"nested over {MAX_DEPTH} deep; use sum(), or a vector output")
    match node:
        case ast.BitXor():
            raise InputError("write ** for a power, not ^")
        case ast.Constant(value=complex()):
            raise InputError("numbers must be real; for a magnitude, write hypot(re, im)")
        case ast.BitAnd() | ast.BitOr():
            raise InputError("join conditions with 'and' and 'or', not & and |")
        case ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
            raise InputError(f"unknown function '{name}'; {suggest(name, FUNCTIONS)}")
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            wanted = 1 + (name in TWO_ARGUMENTS) if name in BY_ENTRY else len(arguments) or 1
            if keywords or len(arguments) != wanted:
                raise InputError(f"{name}() takes {wanted} unnamed argument{'s' * (wanted > 1)}")
        case ast.Subscript(slice=index):
            ends = [index.lower, index.upper] if isinstance(index, ast.Slice) else [index]
            whole = all(ast.unparse(end).removeprefix("-").isdigit() for end in ends if end)
            if not whole or getattr(index, "step", None):
                raise InputError("pick entries by whole numbers, as in s11[0] or s11[2:5]")
        case ast.List(elts=[]) | ast.Tuple(elts=[]):
            raise InputError("a list needs values, such as [2, 4]")
        case _ if not isinstance(node, _OTHER_NODES) and type(node) not in OPERATORS:
            raise InputError(
                "use only names, numbers, arithmetic, functions such as sqrt(), and comparisons"
            )
    for child in ast.iter_child_nodes(node):
        _check(child, depth + 1)
