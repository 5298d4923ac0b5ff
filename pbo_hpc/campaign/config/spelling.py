"""Catch a misspelt derivative, or name in a formula where `[outputs]` does not list them all."""

import ast
from pathlib import Path

from pbo_hpc.diagnostics.derivatives import misspelt
from pbo_hpc.errors import InputError, suggest
from pbo_hpc.problem import Problem
from pbo_hpc.simulator.spec import Simulator

SHORTEST_WORD = 5  # shorter names, such as Cl and Cd, are often one letter apart on purpose


def check_spelling(problem: Problem, simulator: Simulator, folder: Path) -> None:
    """After the simulator's own checks, which find a function's file missing or invalid."""
    _check_derivatives(problem, simulator, folder)
    returned = _returned_names(simulator, folder)
    if problem.objective in (*simulator.outputs, *(returned or ())):
        expressions = [*problem.formulas.values(), *problem.limits]
    else:
        expressions = [*problem.formulas.values(), problem.goal, *problem.limits]
    known = [*problem.space.names, *problem.formulas, *simulator.outputs, *(returned or ())]
    for expression in expressions:
        for name in (name for name in expression.outputs if name not in known):
            if returned is not None:
                hint = suggest(name, known)
                raise expression.fault(f"{simulator.function} returns no '{name}'; {hint}")
            for other in (other for other in known if _is_slip(name, other)):
                raise expression.fault(
                    f"did you mean '{other}'? If '{name}' is an output, add {name} = {{}} under "
                    "[outputs]"
                )


def _check_derivatives(problem: Problem, simulator: Simulator, folder: Path) -> None:
    """Under `[outputs]`, and among the keys of dicts in a function's file."""
    source, keys, words = (simulator.function or "").rpartition(":")[0], [], []
    if source.endswith(".py") and not simulator.post:
        for node in ast.walk(ast.parse((folder / source).read_bytes())):
            held = node.keys if isinstance(node, ast.Dict) else [getattr(node, "slice", None)]
            keys += [str(key.value) for key in held if isinstance(key, ast.Constant)]
            words += [node.arg] if isinstance(node, ast.keyword) and node.arg else []
    names = [*simulator.outputs, *keys, *words]
    for name, fault in misspelt(problem, names, names).items():
        where = f'outputs."{name}"' if name in simulator.outputs else f"{source} names {name}"
        raise InputError(f"{where}: {fault}")


def _is_slip(typed: str, meant: str) -> bool:
    """Whether two letters are swapped, or one is lost or added, away from a word's ends."""
    short, long = sorted((typed, meant), key=len)
    inner = (k for k in range(1, len(long) - 1) if long[k - 1 : k + 2].isalpha())
    return len(long) >= SHORTEST_WORD and any(
        short in (long[:k] + long[k + 1 :], long[:k] + long[k + 1] + long[k] + long[k + 2 :])
        for k in inner
    )


def _returned_names(simulator: Simulator, folder: Path) -> list[str] | None:
    """The keys, if the function always returns a dict that is written out in its source."""
    source, _, name = (simulator.function or "").rpartition(":")
    if not source.endswith(".py") or simulator.post:
        return None
    tree = ast.parse((folder / source).read_bytes())
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    own = [node for node in functions if node.name == name and not node.decorator_list]
    results = [n.value for each in own for n in ast.walk(each) if isinstance(n, ast.Return)]
    keys = [
        key for each in results for key in (each.keys if isinstance(each, ast.Dict) else [None])
    ]
    if keys and all(isinstance(key, ast.Constant) for key in keys):
        return [str(key.value) for key in keys if isinstance(key, ast.Constant)]
    return None
