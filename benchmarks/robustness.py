"""How the default method copes with failed runs, requirements on outputs, noise and outliers.

`python -m benchmarks.robustness [--seeds N] [--only NAME]` prints one line a case, as means over
the seeds. The cases share one function of four inputs, whose true profile comes from a fine grid.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc import ProfileOptimizer

RUNS, INITIAL, AT_A_TIME = 80, 24, 2
CONTROLS = np.linspace(0, 1, 21)
NAMES = ("c", "z1", "z2", "z3")


def loss(c: Any, z1: Any, z2: Any, z3: Any) -> Any:
    valley = 2 * (z1 - 0.55 - 0.35 * c) ** 2 + (z2 - 0.6 - 0.2 * np.sin(4 * c)) ** 2
    return 0.3 * np.cos(5 * c) + np.log1p(3 * valley) + (z3 - 0.5) ** 2 * (1 + z1)


def stress(c: Any, z1: Any, z2: Any, z3: Any) -> Any:
    """Over 1 in 30% of the box, which holds the free optimum for most of the control's range."""
    return np.exp(z1 + z2**2 + 0.2 * c - 1.14)


SPREAD = float(loss(*np.random.default_rng(0).random((4, 10_000))).std())


@dataclass(frozen=True)
class Case:
    result: Callable[[float, float, np.random.Generator], Any]  # of the loss and the stress
    limited: bool = False  # whether a stress over 1 is out of bounds
    require: tuple[str, ...] = ()


CASES = {
    "clean": Case(lambda y, s, rng: y),
    "failure region": Case(lambda y, s, rng: y if s <= 1 else None, limited=True),
    "random failures": Case(lambda y, s, rng: y if rng.random() > 0.1 else None),
    "output requirement": Case(lambda y, s, rng: {"y": y, "s": s}, True, ("s <= 1",)),
    "noise": Case(lambda y, s, rng: y + rng.normal(0, 0.01 * SPREAD)),
    "outliers": Case(
        lambda y, s, rng: y + (rng.random() < 0.04) * rng.choice([-1, 1]) * 10 ** rng.uniform(1, 6)
    ),
}


def true_profile(limited: bool) -> np.ndarray:
    """z3 is best at 0.5. The edge of the stress limit is searched as well as the grid."""
    z1, z2 = np.meshgrid(*[np.linspace(0, 1, 1001)] * 2)
    profile = []
    for c in CONTROLS:
        moved = np.minimum(z1, 1.14 - 0.2 * c - z2**2) if limited else z1
        profile.append(loss(c, moved, z2, 0.5)[moved >= 0].min())
    return np.array(profile)


def trial(case: Case, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, 1])
    optimizer = ProfileOptimizer(
        control={"c": (0, 1)},
        inputs=dict.fromkeys(NAMES[1:], (0, 1)),
        minimize="y",
        require=case.require,
        runs=RUNS,
        initial=INITIAL,
        seed=seed,
    )
    failed: list[bool] = []
    while len(failed) < RUNS:
        for point in optimizer.ask(AT_A_TIME):
            result = case.result(loss(**point), stress(**point), rng)
            optimizer.tell(point, result)
            failed.append(result is None)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        profile = optimizer.profile(CONTROLS)
    truth = true_profile(case.limited)
    feasible = stress(*(profile[name] for name in NAMES)) <= 1
    return {
        "rmse": np.sqrt(np.mean((profile.y - truth) ** 2)),
        "coverage": np.mean((profile.y_lower <= truth + 1e-6) & (truth - 1e-6 <= profile.y_upper)),
        "width": np.mean(profile.y_upper - profile.y_lower),
        "failed after the design": np.mean(failed[INITIAL:]),
        "recommendations feasible": np.mean(feasible) if case.limited else np.nan,
        "set aside": len(optimizer.outliers()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", choices=CASES, action="append")
    options = parser.parse_args()
    for name in options.only or CASES:
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        means = pd.DataFrame([trial(CASES[name], seed) for seed in seeds]).mean().dropna()
        print(
            f"{name}:", ", ".join(f"{key} {value:.3g}" for key, value in means.items()), flush=True
        )


if __name__ == "__main__":
    main()
