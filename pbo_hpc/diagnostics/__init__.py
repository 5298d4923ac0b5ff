"""Checks of a fitted model against the runs, and statistics of its draws. Nothing here displays."""

from collections.abc import Iterable

import numpy as np

from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run

BandHistory = dict[int, np.ndarray]  # `Step.band` by the number of results behind it


def successes(problem: Problem, runs: Iterable[Run]) -> list[Run]:
    """The runs that gave the objective a value. A formula can be undefined for some."""
    return [run for run in runs if run.status == "done" and problem.succeeded(run)]
