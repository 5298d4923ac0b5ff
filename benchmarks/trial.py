"""One trial: one method spends one problem's budget from one seed, and its profile is scored."""

import heapq
import time

import numpy as np
import pandas as pd

import benchmarks.exact_draws  # noqa: F401  (adds the "-exact" methods)
from benchmarks.problems import PROBLEMS, Problem
from pbo_hpc import ProfileOptimizer

METHODS = {
    "default": ("auto", "auto"),
    "default-gp": ("auto", "gp"),
    "default-dgp": ("auto", "dgp"),
    "paper-gp": ("paper-exact", "gp"),
    "paper-dgp": ("paper-exact", "dgp"),
    "lhs": ("lhs-exact", "gp"),
    "ei": ("ei-exact", "gp"),
    "pei": ("pei-exact", "gp"),
    "paper-gp-vecchia": ("paper", "gp"),
    "paper-dgp-vecchia": ("paper", "dgp"),
}
MISS_RATE = 0.05  # of a 95% band
RUN_TIME_SPREAD = 0.6  # standard deviation of the log of a run's time: 95% within a factor of 10


def run_trial(problem: str, method: str, seed: int, in_flight: int = 1) -> dict[str, float]:
    """The scores of one trial, and the processor seconds that it took."""
    started = time.process_time()
    chosen = PROBLEMS[problem]
    optimizer = make_optimizer(chosen, method, seed)
    spend_budget(optimizer, chosen, in_flight, np.random.default_rng(seed))
    scores = score(chosen, optimizer.profile(at=chosen.truth()[0]))
    return scores | {"seconds": time.process_time() - started}


def make_optimizer(problem: Problem, method: str, seed: int) -> ProfileOptimizer:
    control, *inputs = problem.names
    return ProfileOptimizer(
        control={control: (0, 1)},
        inputs=dict.fromkeys(inputs, (0, 1)),
        minimize="y",
        runs=problem.runs,
        initial=problem.initial,
        seed=seed,
        method=METHODS[method][0],
        surrogate=METHODS[method][1],
    )


def spend_budget(
    optimizer: ProfileOptimizer, problem: Problem, in_flight: int, rng: np.random.Generator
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
        unit = np.array([[point[name] for name in problem.names]])
        optimizer.tell(point, float(problem.function(unit)[0]))


def score(problem: Problem, profile: pd.DataFrame) -> dict[str, float]:
    """Compare a profile with the truth.

    The interval score (Gneiting and Raftery 2007) is the band's width plus 2/α times the distance
    by which it misses. Regret is how far the recommended settings are above the true profile.
    """
    truth = problem.truth()[1]
    estimate, lower, upper = profile[["y", "y_lower", "y_upper"]].to_numpy().T
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    achieved = problem.function(profile[problem.names].to_numpy())
    return {
        "rmse": float(np.sqrt(np.mean((estimate - truth) ** 2))),
        "deviation": float(np.max(np.abs(estimate - truth))),
        "width": float(np.mean(upper - lower)),
        "coverage": float(np.mean(miss == 0)),
        "interval_score": float(np.mean(upper - lower + 2 / MISS_RATE * miss)),
        "regret": float(np.mean(achieved - truth)),
    }
