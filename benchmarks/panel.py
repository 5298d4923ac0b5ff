"""Run the panel campaign through the library, and check its profile on CalculiX.

For each seed: the estimate and the recommended panel against the reference, each recommendation
by a real run, and the last span with a recommendation against the true edge of feasibility.
`--find-edge` works that edge out again, by SLSQP on the solver.
"""

import argparse
import json
import time
import tomllib
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.problems import DATA
from benchmarks.report import markdown
from benchmarks.solvers import CAMPAIGNS, Example
from pbo_hpc import ProfileOptimizer

EDGE = DATA / "panel_edge.json"
GRID = 50.0  # mm between the spans that are checked by real runs
FINE = 11  # spans from the last of those with a recommendation to the next
STEP = 2e-3  # of the differences, in the unit cube: CalculiX prints seven digits


def run_campaign(example: Example, seed: int, runs: int | None) -> tuple[ProfileOptimizer, float]:
    """The optimizer at the end, and the share of the runs after its start that were feasible."""
    file = tomllib.loads((example.folder / "campaign.toml").read_text())
    optimizer = ProfileOptimizer(
        **{key: file[key] for key in ("control", "inputs", "formulas") if key in file},
        **{key: file["objective"][key] for key in ("minimize", "require")},
        runs=runs or file["campaign"]["runs"],
        seed=seed,
    )
    feasible = []
    for _ in range(optimizer.runs):
        (point,) = optimizer.ask()
        optimizer.tell(point, outputs := example.outputs(point))
        feasible.append(example.feasible(point, outputs))
    return optimizer, float(np.mean(feasible[optimizer.initial :]))


def check(example: Example, optimizer: ProfileOptimizer) -> dict[str, float]:
    """Errors are in percent, and NaN if a reference span has no recommendation."""
    objective, span = example.problem.objective, example.space.control
    reference = pd.read_csv(example.folder / "reference.csv", comment="#").set_index(span.name)
    profile = optimizer.profile(at=np.arange(span.low, span.high + 1, GRID))
    last = profile.dropna(subset=objective)[span.name].max()
    if last < span.high:
        beyond = optimizer.profile(at=np.linspace(last, last + GRID, FINE)[1:-1])
        profile = pd.concat([profile, beyond.dropna(subset=objective).tail(1)])
    profile = profile.dropna(subset=objective).set_index(span.name, drop=False)
    points = profile[list(example.space.names)].to_dict("records")
    results = [(point, example.outputs(point)) for point in points]
    real = pd.Series([example.value(*result) for result in results], profile.index, float)
    edge, best = json.loads(EDGE.read_text())[span.name], reference[objective]
    errors = 100 * (profile[objective].reindex(best.index) / best - 1)
    return {
        **{
            f"recommended at {at:g}": 100 * (real.get(at, np.nan) / best[at] - 1)
            for at in best.index
        },
        "worst estimate": errors.abs().max(skipna=False),
        "edge": 100 * (profile[span.name].max() / edge - 1),
        "recommendations": len(results),
        "infeasible": sum(not example.feasible(*result) for result in results),
        "empty before the last": int((last - span.low) // GRID + 1) - (profile.index <= last).sum(),
    }


def find_edge(example: Example) -> dict[str, float]:
    """The longest feasible panel, searched from the reference's longest."""
    space, lines = example.space, example.problem.requirements

    @cache
    def margins(*unit: float) -> np.ndarray:
        (point,) = space.decode(np.array([unit]))
        run = SimpleNamespace(inputs=point, outputs=example.outputs(point))
        return np.array([line.margin(example.problem.arrays(run)) for line in lines], float)

    reference = pd.read_csv(example.folder / "reference.csv", comment="#")
    (start,) = space.encode(reference[list(space.names)].tail(1).to_dict("records"))
    found = minimize(
        lambda unit: -unit[0],
        start,
        method="SLSQP",
        bounds=[(0, 1)] * space.dim,
        constraints={"type": "ineq", "fun": lambda unit: margins(*unit)},
        options={"eps": STEP, "ftol": 1e-4, "maxiter": 15},
    )
    print(f"{found.message}; {margins.cache_info().misses} runs; margins {margins(*found.x)}")
    return {name: round(value, 3) for name, value in space.decode(found.x[None])[0].items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.panel", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5), help="each one")
    parser.add_argument("--runs", type=int, help="in place of the campaign's budget")
    parser.add_argument("--folder", type=Path, default=CAMPAIGNS / "panel")
    parser.add_argument("--find-edge", action="store_true")
    options = parser.parse_args()
    example = Example.in_folder(options.folder)
    if options.find_edge:
        EDGE.write_text(json.dumps(find_edge(example)) + "\n")
        return
    rows = []
    for seed in options.seeds:
        started = time.process_time()
        optimizer, feasible = run_campaign(example, seed, options.runs)
        rows.append({"seed": seed} | check(example, optimizer) | {"feasible runs": feasible})
        rows[-1]["seconds"] = time.process_time() - started
        lines = markdown(pd.DataFrame(rows)).splitlines()
        print(*(lines if len(rows) == 1 else lines[-1:]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
