"""The benchmark's problems, their budgets and their true profiles.

`python -m benchmarks.problems` works the true profiles out again, by global search in each slice.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution, minimize

from benchmarks import functions, yagi

DATA = Path(__file__).parent / "data"
TRUE_PROFILES = DATA / "true_profiles.json"
CONTROLS = np.linspace(0.0, 1.0, 21)


@dataclass(frozen=True)
class Problem:
    """A function to minimize on the unit cube, and the runs allowed for it.

    `group` is "core", on which the published methods are compared too, "solver" or "extra".
    """

    function: Callable[[np.ndarray], np.ndarray]
    dim: int
    initial: int
    runs: int
    group: str
    reference: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None  # if it has its own

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def names(self) -> list[str]:
        return ["c", *(f"z{index}" for index in range(1, self.dim))]

    def settings(self, parts: bool) -> dict[str, Any]:
        control, *inputs = self.names
        unit = {"range": (0, 1), "log": False}
        ranges = {"control": {control: unit}, "inputs": dict.fromkeys(inputs, unit), "require": []}
        return ranges | {"minimize": "y", "runs": self.runs, "initial": self.initial}

    def result(self, point: Mapping[str, float], parts: bool) -> dict[str, float]:
        return {"y": float(self.function(np.array([[point[name] for name in self.names]]))[0])}

    def achieved(self, designs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return self.function(designs[self.names].to_numpy()), np.zeros(len(designs))

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """Control values, and the true profile at each."""
        if self.reference:
            return self.reference()
        return CONTROLS, np.array(json.loads(TRUE_PROFILES.read_text())[self.name])


PROBLEMS = {
    problem.name: problem
    for problem in (
        Problem(functions.branin, 2, 10, 30, "core"),
        Problem(functions.hartmann3, 3, 15, 50, "core"),
        Problem(functions.squiggle4, 4, 30, 80, "core"),
        Problem(functions.stall6, 6, 40, 110, "core"),
        Problem(functions.hartmann6, 6, 50, 150, "core"),
        Problem(functions.piston7, 7, 25, 60, "core"),
        Problem(yagi.yagi7, 7, 33, 100, "solver", yagi.truth),
        Problem(functions.jump3, 3, 15, 45, "extra"),
        Problem(functions.kink4, 4, 20, 50, "extra"),
        Problem(functions.absorber3, 3, 15, 45, "extra"),
        Problem(functions.coating4, 4, 25, 75, "extra"),
        Problem(functions.ackley4, 4, 25, 75, "extra"),
        Problem(functions.michalewicz5, 5, 35, 100, "extra"),
    )
}


def slice_minimum(problem: Problem, control: float, restarts: int = 6) -> float:
    """The least value at one control value: differential evolution, polished, several times."""

    def in_slice(inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(problem.dim - 1, -1).T
        return problem.function(np.insert(rows, 0, control, axis=1))

    bounds = [(0.0, 1.0)] * (problem.dim - 1)
    options = {"strategy": "rand1bin", "updating": "deferred", "maxiter": 150, "tol": 1e-9}
    starts = [
        differential_evolution(
            in_slice, bounds, rng=seed, vectorized=True, polish=False, **options
        ).x
        for seed in range(restarts)
    ]
    return min(
        float(minimize(lambda z: in_slice(z)[0], start, bounds=bounds, tol=1e-12).fun)
        for start in starts
    )


def main() -> None:
    lines = [
        f' "{name}": {[float(f"{slice_minimum(problem, c):.9g}") for c in CONTROLS]}'
        for name, problem in PROBLEMS.items()
        if not problem.reference
    ]
    TRUE_PROFILES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
