"""One trial: one method spends one problem's budget from one seed, and its profile is scored."""

import heapq
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from benchmarks.problems import PROBLEMS
from pbo_hpc import ProfileOptimizer

MISS_RATE = 0.05  # of a 95% band
RUN_TIME_SPREAD = 0.6  # standard deviation of the log of a run's time: 95% within a factor of 10
ROUNDING = 1e-9  # relative: a smaller miss of the band, or excess over a limit, does not count


class Benchmark(Protocol):
    """A problem whose objective, "y", is minimized. `names` has the control first."""

    runs: int
    names: list[str]

    def settings(self, parts: bool) -> dict[str, Any]:
        """The optimizer's arguments."""

    def result(self, point: Mapping[str, float], parts: bool) -> Any:
        """What the optimizer is told of a run."""

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """Control values, and the true profile at each."""

    def achieved(self, designs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each design's true objective, and the share by which it breaks a limit, or 0."""


@dataclass(frozen=True)
class Method:
    """`make` takes ProfileOptimizer's arguments. With `parts`, it is told a run's every output."""

    make: Callable[..., Any]
    parts: bool = False

    def start(self, problem: Benchmark, seed: int) -> Any:
        return self.make(**problem.settings(self.parts), seed=seed)


def ours(method: str = "auto", **settings: Any) -> Any:
    if method.endswith("-exact"):
        import benchmarks.exact_draws  # noqa: F401  (adds these methods)
    return ProfileOptimizer(method=method, **settings)


def botorch(**settings: Any) -> Any:
    from benchmarks.physical.composite import CompositeOptimizer  # needs torch

    return CompositeOptimizer(**settings)


METHODS = {
    name: Method(partial(ours, method, surrogate=surrogate))
    for name, method, surrogate in [
        ("default", "auto", "auto"),
        ("default-gp", "auto", "gp"),
        ("default-dgp", "auto", "dgp"),
        ("paper-gp", "paper-exact", "gp"),
        ("paper-dgp", "paper-exact", "dgp"),
        ("lhs", "lhs-exact", "gp"),
        ("ei", "ei-exact", "gp"),
        ("pei", "pei-exact", "gp"),
        ("paper-gp-vecchia", "paper", "gp"),
        ("paper-dgp-vecchia", "paper", "dgp"),
    ]
} | {"botorch": Method(botorch)}


def run_trial(problem: str, method: str, seed: int, in_flight: int = 1) -> dict[str, float]:
    """The scores of a named method on a named test function."""
    return scored_profile(PROBLEMS[problem], METHODS[method], seed, in_flight)[0]


def scored_profile(
    problem: Benchmark, method: Method, seed: int, in_flight: int = 1
) -> tuple[dict[str, float], pd.DataFrame]:
    """A trial's scores and its profile.

    "seconds" is the processor time of the whole trial. "decision" is that of spending the budget,
    over the runs after the start.
    """
    optimizer = method.start(problem, seed)
    clock = getattr(optimizer, "process_time", time.process_time)
    started = clock()
    spend_budget(optimizer, problem, in_flight, np.random.default_rng(seed), method.parts)
    decision = (clock() - started) / max(1, problem.runs - optimizer.initial)
    profile = optimizer.profile(at=problem.truth()[0].tolist())
    scores = score(problem, profile) | {"decision": decision, "seconds": clock() - started}
    return scores | {"r_hat": getattr(optimizer, "r_hat", lambda: np.nan)()}, profile


def spend_budget(
    optimizer: Any,
    problem: Benchmark,
    in_flight: int,
    rng: np.random.Generator,
    parts: bool = False,
) -> None:
    """Keep `in_flight` runs going on a simulated clock, and tell each one when it ends."""
    running: list[tuple[float, int, dict]] = []
    clock, launched = 0.0, 0
    while launched < problem.runs or running:
        if free := min(in_flight - len(running), problem.runs - launched):
            for point in optimizer.ask(free):
                launched += 1
                heapq.heappush(
                    running, (clock + rng.lognormal(0, RUN_TIME_SPREAD), launched, point)
                )
        clock, _, point = heapq.heappop(running)
        optimizer.tell(point, problem.result(point, parts))


def score(problem: Benchmark, profile: pd.DataFrame) -> dict[str, float]:
    """Compare a profile with the truth.

    The interval score (Gneiting and Raftery 2007) is the band's width plus 2/α times the distance
    by which it misses. Regret is how far the recommended settings' true output is from the true
    profile, plus the profile's span times their excess over a limit. "short_side" is the share of
    them that are worse than the band's upper end.

    Every true slice has a feasible design. So an empty one counts as infeasible, and as a miss by
    the profile's span or by the worst of the other slices, whichever is more.
    """
    truth = problem.truth()[1]
    span, rounding = np.ptp(truth), ROUNDING * np.abs(truth)
    estimate, lower, upper = profile[["y", "y_lower", "y_upper"]].to_numpy(float).T
    filled = profile[["y", "y_lower", "y_upper", *problem.names]].notna().all(axis=1).to_numpy()
    achieved, excess = np.full((2, len(truth)), np.nan)
    if filled.any():
        achieved[filled], excess[filled] = problem.achieved(profile[filled])

    def charged(errors: np.ndarray) -> np.ndarray:
        return np.where(filled, errors, errors[filled].max(initial=span))

    error = charged(np.abs(estimate - truth))
    miss = charged(np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0))
    width = np.where(filled, upper - lower, 0)
    return {
        "rmse": float(np.sqrt(np.mean(error**2))),
        "deviation": float(error.max()),
        "width": float(width[filled].mean()) if filled.any() else np.nan,
        "coverage": float(np.mean(miss <= rounding)),
        "interval_score": float(np.mean(width + 2 / MISS_RATE * miss)),
        "regret": float(charged(np.abs(achieved - truth) + span * excess).mean()),
        "feasible": float(np.mean(excess <= ROUNDING)),
        "short_side": float(np.mean(achieved > upper + rounding)),
        "empty": float(np.mean(~filled)),
    }
