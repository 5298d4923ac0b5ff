"""The reasons not to trust the band yet. Each check yields what it finds, with a remedy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from pbo_hpc import formatting
from pbo_hpc.diagnostics.evidence import Evidence, covered

RUNS_PER_INPUT = 5  # half of the usual ten for a Gaussian process's first design
FEASIBLE_SHARE = 0.25  # runs aimed at an active limit fall on its good side about half the time
LOOK_BACK = 0.8  # the earlier band that is compared with today's profile had this share of the runs
MORE_RUNS = "Raise `runs` if the budget is spent, and resume with `pbo run` or `pbo submit`."


class Finding(NamedTuple):
    text: str
    remedy: str


def find_warnings(evidence: Evidence) -> list[Finding]:
    if np.isnan(evidence.step.band()[1]).all():
        text = "No setting is likely to run and meet the requirements, anywhere in the range."
        remedy = (
            "Widen the inputs' ranges, try other limits with `pbo report --require`, or run a "
            "design that you expect to meet them with `pbo try`."
        )
        return [Finding(text, remedy), *_few_feasible(evidence)]
    if not evidence.done:  # the only runs at the last level are outliers
        return [*_too_early(evidence), *_left_out(evidence)]
    checks = (_constant, _too_early, _few_feasible, _left_out, _poor_predictions)
    along_control = (_still_moving, _beaten, _unexplored)
    return [finding for check in (*checks, *along_control) for finding in check(evidence)]


def _at_last_level(evidence: Evidence) -> str:
    return " at the last level" if evidence.problem.space.fidelity else ""


def _constant(evidence: Evidence) -> Iterator[Finding]:
    observed = evidence.checks[name := evidence.problem.objective]["observed"]
    if len(observed) > 1 and observed.nunique() == 1:
        yield Finding(
            f"Every run gave the same {name}.",
            "Check that the inputs reach the simulator, and that the right output is read.",
        )


def _too_early(evidence: Evidence) -> Iterator[Finding]:
    done, inputs = len(evidence.done_at_any_level), 1 + len(evidence.problem.varied)
    if evidence.all_run:
        return
    if done < RUNS_PER_INPUT * inputs:
        yield Finding(
            f"Only {done} runs have succeeded. With {inputs} settings to vary, the model needs "
            f"at least {RUNS_PER_INPUT * inputs} to judge its own error.",
            MORE_RUNS,
        )
    elif (fine := len(evidence.done)) < inputs + 2:  # a plane through them has one run to spare
        yield Finding(
            f"Only {fine} of the successful runs are at the last level of fidelity, too few to "
            "judge how far the coarse runs can be trusted.",
            f"Run the recommended settings with `pbo verify`. {MORE_RUNS}",
        )
    elif len(evidence.runs) <= evidence.initial:
        yield Finding(
            "The runs so far only fill the space evenly. None has yet been aimed at the profile.",
            f'{MORE_RUNS} With `method = "lhs"` none ever is.',
        )


def _few_feasible(evidence: Evidence) -> Iterator[Finding]:
    problem, done = evidence.problem, evidence.done
    meeting = sum(not problem.broken(run) for run in done)
    enough = min(FEASIBLE_SHARE * len(done), RUNS_PER_INPUT * (1 + len(problem.varied)))
    if meeting < enough and not evidence.all_run:
        yield Finding(
            f"Only {meeting} of the {len(done)} successful runs{_at_last_level(evidence)} meet the "
            "requirements, so few runs bear the profile out.",
            f"Run the recommended settings with `pbo verify`. {MORE_RUNS}",
        )


def _left_out(evidence: Evidence) -> Iterator[Finding]:
    if outliers := evidence.step.outliers:
        yield Finding(
            f"{formatting.left_out(outliers).capitalize()}.",
            f"Read `pbo logs DIR {outliers[0]}`. If the result is wrong, drop it with "
            "`pbo exclude`. If it is real, say so with `pbo trust`.",
        )


def _poor_predictions(evidence: Evidence) -> Iterator[Finding]:
    for name, checks in evidence.checks.items():
        inside = covered(checks)
        if inside.mean() < 0.88 and bdtr(inside.sum(), len(inside), 0.95) < 0.01:
            yield Finding(
                f"For {name}, only {inside.mean():.0%} of the runs fall in the 95% interval that "
                "the other runs predict. The model is too sure of itself.",
                f"Look for jumps in {name}, as from a changing mesh. {MORE_RUNS}",
            )
        observed, predicted = checks["observed"].to_numpy(), checks["predicted"].to_numpy()
        spread = np.abs(observed - np.median(observed)).mean()
        if spread > 0 and np.abs(observed - predicted).mean() > 0.6 * spread:
            yield Finding(
                f"The model predicts {name} for a new run little better than a constant would.",
                f"If the solver's result is noisy, tighten its convergence. {MORE_RUNS}",
            )


def _still_moving(evidence: Evidence) -> Iterator[Finding]:
    history, step = evidence.history, evidence.step
    earlier = [runs for runs in history if runs <= LOOK_BACK * step.runs]
    if not earlier or evidence.all_run:
        return
    control, _, lower, upper = history[max(earlier)]
    today = np.interp(control, step.band()[0], step.band()[1], left=np.nan, right=np.nan)
    slack = evidence.negligible()
    outside = ((today < lower - slack) | (today > upper + slack))[~np.isnan(today + lower)]
    if outside.size and outside.mean() > 0.15:
        yield Finding(
            f"The profile is still moving. Over {outside.mean():.0%} of the range it has left the "
            f"band that was drawn after {max(earlier)} runs.",
            MORE_RUNS,
        )


def _beaten(evidence: Evidence) -> Iterator[Finding]:
    """Between two slices, a run must beat both, and by more than the profile could dip there."""
    problem, done = evidence.problem, evidence.done
    control, _, *edges = evidence.step.band()
    bound = np.min(problem.sign * np.array(edges), axis=0)
    steps = np.diff(control)
    dips = np.abs(np.diff(np.diff(bound) / steps)) * np.minimum(steps[1:], steps[:-1]) / 2
    slack = max(evidence.negligible(), np.nan_to_num(dips).max(initial=0))
    at = np.array([run.inputs[problem.control] for run in done])
    sides = np.searchsorted(control, at, "right") - 1, np.searchsorted(control, at, "left")
    bounds = np.array([bound.take(side, mode="clip") for side in sides])
    limit, eligible = bounds.min(axis=0), problem.eligible(done)
    values = problem.sign * np.array([problem.value(run) for run in done])
    lead = np.where(eligible, np.nan_to_num(limit - values), 0.0)
    if lead.max() > slack:
        number = done[lead.argmax()].number
        yield Finding(
            f"Run {number} did better than the band allows at its {problem.control}.",
            f"Check its result with `pbo logs DIR {number}`. {MORE_RUNS}",
        )
    if (in_gap := eligible & np.isnan(bounds).all(axis=0)).any():
        number = done[in_gap.argmax()].number
        yield Finding(
            f"Run {number} meets the requirements where the profile has a gap.",
            f"Make runs close to it with `pbo try`. {MORE_RUNS}",
        )


def _unexplored(evidence: Evidence) -> Iterator[Finding]:
    """Only where there is a profile: no run can be made to succeed in a gap."""
    problem, space = evidence.problem, evidence.problem.space
    control, value = evidence.step.band()[:2]
    slices, drawn = space.encode_control(control.tolist()), ~np.isnan(value)
    runs = np.unique(space.encode(run.inputs for run in evidence.done)[:, 0])
    # Neighbouring slices are in one stretch unless a run or a gap lies between them.
    stretch = np.searchsorted(runs, slices) + np.searchsorted(runs, slices, "right")
    stretch += np.cumsum(~drawn)
    stretches = (np.flatnonzero(drawn & (stretch == each)) for each in np.unique(stretch[drawn]))
    widest = max(stretches, key=lambda members: np.ptp(slices[members]))
    if np.ptp(slices[widest]) > 0.3:
        low, high = (problem.text(problem.control, float(control[end])) for end in widest[[0, -1]])
        yield Finding(
            f"No run{_at_last_level(evidence)} has succeeded with {problem.control} from {low} to "
            f"{high}, so the profile there is a guess.",
            "Make runs there with `pbo verify --at`. If they fail, fix the cause, or narrow the "
            "control's range.",
        )
