"""The runs as columns, for the export, the notebook and the report."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pbo_hpc import formatting
from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from pbo_hpc.views.results import Columns
from pbo_hpc.views.snapshot import Snapshot

NOTES = ("reason", "detail", "origin", "attempts", "seconds", "host")


def run_columns(snapshot: Snapshot) -> Columns:
    """One row a run: number, status, inputs, objective, formulas, outputs, then `NOTES`.

    A name that is already taken gets an underscore at its end.
    """
    runs, problem = list(snapshot.ledger.runs.values()), snapshot.problem
    given = (name for run in runs for name in run.inputs)  # an excluded run may have others
    inputs = dict.fromkeys([*problem.space.names, *given])
    notes = [_notes(run) for run in runs]
    found = (name for run in runs for name in run.outputs)
    described = snapshot.settings["outputs"] or ()
    outputs = dict.fromkeys([problem.objective, *problem.formulas, *described, *found])
    columns: Columns = {"run": [run.number for run in runs], "status": [run.status for run in runs]}
    parts: list[tuple[Iterable[str], list[Any]]] = [
        (inputs, [run.inputs for run in runs]),
        (outputs, [_quantities(problem, run) for run in runs]),
        ((*NOTES, "label") if any(run.label for run in runs) else NOTES, notes),
    ]
    for names, rows in parts:
        for name in names:
            heading = name
            while heading in columns:
                heading += "_"
            columns[heading] = [row.get(name) for row in rows]
    return columns


def _quantities(problem: Problem, run: Run) -> dict[str, Any]:
    """An excluded run need not fit today's inputs and formulas; it then shows its outputs alone."""
    found = run.outputs
    with suppress(InputError):
        found = problem.quantities(run) if run.outputs or run.status == "done" else {}
    return {name: None if value != value else value for name, value in found.items()}


def _notes(run: Run) -> dict[str, Any]:
    notes = {
        "reason": run.reason,
        "detail": formatting.one_line(run.detail),
        "origin": run.origin,
        "attempts": len(run.attempts),
        "label": run.label,
    }
    if run.source and (outcome := run.attempts[run.source - 1].outcome):
        notes |= {"seconds": round(outcome.seconds, 3), "host": outcome.host}
    return notes
