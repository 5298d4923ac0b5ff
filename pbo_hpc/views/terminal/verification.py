"""`pbo verify`: what the profile predicted, beside what the simulator then gave."""

from collections.abc import Sequence

import pandas as pd

from pbo_hpc.problem import Problem
from pbo_hpc.space import Point
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run


def verdicts(
    problem: Problem, profile: pd.DataFrame, points: Sequence[Point | None], ledger: Ledger
) -> str:
    """A table with a row for each of the profile's, whose recommended settings are `points`."""
    control = problem.control
    rows = []
    for (at, predicted, lower, upper), point in zip(
        profile.iloc[:, :4].values, points, strict=True
    ):
        row = {control: at, "predicted": predicted, "lower": lower, "upper": upper}
        if runs := [run for run in ledger.runs.values() if run.inputs == point]:
            actual = problem.value(runs[-1])
            verdict = _verdict(problem, runs[-1], lower <= actual <= upper)
            rows.append(row | {"actual": actual, "run": str(runs[-1].number), "verdict": verdict})
        else:
            rows.append(row | {"actual": None, "run": "-", "verdict": "nothing feasible"})
    return pd.DataFrame(rows).to_string(index=False, na_rep="-", float_format="{:.6g}".format)


def _verdict(problem: Problem, run: Run, in_band: bool) -> str:
    if run.status != "done":
        return f"{run.status} {run.reason}".strip()
    if broken := problem.broken(run):
        return f"breaks {broken[0].text}"
    return "in the band" if in_band else "outside the band"
