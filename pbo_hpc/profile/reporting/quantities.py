"""The quantities that are reported beside the objective: named formulas, and what is limited."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from pbo_hpc.formulas.arithmetic import Values, evaluate, join
from pbo_hpc.formulas.syntax import names_in
from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import ACTIVE, band_columns
from pbo_hpc.profile.search.polish import SAFETY
from pbo_hpc.surrogates.base import Array

BAND = (0.5, 0.025, 0.975)
TOUCHING = 1e-3  # a limit is active if its margin is below this share of its spread over the runs


def quantity_draws(
    problem: Problem, batches: Iterable[Sequence[Values]], count: int
) -> dict[str, Array]:
    """Draws (count, points) of each quantity that is one number, and that the model has.

    `batches` are those of `Block.values`.
    """
    found: dict[str, list[Array]] = {}
    for values in batches:
        merged = {key: value for each in values for key, value in each.items()}
        quantities = dict(_quantities(problem, merged))
        quantities.pop(problem.objective, None)
        for name, node in quantities.items():
            with suppress(KeyError), np.errstate(all="ignore"):
                if len(draws := join([evaluate(node, merged)], 3)) == 1:
                    found.setdefault(name, []).append(draws[0] + np.zeros((count, 1)))
    return {name: np.hstack(pieces) for name, pieces in found.items()}


def band_table(name: str, draws: Array) -> pd.DataFrame:
    """The median and the 95% interval, of the draws for which a formula is defined."""
    band = pd.DataFrame(draws).quantile(list(BAND)).to_numpy()
    return pd.DataFrame(band.T, columns=band_columns(name))


def limit_columns(ensemble: Ensemble, points: Array) -> pd.DataFrame:
    """Each quantity's band at these settings, and the requirements that are at or past a limit."""
    problem, count = ensemble.targets.problem, ensemble.effort.draws
    if not problem.requirements and not problem.formulas:
        return pd.DataFrame(index=range(len(points)))
    blocks = [quantity_draws(problem, each.values(points), count) for each in ensemble.blocks]
    tables = [band_table(name, np.vstack([each[name] for each in blocks])) for name in blocks[0]]
    active = {ACTIVE: _active(ensemble, points)} if problem.requirements else {}
    table = pd.concat([*tables, pd.DataFrame(active, index=range(len(points)))], axis=1)
    taken = [*problem.space.names, *band_columns(problem.objective)]
    return table.loc[:, ~table.columns.isin(taken) & ~table.columns.duplicated()]


def _quantities(problem: Problem, values: Values) -> Iterator[tuple[str, ast.expr]]:
    named = {formula.tree: name for name, formula in problem.formulas.items()}
    for line in problem.limits:
        for node in ast.walk(line.tree):
            for side in [node.left, *node.comparators] if isinstance(node, ast.Compare) else ():
                outputs = [name for name in names_in(side) if name in line.outputs]
                single = [name for name in outputs if len(values.get(name, ())) == 1]
                yield from ((name, ast.Name(name)) for name in single)
                if outputs and single != outputs[:1] * len(outputs):
                    yield from _as_numbers(named.get(side) or ast.unparse(side), side, values)
    yield from ((name, tree) for tree, name in named.items())


def _as_numbers(name: str, node: ast.expr, values: Values) -> Iterator[tuple[str, ast.expr]]:
    """A vector is reported by its least and its greatest entry."""
    with suppress(KeyError), np.errstate(all="ignore"):
        if len(evaluate(node, values)) == 1:
            yield name, node
        else:
            for end in ("min", "max"):
                yield f"{end}({name})", ast.Call(ast.Name(end), [node], [])


def _active(ensemble: Ensemble, points: Array) -> list[str]:
    space, problem = ensemble.space, ensemble.targets.problem
    margins = ensemble.draw(points)[1:]
    near = margins.mean(axis=1) <= 1.25 * SAFETY * margins.std(axis=1) + TOUCHING
    active = dict(zip(problem.limits, near, strict=True))
    for line in space.requirements:
        usual = np.nan_to_num(line.margin(space.arrays(ensemble.x))).std()
        active[line] = line.margin(space.arrays(points)) <= TOUCHING * usual
    return [
        "; ".join(line.text for line in problem.requirements if active[line][index])
        for index in range(len(points))
    ]
