"""What `pbo verify` and `pbo try` print: what the simulator gave, beside what was predicted."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pbo_hpc import formatting
from pbo_hpc.errors import InputError
from pbo_hpc.formulas import Formula
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import ACTIVE, band_columns
from pbo_hpc.space import Point
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run
from pbo_hpc.views.labels import with_units

BAND = ("predicted", "lower", "upper")


def verdicts(
    problem: Problem, profile: pd.DataFrame, points: Sequence[Point | None], ledger: Ledger
) -> str:
    """A table with a row for each of the profile's, whose recommended settings are `points`.

    A second table has the limited quantities and the named formulas, if there are any.
    """
    rows: list[dict[str, Any]] = []
    quantities: list[dict[str, Any]] = []
    for (_, predicted), point in zip(profile.iterrows(), points, strict=True):
        at = {problem.control: predicted[problem.control]}
        band = _band(predicted, problem.objective)
        if runs := [run for run in ledger.runs.values() if run.inputs == point]:
            run = runs[-1]
            actual = problem.value(run) if run.status == "done" else math.nan
            verdict = _verdict(problem, run, band["lower"] <= actual <= band["upper"])
            row = {"actual": actual, "run": str(run.number), "verdict": verdict}
            row |= {"active limits": predicted[ACTIVE] or "none"} if ACTIVE in predicted else {}
            quantities += (at | each for each in _quantities(problem, predicted, run))
        else:
            row = {"actual": math.nan, "run": "-", "verdict": "nothing feasible"}
        rows.append(at | band | row)
    return "\n\n".join(
        pd.DataFrame(table).to_string(index=False, na_rep="-", float_format="{:.6g}".format)
        for table in (rows, quantities)
        if table
    )


def tried(problem: Problem, run: Run) -> str:
    """A run's inputs, then its results and the limits that it breaks."""
    name = f"Run {run.number}" + (f" ({formatting.one_line(run.label)})" if run.label else "")
    lines = [f"{name}: {with_units(problem, run.inputs)}"]
    if run.status == "done":
        lines.append(with_units(problem, problem.quantities(run)))
        lines += [f"breaks {line.text}" for line in problem.broken(run)]
    else:
        lines.append(f"{run.status} {formatting.why(run.reason, run.detail)}".strip())
    return "\n  ".join(map(formatting.printable, lines))


def _band(predicted: pd.Series, name: str) -> dict[str, float]:
    return dict(zip(BAND, (predicted[column] for column in band_columns(name)), strict=True))


def _quantities(problem: Problem, predicted: pd.Series, run: Run) -> Iterator[dict[str, Any]]:
    for name in map(str, predicted.index):
        banded = all(column in predicted for column in band_columns(name))
        if banded and name not in (problem.objective, *problem.space.names):
            yield {
                "quantity": name,
                **_band(predicted, name),
                "actual": _actual(problem, name, run),
            }


def _actual(problem: Problem, name: str, run: Run) -> float:
    """`name` is an output, a named formula, or one side of a requirement."""
    try:
        formula = Formula.parse("require", name, problem.space.names, problem.formulas)
        return float(formula.value(problem.arrays(run))[0]) if run.status == "done" else math.nan
    except InputError:
        return math.nan


def _verdict(problem: Problem, run: Run, in_band: bool) -> str:
    if run.status != "done":
        return f"{run.status} {run.reason}".strip()
    if broken := problem.broken(run):
        return f"breaks {broken[0].text}"
    return "in the band" if in_band else "outside the band"
