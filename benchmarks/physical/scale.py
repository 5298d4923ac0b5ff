"""Time a decision with many parts, conditions, coarse runs or derivatives, and its peak memory.

python -m benchmarks.physical.scale. Each case has a new process, so that the peak is its own.
A decision is made as a campaign makes it: a new optimizer gets every run and the stored state.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from benchmarks.decisions import time_steps
from benchmarks.physical.cost.studies import FINE, KELVIN
from benchmarks.physical.cost.trial import COARSE_COST, Simulator
from benchmarks.physical.simulators import circuits, structures
from benchmarks.physical.studies import STUDIES
from benchmarks.physical.study import Limit, Study
from benchmarks.report import markdown
from pbo_hpc import ProfileOptimizer

SWEEP, FINE_SWEEP = (np.linspace(circuits.BAND[0], circuits.BAND[-1], n) for n in (100, 1000))
BAR_LIMITS = (
    *(Limit(f"bar{bar}", f"abs(stress{bar})", "<=", 160) for bar in range(15)),
    *(Limit(f"strut{bar}", f"buckling{bar}", "<=", 0.5) for bar in range(10)),
)


def bars(**design):
    """The truss, with an output of its own for each bar."""
    outputs = structures.truss(**design)
    vectors = {name: outputs.pop(name) for name in ("stress", "buckling")}
    return outputs | {f"{n}{bar}": row for n in vectors for bar, row in enumerate(vectors[n])}


PARTS = {
    "200 parts": replace(STUDIES["matching"], simulate=partial(circuits.matching, band=SWEEP)),
    "2,000 parts": replace(
        STUDIES["matching"], simulate=partial(circuits.matching, band=FINE_SWEEP)
    ),
    "25 conditions": replace(
        STUDIES["truss"], simulate=bars, objective="7850 * volume", limits=BAR_LIMITS
    ),
}


ZONES = FINE["reactor"].ranges | {f"jacket{zone}": KELVIN for zone in range(6)}  # 8 columns
COSTS = {
    "coarse runs": Simulator.of("reactor", "coarse"),
    "8 derivatives": Simulator(replace(FINE["reactor"], ranges=ZONES), gradient_error=0.0),
}
RUNS = dict.fromkeys(PARTS, 150) | {"coarse runs": 1050, "8 derivatives": 100}
FINE_EVERY = 21  # so 1,050 runs are 1,000 coarse and 50 fine


def sample(study: Study, runs: int) -> list[dict]:
    designs = study.designs(qmc.LatinHypercube(len(study.names), rng=0).random(runs))
    return pd.DataFrame(designs).to_dict("records")


def history(case: str, runs: int) -> tuple[dict, list[dict], list[dict]]:
    """The optimizer's settings, the points and their results."""
    if study := PARTS.get(case):
        points = sample(study, runs)
        return study.settings(True), points, [study.result(point, True) for point in points]
    simulator, rng = COSTS[case], np.random.default_rng(0)
    points = sample(simulator.fine, runs)
    if simulator.coarse:
        for index, point in enumerate(points):
            if index % FINE_EVERY == 1:  # a pair
                point |= points[index - 1]
            point["level"] = "coarse" if index % FINE_EVERY else "fine"
    return simulator.settings(runs), points, [simulator.result(point, rng) for point in points]


def measure(case: str, runs: int | None, steps: int) -> dict[str, float]:
    runs = runs or RUNS[case]
    settings, points, results = history(case, runs)
    budget = 50 + sum(COARSE_COST if point.get("level") == "coarse" else 1 for point in points)

    def told(count: int) -> ProfileOptimizer:
        optimizer = ProfileOptimizer(**settings | {"runs": int(budget)}, initial=10)
        for point, result in zip(points[:count], results[:count], strict=True):
            optimizer.tell(point, result)
        return optimizer

    with threadpool_limits(1):
        told(4 * FINE_EVERY if "fidelity" in settings else 12).ask()  # loads the compiled code
        seconds = time_steps(told, runs, steps)
    return {
        "next point, s": seconds["point"],
        "with the profile, s": seconds["whole"],
        "from cold, s": seconds["cold"],
        "peak memory, GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--runs", type=int, help="in place of each case's own number")
    parser.add_argument("--steps", type=int, default=3, help="decisions to take the median of")
    options = parser.parse_args()
    job = partial(measure, runs=options.runs, steps=options.steps)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(job, options.cases), pd.Index(options.cases, name="case"))
    print(markdown(table.reset_index()))


if __name__ == "__main__":
    main()
