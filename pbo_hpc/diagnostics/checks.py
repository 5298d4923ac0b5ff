"""The reasons, in plain words, not to trust the band yet. Each check gives one reason or None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import binom

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step

if TYPE_CHECKING:
    import pandas as pd

RUNS_PER_INPUT = 5
LOOK_BACK = 0.8  # the earlier band that is compared with today's profile had this share of the runs


@dataclass(frozen=True)
class Evidence:
    """`runs` are the results and `checks` their `leave_one_out`, both without the outliers."""

    problem: Problem
    runs: Sequence[Run]
    step: Step
    history: BandHistory
    checks: "pd.DataFrame"
    initial: int

    @property
    def done(self) -> list[Run]:
        return [run for run in self.runs if run.status == "done"]

    def warnings(self) -> list[str]:
        checks = (
            _constant,
            _too_early,
            _left_out,
            _overconfident,
            _unskilled,
            _still_moving,
            _beaten,
            _unexplored,
        )
        if np.isnan(self.step.band()[1]).all():
            return ["No setting is likely to meet the requirements, at any value of the control."]
        return [warning for check in checks if (warning := check(self))]

    def hides_shape(self) -> bool:
        """Whether the band, right or not, is wider than the profile's whole rise and fall."""
        band = self.step.band()
        _, value, lower, upper = band[:, ~np.isnan(band[1])]
        flat = 0.02 * np.ptp(self.checks["observed"].to_numpy())
        return bool(value.size and np.median(upper - lower) > max(np.ptp(value), flat))


def covered(checks: "pd.DataFrame") -> np.ndarray:
    """Which runs fall in the interval that the other runs predict for them, rounding aside."""
    observed = checks["observed"].to_numpy()
    slack = 1e-6 * np.ptp(observed) + 1e-12 * np.abs(observed)
    return (checks["lower"].to_numpy() - slack <= observed) & (
        observed <= checks["upper"].to_numpy() + slack
    )


def _constant(evidence: Evidence) -> str | None:
    if evidence.checks["observed"].nunique() == 1:
        return (
            f"Every run gave the same {evidence.problem.objective}. Check that the inputs reach "
            "the simulator, and that the right output is read."
        )
    return None


def _too_early(evidence: Evidence) -> str | None:
    done, inputs = len(evidence.done), 1 + len(evidence.problem.varied)
    if done < RUNS_PER_INPUT * inputs:
        return (
            f"Only {done} runs have succeeded. With {inputs} settings to vary, the model needs "
            f"at least {RUNS_PER_INPUT * inputs} to judge its own error."
        )
    if len(evidence.runs) <= evidence.initial:
        return "The runs so far only fill the space evenly. None has yet been aimed at the profile."
    return None


def _left_out(evidence: Evidence) -> str | None:
    if outliers := evidence.step.outliers:
        return (
            f"{formatting.left_out(outliers).capitalize()}. Read the log: if the result is real, "
            "the profile may be wrong near it, and if it is not, exclude the run."
        )
    return None


def _overconfident(evidence: Evidence) -> str | None:
    inside = covered(evidence.checks)
    if inside.mean() < 0.88 and binom.cdf(inside.sum(), len(inside), 0.95) < 0.01:
        return (
            f"Only {inside.mean():.0%} of the runs fall in the 95% interval that the other runs "
            "predict for them. The model is too sure of itself, so the band is probably too narrow."
        )
    return None


def _unskilled(evidence: Evidence) -> str | None:
    observed, predicted = (evidence.checks[name].to_numpy() for name in ("observed", "predicted"))
    error, spread = (
        np.abs(observed - predicted).mean(),
        np.abs(observed - np.median(observed)).mean(),
    )
    if spread > 0 and error > 0.6 * spread:
        return (
            "The model predicts a run that it has not seen little better than a constant would. "
            "It needs more runs, or the output is noisy."
        )
    return None


def _still_moving(evidence: Evidence) -> str | None:
    history, step = evidence.history, evidence.step
    if not (earlier := [runs for runs in history if runs <= LOOK_BACK * step.runs]):
        return None
    control, _, lower, upper = history[max(earlier)]
    today = np.interp(control, step.band()[0], step.band()[1], left=np.nan, right=np.nan)
    slack = _negligible(step)
    outside = ((today < lower - slack) | (today > upper + slack))[~np.isnan(today + lower)]
    if outside.size and outside.mean() > 0.15:
        return (
            f"The profile is still moving. Over {outside.mean():.0%} of the range it has left the "
            f"band that was drawn after {max(earlier)} runs."
        )
    return None


def _beaten(evidence: Evidence) -> str | None:
    """Between two slices, a run must beat both, and by more than the profile could dip there."""
    problem, done = evidence.problem, evidence.done
    control, _, *edges = evidence.step.band()
    bound = np.min(problem.sign * np.array(edges), axis=0)
    slack = max(
        _negligible(evidence.step), np.nan_to_num(np.abs(np.diff(bound, 2))).max(initial=0) / 2
    )
    at = np.array([run.inputs[problem.control] for run in done])
    sides = np.searchsorted(control, at, "right") - 1, np.searchsorted(control, at, "left")
    limit = np.minimum(*(bound.take(side, mode="clip") for side in sides))
    values = problem.sign * np.array([problem.value(run) for run in done])
    lead = np.where(problem.eligible(done), np.nan_to_num(limit - values), 0.0)
    if lead.max() > slack:
        return (
            f"Run {done[lead.argmax()].number} did better than the band allows at its "
            f"{problem.control}. The model has not caught up with it, or the output is noisy."
        )
    return None


def _unexplored(evidence: Evidence) -> str | None:
    space = evidence.problem.space
    places = space.encode(run.inputs for run in evidence.done)[:, 0].clip(0, 1)
    places = np.unique([*places, *space.grid(2)])
    widest = np.diff(places).argmax()
    if places[widest + 1] - places[widest] > max(0.3, 1.5 / space.control.count):
        ends = space.decode_control(places[widest : widest + 2])
        low, high = (evidence.problem.text(space.control.name, end) for end in ends)
        return (
            f"No run has succeeded with {space.control.name} between {low} and {high}, "
            "so the profile there is a guess."
        )
    return None


def _negligible(step: Step) -> float:
    """A difference too small to see on the plot."""
    band = step.band()[1:]
    return 0.005 * float(np.nanmax(band) - np.nanmin(band)) + 1e-9 * float(np.nanmax(np.abs(band)))
