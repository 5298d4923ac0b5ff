"""Runs of SU2 beside the diffuser's campaigns. Each job stores a table in data/diffuser.

costs: the loss and the processor time of each kind of run, on the same designs.
derivatives: the adjoint's derivatives beside central differences.
nsga2: NSGA-II on length and loss, at the campaigns' budget.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from scipy.stats import qmc

from benchmarks.solvers import CAMPAIGNS, Example

PLAIN = Example.in_folder(CAMPAIGNS / "diffuser")
ADJOINT = Example.in_folder(CAMPAIGNS / "diffuser-adjoint")
DATA = Path(__file__).parent / "data" / "diffuser"
COARSE = {"rows": 12}
POPULATION, GENERATIONS, SEEDS = 8, 5, (1, 2, 3)
STEP = 0.002  # of a central difference, in the input's own unit


def designs(count: int) -> list[dict]:
    return PLAIN.space.decode(qmc.LatinHypercube(PLAIN.space.dim, rng=0).random(count))


def costs() -> Iterator[dict]:
    kinds = {"fine": (PLAIN, {}), "coarse": (PLAIN, COARSE), "adjoint": (ADJOINT, {})}
    for point in designs(4):
        row = dict(point)
        for kind, (example, level) in kinds.items():
            started = _solver_seconds()
            row[f"{kind}_loss"] = example.run(point | level)
            row[f"{kind}_seconds"] = _solver_seconds() - started
        yield row


def _solver_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def derivatives() -> Iterator[dict]:
    for number, point in enumerate(designs(2)):
        outputs = ADJOINT.outputs(point)
        for name in PLAIN.space.names:
            adjoint, difference = outputs[f"d(loss)/d({name})"], PLAIN.slope(point, name, STEP)
            yield {"design": number, "input": name, "adjoint": adjoint, "difference": difference}


class LengthAndLoss(ElementwiseProblem):
    """Both objectives on the unit cube. A failed run is infeasible."""

    def __init__(self) -> None:
        super().__init__(n_var=PLAIN.space.dim, n_obj=2, n_ieq_constr=1, xl=0.0, xu=1.0)
        self.rows: list[dict] = []

    def _evaluate(self, unit: np.ndarray, out: dict) -> None:
        (point,) = PLAIN.space.decode(unit[None])
        loss = PLAIN.run(point)
        self.rows.append(point | {"loss": loss})
        out["F"] = [point["length"], 1.0 if loss is None else loss]
        out["G"] = [float(loss is None)]


def nsga2() -> Iterator[dict]:
    for seed in SEEDS:
        problem = LengthAndLoss()
        minimize(problem, NSGA2(pop_size=POPULATION), ("n_gen", GENERATIONS), seed=seed)
        yield from ({"seed": seed} | row for row in problem.rows)


def main() -> None:
    jobs = {job.__name__: job for job in (costs, derivatives, nsga2)}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.diffuser_checks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("job", choices=jobs)
    name, rows = parser.parse_args().job, []
    for row in jobs[name]():
        rows.append(row)
        pd.DataFrame(rows).to_csv(DATA / f"{name}.csv", index=False, float_format="%.6g")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
