"""The optimizer as a function of the ledger. Controller and readers build it the same way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pbo_hpc.profile import ProfileOptimizer
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Arrays


def rebuild(
    settings: Mapping[str, Any],
    results: Sequence[Run] = (),
    chains: Arrays | None = None,
    pending: Sequence[Run] = (),
    map: Callable[..., Iterable[Any]] = map,
) -> ProfileOptimizer:
    """An optimizer that knows `results`, in that order, and whose chains carry on from `chains`."""
    plan, objective = settings["campaign"], settings["objective"]
    free = sum(run.origin != "campaign" for run in (*results, *pending))
    optimizer = ProfileOptimizer(
        control=settings["control"],
        inputs=settings["inputs"],
        minimize=objective["minimize"],
        maximize=objective["maximize"],
        require=objective["require"],
        runs=plan["runs"] + free,
        initial=plan["initial"],
        seed=plan["seed"],
        method=plan["method"],
        surrogate=plan["surrogate"],
        map=map,
    )
    for run in results:
        optimizer.tell(run.inputs, run.outputs if run.status == "done" else None)
    for run in pending:
        optimizer.add_pending(run.inputs)
    if chains:
        optimizer.restore(dict(chains))
    return optimizer
