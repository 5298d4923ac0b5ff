"""Where the draws put the best settings, and which real run comes closest to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pbo_hpc.problem import Problem
from pbo_hpc.space import Choice, Input, Range
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step

MIDDLE = (0.05, 0.95)
LOOSE = 0.5  # an input whose best value may lie in over half its range is at a bound by chance


@dataclass(frozen=True)
class Spread:
    """Where the draws put one input's best value, by slice.

    For a number, `low` and `high` enclose 90% of them, and `looseness` is that interval's share of
    the range. For a category, `shares` is (slices, choices), and `looseness` is the share of
    draws that disagree with the recommendation, over that of a blind guess.
    """

    setting: Input
    low: np.ndarray
    high: np.ndarray
    shares: np.ndarray
    looseness: np.ndarray

    @classmethod
    def of(cls, problem: Problem, setting: Input, step: Step, minimizers: np.ndarray) -> Self:
        block = minimizers[..., np.array(problem.space.input_of_column) == setting.name]
        best = heights(setting, step.profile[setting.name])
        gaps = np.where(np.isnan(best), np.nan, 1.0)
        if isinstance(setting, Choice):
            shares = block.mean(axis=0) * gaps[:, None]
            agreeing = shares[np.arange(len(best)), np.nan_to_num(best).astype(int)]
            return cls(setting, best, best, shares, (1 - agreeing) / (1 - 1 / setting.count))
        places = np.quantile(block, MIDDLE, axis=0, method="nearest")
        low, high = (setting.column(place) * gaps for place in places)
        whole = 1 - 1 / setting.count
        return cls(setting, low, high, np.empty(0), np.ptp(places, axis=0)[:, 0] / whole * gaps)

    @property
    def typical(self) -> float:
        return float(np.nanmedian(self.looseness))

    def at_bound(self, step: Step) -> str:
        """A notice if the input is held at one end of a range, which could perhaps be widened."""
        setting = self.setting
        if not isinstance(setting, Range):
            return ""
        best = heights(setting, step.profile[setting.name])
        for side, end in (("lower", setting.low), ("upper", setting.high)):
            reach = 1e-3 * (end if setting.log else setting.high - setting.low)
            held = (np.abs(best - end) < reach) & (self.looseness < LOOSE)
            if (share := held[~np.isnan(best)].mean()) > 0.25:
                return f"at its {side} bound over {share:.0%} of the profile"
        return ""


def heights(setting: Input, values: Sequence[Any]) -> np.ndarray:
    """Values as places on an axis: a category is at its index, and None is a gap."""
    if isinstance(setting, Choice):
        values = [at if at is None else setting.choices.index(setting.parse(at)) for at in values]
    return np.array(values, dtype=float)


def nearest_runs(
    problem: Problem,
    done: Sequence[Run],
    points: Sequence[dict[str, Any]],
    spreads: Sequence[Spread],
) -> list[Run | None]:
    """For each point, the closest run among those that meet the requirements.

    Distance is in the unit cube. The control counts most, and an input less as it is looser.
    """
    eligible = [run for run, holds in zip(done, problem.eligible(done), strict=True) if holds]
    if not eligible:
        return [None] * len(points)
    weights = {problem.control: 4.0 * len(problem.varied)} | {
        spread.setting.name: max(1 - spread.typical, 0.05) / spread.setting.width**2
        for spread in spreads
    }
    space = problem.space
    gaps = (space.encode(run.inputs for run in eligible) - space.encode(points)[:, None]) ** 2
    distances = gaps @ [weights[name] for name in space.input_of_column]
    return [eligible[index] for index in distances.argmin(axis=1)]
