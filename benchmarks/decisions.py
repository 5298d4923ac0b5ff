"""Timings of whole decisions, made the way a campaign makes them, and of their parallel part."""

import resource
import time
from collections.abc import Callable
from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from distributed import Client
from scipy.stats import qmc

from benchmarks.functions import stall6
from benchmarks.workers import local_client
from pbo_hpc import ProfileOptimizer


def told(x: np.ndarray, y: np.ndarray, **settings: object) -> ProfileOptimizer:
    """A fresh optimizer that knows these runs."""
    names = [f"x{column}" for column in range(x.shape[1])]
    optimizer = ProfileOptimizer(
        control={names[0]: (0, 1)},
        inputs=dict.fromkeys(names[1:], (0, 1)),
        minimize="y",
        runs=len(y) + 50,
        initial=50,
        **settings,
    )
    for row, value in zip(x.tolist(), y.tolist(), strict=True):
        optimizer.tell(dict(zip(names, row, strict=True)), value)
    return optimizer


def time_decisions(x: np.ndarray, y: np.ndarray, steps: int, **settings: object) -> dict:
    return time_steps(lambda runs: told(x[:runs], y[:runs], **settings), len(y), steps)


def time_steps(knowing: Callable[[int], ProfileOptimizer], total: int, steps: int) -> dict:
    """Decide from cold, then after each of the last `steps` runs, from the stored state.

    "point" is the median seconds to the next point, and "whole" to the profile as well.
    """
    state, seconds = {}, []
    for runs in range(total - steps, total + 1):
        started = time.process_time()
        optimizer = knowing(runs)
        optimizer.restore(state)
        optimizer.ask(1)
        asked = time.process_time()
        optimizer.working_estimate()
        state = optimizer.state()
        seconds.append([asked - started, time.process_time() - started])
    point, whole = np.median(seconds[1:], axis=0)
    return {"cold": seconds[0][1], "point": point, "whole": whole}


def many_runs(runs: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Every input matters."""
    x = qmc.LatinHypercube(dim, rng=0).random(runs)
    return x, stall6(x[:, :6]) + 0.1 * ((x[:, 6:] - 0.3 - 0.4 * x[:, :1]) ** 2).sum(axis=1)


def time_large(runs: int, dim: int) -> dict:
    """Default decisions on many runs, and this process's peak memory."""
    x, y = many_runs(runs, dim)
    told(x[:10], y[:10], surrogate="gp").outliers()  # loads the compiled code
    seconds = time_decisions(x, y, 2)
    return seconds | {"gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def time_workers(x: np.ndarray, y: np.ndarray, repeats: int) -> pd.DataFrame:
    """By the wall clock: a whole `profile()` after one more run, and a decision from cold."""
    earlier = told(x[:-1], y[:-1])
    earlier.outliers()  # fits the chains
    profiles = []

    def profile(on_workers: Callable) -> None:
        optimizer = told(x, y, map=on_workers)
        optimizer.restore(earlier.state())
        profiles.append(optimizer.profile())

    def decide(on_workers: Callable) -> None:
        told(*many_runs(300, 20), map=on_workers).ask()

    def in_turn(job: Callable, maps: list[Callable], times: int) -> list[list[float]]:
        """The machine's speed drifts, so one worker and two take turns."""
        return [[timeit(partial(job, each), number=1) for each in maps] for _ in range(times)]

    with local_client(1) as one, local_client(2) as two:
        maps = [partial(_map, client) for client in (one, two)]
        in_turn(profile, maps, 1)  # loads the code
        seconds = np.median(in_turn(profile, maps, repeats), axis=0), *in_turn(decide, maps, 1)
    pd.testing.assert_frame_equal(profiles[0], profiles[-1], check_exact=True)
    table = pd.DataFrame({"job": ["profile(), 150 runs", "from cold, 20 inputs and 300 runs"]})
    alone, shared = np.transpose(seconds)
    columns = {"one worker, s": alone, "two workers, s": shared, "times faster": alone / shared}
    return table.assign(**columns)


def _map(client: Client, function: Callable, tasks: list) -> list:
    return client.gather(client.map(function, tasks, pure=False))
