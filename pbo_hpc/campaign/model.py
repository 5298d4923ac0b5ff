"""The optimizer as a function of the ledger. Controller and readers build it the same way."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from pbo_hpc.diagnostics import successes
from pbo_hpc.problem import Problem
from pbo_hpc.profile import ProfileOptimizer
from pbo_hpc.store.costs import Costs
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import DIMENSIONS, Arrays, Step, digest


def rebuild(
    settings: Mapping[str, Any],
    results: Sequence[Run] = (),
    chains: Arrays | None = None,
    pending: Sequence[Run] = (),
    map: Callable[..., Iterable[Any]] = map,
) -> ProfileOptimizer:
    """An optimizer that knows `results`, in that order, and whose chains carry on from `chains`."""
    plan = settings["campaign"]
    costs = Costs.of(settings, results)
    # With levels, the optimizer must know what is left of the budget, to choose a run that fits.
    outside = ("imported", "verify", "tried") if costs.fidelity else ("imported",)
    free = math.ceil(costs.total(run for run in (*results, *pending) if run.origin in outside))
    measured = {"costs": costs.shares[::-1]} if costs.basis(0) != "given" and costs.timed else {}
    optimizer = ProfileOptimizer.of(
        Problem.of(settings),
        runs=plan["runs"] + free,
        initial=plan["initial"],
        seed=plan["seed"],
        method=plan["method"],
        surrogate=plan["surrogate"],
        map=map,
        **measured,
    )
    for run in results:
        optimizer.tell(
            run.inputs, run.outputs if run.status == "done" else None, trusted=run.trusted
        )
    for run in pending:
        optimizer.add_pending(run.inputs)
    if chains:
        optimizer.restore(dict(chains))
    return optimizer


def take_step(
    optimizer: ProfileOptimizer,
    settings: Mapping[str, Any],
    results: Sequence[Run],
    number: int,
    final: bool = True,
) -> tuple[Step, Arrays]:
    """The estimate of an optimizer that knows `results`, as the store keeps it."""
    estimate = optimizer.estimate() if final else optimizer.working_estimate()
    done = [run.number for run in successes(optimizer.problem, results)]
    step = Step(
        number,
        len(results),
        digest(settings, results),
        plain_columns(estimate.profile),
        {name: float(weight) for name, weight in estimate.weights.items()},
        [done[row] for row in optimizer.outliers()],
        final,
        optimizer.rejected_derivatives(),
        optimizer.unused_levels(),
    )
    return step, {name: getattr(estimate, name) for name in DIMENSIONS}


def plain_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Values for JSON, with None for NaN."""
    cells = table.astype(object).where(table.notna(), None)
    return {str(name): cells[name].tolist() for name in cells}


def quiet_profile(optimizer: ProfileOptimizer, at: Iterable[Any]) -> pd.DataFrame:
    """Without the library's warnings about outliers and derivatives, which views give."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(outliers|rejected_derivatives)", UserWarning)
        return optimizer.profile(at)
