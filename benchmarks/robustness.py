"""How the default method copes with failed runs, requirements on outputs, noise and outliers.

`python -m benchmarks.robustness [--seeds N] [--only NAME]` prints one line a case, as means over
the seeds. The cases share one function of four inputs, whose true profile comes from a fine grid.
"failure pocket" alone runs the PID loop of the physical benchmark. It fails where the loop
diverges, and in a ball that holds the free optimum for the middle of the control's range.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.physical.studies import STUDIES
from pbo_hpc import ProfileOptimizer

RUNS, INITIAL, AT_A_TIME = 80, 24, 2
CONTROLS = np.linspace(0, 1, 21)
NAMES = ("c", "z1", "z2", "z3")
POCKET, RADIUS = np.array([0.5, 0.64, 0.43, 0.6]), 0.25
DIVERGED = 100.0  # the loop's error, in percent of the load; a quarter of the box is past it


def loss(c: Any, z1: Any, z2: Any, z3: Any) -> Any:
    valley = 2 * (z1 - 0.55 - 0.35 * c) ** 2 + (z2 - 0.6 - 0.2 * np.sin(4 * c)) ** 2
    return 0.3 * np.cos(5 * c) + np.log1p(3 * valley) + (z3 - 0.5) ** 2 * (1 + z1)


def stress(c: Any, z1: Any, z2: Any, z3: Any) -> Any:
    """Over 1 in 30% of the box, which holds the free optimum for most of the control's range."""
    return np.exp(z1 + z2**2 + 0.2 * c - 1.14)


def true_profile(limited: bool) -> np.ndarray:
    """z3 is best at 0.5. The edge of the stress limit is searched as well as the grid."""
    z1, z2 = np.meshgrid(*[np.linspace(0, 1, 1001)] * 2)
    profile = []
    for c in CONTROLS:
        moved = np.minimum(z1, 1.14 - 0.2 * c - z2**2) if limited else z1
        profile.append(loss(c, moved, z2, 0.5)[moved >= 0].min())
    return np.array(profile)


def loop(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The PID loop's error at rows of the unit cube, and a stress that is over 1 where it fails."""
    error = STUDIES["pid"].achieved(STUDIES["pid"].designs(unit))[0]
    return error, np.maximum(error / DIVERGED, 1 + RADIUS - np.linalg.norm(unit - POCKET, axis=1))


@cache
def true_loop_profile(limited: bool) -> np.ndarray:
    """Where the pocket holds the free optimum, the best is on its surface."""
    optima, rng = STUDIES["pid"].optima(), np.random.default_rng(0)
    free = np.transpose([each.share(optima[name]) for name, each in STUDIES["pid"].ranges.items()])
    profile = np.array(optima.y)
    for index in np.flatnonzero(limited & (loop(free)[1] > 1)):
        c, way = CONTROLS[index], np.zeros(3)
        for step in 0.2 ** np.arange(4):
            ways = way + step * rng.standard_normal((300, 3))
            ways /= np.linalg.norm(ways, axis=1, keepdims=True)
            surface = POCKET[1:] + ways * np.sqrt(RADIUS**2 - (c - POCKET[0]) ** 2)
            errors = loop(np.insert(surface, 0, c, axis=1))[0]
            way, profile[index] = ways[errors.argmin()], errors.min()
    return profile


SPREAD = float(loss(*np.random.default_rng(0).random((4, 10_000))).std())


@dataclass(frozen=True)
class Case:
    result: Callable[[float, float, np.random.Generator], Any]  # of the loss and the stress
    limited: bool = False  # whether a stress over 1 is out of bounds
    require: tuple[str, ...] = ()
    simulate: Callable[[np.ndarray], Any] = lambda unit: (loss(*unit.T), stress(*unit.T))
    truth: Callable[[bool], np.ndarray] = true_profile


CASES = {
    "clean": Case(lambda y, s, rng: y),
    "failure region": Case(lambda y, s, rng: y if s <= 1 else None, limited=True),
    "failure pocket": Case(
        lambda y, s, rng: y if s <= 1 else None, True, simulate=loop, truth=true_loop_profile
    ),
    "random failures": Case(lambda y, s, rng: y if rng.random() > 0.1 else None),
    "output requirement": Case(lambda y, s, rng: {"y": y, "s": s}, True, ("s <= 1",)),
    "noise": Case(lambda y, s, rng: y + rng.normal(0, 0.01 * SPREAD)),
    "outliers": Case(
        lambda y, s, rng: y + (rng.random() < 0.04) * rng.choice([-1, 1]) * 10 ** rng.uniform(1, 6)
    ),
}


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
            (y,), (s,) = case.simulate(np.array([[point[name] for name in NAMES]]))
            result = case.result(y, s, rng)
            optimizer.tell(point, result)
            failed.append(result is None)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        profile = optimizer.profile(CONTROLS)
    truth = case.truth(case.limited)
    feasible = case.simulate(profile[list(NAMES)].dropna().to_numpy())[1] <= 1
    return {
        "rmse": np.sqrt(np.mean((profile.y - truth) ** 2)),
        "coverage": np.mean((profile.y_lower <= truth + 1e-6) & (truth - 1e-6 <= profile.y_upper)),
        "width": np.mean(profile.y_upper - profile.y_lower),
        "failed after the design": np.mean(failed[INITIAL:]),
        "recommendations feasible": np.mean(feasible) if case.limited else np.nan,
        "empty slices": profile.y.isna().mean(),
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
