"""The diffuser campaign against NSGA-II on length and loss, at the same 150 runs of SU2.

`python -m benchmarks.diffuser` runs NSGA-II, carrying on from the runs in its table.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize

from benchmarks.solvers import CAMPAIGNS, Example

EXAMPLE = Example.in_folder(CAMPAIGNS / "diffuser")
NSGA2_RUNS = Path(__file__).parent / "data" / "diffuser_nsga2.csv"
POPULATION, GENERATIONS = 15, 10
LENGTHS = [2.6, 3.4, 4.2, 5.0, 5.8, 6.6, 7.4, 8.2, 9.0]


class LengthAndLoss(ElementwiseProblem):
    """Both objectives on the unit cube. A failed run is infeasible. Stored runs are replayed."""

    def __init__(self) -> None:
        super().__init__(n_var=EXAMPLE.space.dim, n_obj=2, n_ieq_constr=1, xl=0.0, xu=1.0)
        self.rows = pd.read_csv(NSGA2_RUNS).to_dict("records") if NSGA2_RUNS.exists() else []
        self.count = 0

    def _evaluate(self, unit: np.ndarray, out: dict) -> None:
        (point,) = EXAMPLE.space.decode(unit[None])
        if self.count == len(self.rows):
            self.rows.append(point | {"loss": EXAMPLE.run(point) or np.nan})
            pd.DataFrame(self.rows).to_csv(NSGA2_RUNS, index=False)
        row = self.rows[self.count]
        if not np.allclose([row[name] for name in point], list(point.values())):
            raise SystemExit(f"{NSGA2_RUNS} is from another search; delete it to start again")
        self.count += 1
        out["F"] = [row["length"], np.nan_to_num(row["loss"], nan=1.0)]
        out["G"] = [float(np.isnan(row["loss"]))]


def run_nsga2() -> None:
    minimize(LengthAndLoss(), NSGA2(pop_size=POPULATION), ("n_gen", GENERATIONS), seed=1)


if __name__ == "__main__":
    run_nsga2()
