"""Linear expressions: how to recognize one, and how to solve many small systems within bounds."""

import ast
from collections.abc import Collection

import numpy as np

from pbo_hpc.formulas.syntax import children

NONLINEAR = 2
RIDGE = 1e-10  # keeps a system with repeated rows solvable; the next step removes its error
SOLVED = 1e-14  # of the size of a row's terms: a few roundings


def degree(node: ast.expr, unknowns: Collection[str]) -> int:
    """0 if it does not depend on these names, 1 if it is linear in them, and more if not."""
    if isinstance(node, ast.Name):
        return int(node.id in unknowns)
    inner = [degree(child, unknowns) for child in children(node)]
    if not any(inner):
        return 0
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.UnaryOp() | ast.List() | ast.Subscript():
            return max(inner)
        case ast.Call(func=ast.Name(id="sum" | "mean" | "radians" | "degrees")):
            return max(inner)
        case ast.BinOp(op=ast.Mult()):
            return sum(inner)
        case ast.BinOp(op=ast.Div()) if not inner[1]:
            return inner[0]
    return NONLINEAR


def times(matrix: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(points, rows, unknowns) by (points, unknowns)."""
    return np.einsum("pru,pu->pr", matrix, x)


def normalized(
    matrix: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same system with rows of one size, as `shortest_step` needs them."""
    norm = np.sqrt(times(matrix**2, weight))
    norm[norm == 0] = 1.0
    return matrix / norm[..., None], target / norm


def shortest_step(matrix: np.ndarray, gap: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each point, the step with `matrix @ step = gap` and the least sum of step² / weight."""
    weighted = matrix * weight[:, None]
    gram = weighted @ matrix.transpose(0, 2, 1)
    diagonal = np.einsum("prr->pr", gram)
    diagonal += RIDGE * diagonal.max(axis=1, keepdims=True) + (diagonal == 0)
    if gap.shape[1] == 1:
        return weighted[:, 0] * (gap / diagonal)
    return np.einsum("pru,pr->pu", weighted, np.linalg.solve(gram, gap[..., None])[..., 0])


def project(
    start: np.ndarray,
    matrix: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    bounds: tuple[np.ndarray | float, np.ndarray | float],
) -> np.ndarray:
    """Move each point to `matrix @ x = target` within bounds, or else as near to that as it can.

    An active-set method, as in bounded-variable least squares (Stark and Parker, 1995): an unknown
    that reaches a bound is held there until the others have done all they can. One of weight 0
    never moves. SciPy's solvers take one point at a time, and here there are thousands.
    """
    low, high = bounds
    matrix, target = normalized(matrix, target, weight)
    result, x, index = start.copy(), start, np.arange(len(start))
    free, calm = weight > 0, np.zeros(len(x), dtype=int)  # calm: steps since `free` changed
    for _ in range(10 + 2 * x.shape[1]):
        gap = target - times(matrix, x)
        if (calm > 0).any():
            pull = np.einsum("pru,pr->pu", matrix, gap) * weight
            freed = (
                (calm > 0)[:, None] & ~free & np.where(pull > 0, x < high, (pull < 0) & (x > low))
            )
            free, calm = free | freed, calm * ~freed.any(axis=1)
        going = (np.abs(gap) > SOLVED * times(np.abs(matrix), np.abs(x))).any(axis=1) & (calm < 2)
        if not going.any():
            break
        if not going.all():
            index, x, matrix, target, weight, free, calm, gap = (
                each[going] for each in (index, x, matrix, target, weight, free, calm, gap)
            )
        wanted = x + shortest_step(matrix, gap, weight * free)
        result[index] = x = np.clip(wanted, low, high)
        held = x != wanted
        free, calm = free & ~held, (calm + 1) * ~held.any(axis=1)
    return result
