"""The words and numbers on a plot: long names broken into lines, tooltips, and round values."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.problem import Problem
from pbo_hpc.space import Input, Ordered, Range
from pbo_hpc.store.runs import Run

MOST_ROUND_VALUES = 13


def wrapped(text: str, width: int) -> str:
    """All of a name, in lines that break at a space or after an underscore where they can."""
    # textwrap breaks only at white space, so each underscore is lent a form feed.
    lines = textwrap.wrap(text.replace("_", "_\f"), width, replace_whitespace=False)
    return "\n".join(lines).replace("\f", "")


def with_units(problem: Problem, values: Mapping[str, Any]) -> str:
    texts = {name: problem.text(name, value) for name, value in values.items()}
    return ", ".join(
        f"{name} = {problem.with_unit(text, name) if text else 'undefined'}"
        for name, text in texts.items()
    )


def band_in_words(value: float, lower: float, upper: float) -> tuple[str, str]:
    """The value and its band, to as many digits as the band's width deserves."""
    middle, *edges = formatting.alike([value, lower, upper], upper - lower)
    return middle, " to ".join(edges)


def band_tip(problem: Problem, name: str, value: float, lower: float, upper: float) -> str:
    middle, band = band_in_words(value, lower, upper)
    return f"{name} = {problem.with_unit(middle, name)} ({band})"


def coarse_in_words(problem: Problem, run: Run) -> str:
    """What marks a run below the last level of fidelity; nothing for any other."""
    fidelity = problem.space.fidelity
    if fidelity is None or (value := run.inputs.get(fidelity.name)) in (None, fidelity.value):
        return ""
    return f"coarse: {with_units(problem, {fidelity.name: value})}"


def run_tip(problem: Problem, run: Run) -> str:
    inputs = {each.name: run.inputs[each.name] for each in (problem.space.control, *problem.varied)}
    origin = "" if run.origin == "campaign" else f" ({run.origin})"
    lines = [f"run {run.number} {run.status}{origin}", run.label, coarse_in_words(problem, run)]
    if run.status == "done":
        found = problem.quantities(run)
        names = (problem.objective, *problem.formulas, *problem.needed(run.outputs))
        lines.append(with_units(problem, {name: found[name] for name in names if name in found}))
        lines += [f"breaks {line.text}" for line in problem.broken(run)]
    else:
        lines.append(formatting.why(run.reason, run.detail))
    return "\n".join(filter(None, [*lines, with_units(problem, inputs)]))


def round_values(control: Input) -> list[Any]:
    """The values of the control that one would look up, with the ends of its range."""
    if isinstance(control, Ordered):
        stride = math.ceil(control.count / MOST_ROUND_VALUES)
        return sorted({*control.values[::stride], control.values[-1]})
    assert isinstance(control, Range)
    low, high = control.low, control.high
    if control.log and high > 20 * low:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        mantissas = (1, 2, 5) if 3 * len(powers) <= MOST_ROUND_VALUES else (1,)
        stride = math.ceil(len(powers) / MOST_ROUND_VALUES)
        values = [float(f"{each}e{power}") for power in powers[::stride] for each in mantissas]
    else:
        least = max((high - low) / (MOST_ROUND_VALUES - 1), control.integer)
        power = math.floor(math.log10(least))
        times = next(each for each in (1, 2, 5, 10) if each * 10.0**power >= least)
        step = times * 10.0**power
        multiples = range(math.floor(low / step), math.ceil(high / step))
        values = [float(f"{multiple * times}e{power}") for multiple in multiples]
    values = [low, *(at for at in values if low < at < high), high]
    if control.step:  # a value between two steps can't be recommended
        return sorted(set(control.decode(control.place(np.array(values)))))
    return [control.parse(at) for at in values]
