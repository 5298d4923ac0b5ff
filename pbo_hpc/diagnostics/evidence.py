"""What the checks of the model rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pbo_hpc.diagnostics import BandHistory, successes
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Evidence:
    """`runs` are the results without the outliers.

    `checks` has the `leave_one_out` of `done`, for the objective and each quantity with a limit.
    """

    problem: Problem
    runs: Sequence[Run]
    step: Step
    history: BandHistory
    checks: Mapping[str, "pd.DataFrame"]
    initial: int
    r_hat: float = np.nan

    @cached_property
    def done_at_any_level(self) -> list[Run]:
        return successes(self.problem, self.runs)

    @cached_property
    def done(self) -> list[Run]:
        """Only runs at the last level of fidelity can be compared with the profile."""
        return [run for run in self.done_at_any_level if not self.problem.space.level(run.inputs)]

    def hides_shape(self) -> bool:
        """Whether the band, right or not, is wider than the profile's whole rise and fall."""
        if not self.done:
            return False
        band = self.step.band()
        _, value, lower, upper = band[:, ~np.isnan(band[1])]
        flat = 0.02 * np.ptp(self.checks[self.problem.objective]["observed"].to_numpy())
        return bool(value.size and np.median(upper - lower) > max(np.ptp(value), flat))

    @cached_property
    def all_run(self) -> bool:
        """Whether a discrete space has no allowed setting left to run, going by a large sample."""
        space = self.problem.space
        if any(setting.count == np.inf for setting in space.settings):
            return False
        sample = space.decode(space.design(500, np.random.default_rng(0)))
        made = [space.parse(run.inputs) for run in self.runs]
        return all(point in made for point in sample)

    def negligible(self) -> float:
        """A difference too small to see on the plot."""
        band = self.step.band()[1:]
        height, size = np.nanmax(band) - np.nanmin(band), np.nanmax(np.abs(band))
        return float(0.005 * height + 1e-9 * size)


def covered(checks: "pd.DataFrame") -> np.ndarray:
    """Which runs fall in the interval that the other runs predict for them, rounding aside."""
    observed = checks["observed"].to_numpy()
    slack = 1e-6 * np.ptp(observed) + 1e-12 * np.abs(observed)
    return (checks["lower"].to_numpy() - slack <= observed) & (
        observed <= checks["upper"].to_numpy() + slack
    )
