"""The derivatives that runs have given, in the unit cube, without those that the values contradict.

An adjoint with the wrong sign or unit would spoil the whole fit. So each input's derivatives are
compared with the slopes of a plain GP of the values alone. Smaller errors are left to the
surrogate, which learns their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pbo_hpc.model.history import Success
from pbo_hpc.problem import Problem
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.reference import Reference

SPARE_RUNS = 4  # beyond one for each column, before the values can judge
MATTERS = 0.25  # an input's slopes are judged if they are this large beside the steepest input's
# Given and fitted slopes that agree in direction by this cosine should agree in size within this
# factor. The plain GP smooths, so it is trusted only as far as it agrees.
AGREEMENTS = ((0.97, 1.5), (0.7, 6.0))
ABSURD = 30.0  # times the steepest fitted slope


@dataclass
class Derivatives:
    """`slopes` holds (entries, runs, dim) for each output that has any, NaN where there is none."""

    slopes: dict[str, Array] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)  # why, by the derivative's name

    def add(
        self, problem: Problem, runs: Sequence[Success], output: str, values: Array, usable: Array
    ) -> None:
        """Take in those of one modelled output, whose `values` are (entries, runs)."""
        space, names = problem.space, problem.derivatives(output)
        if not any(name in run.derivatives for run in runs for name in names):
            return
        slopes = np.full((*values.shape, space.dim), np.nan)
        columns = {name: space.input_of_column.index(each.name) for name, each in names.items()}
        for index, run in enumerate(runs):
            for name in names.keys() & run.derivatives.keys():
                if len(given := run.derivatives[name]) == len(values):
                    stretch = names[name].stretch(run.inputs[names[name].name])
                    slopes[:, index, columns[name]] = stretch * given
                else:
                    self.rejected[name] = f"It does not have as many entries as {output}."
        x = space.encode(run.inputs for run in runs)
        levels = np.array([space.level(run.inputs) for run in runs])
        for level in np.unique(levels):
            rows = usable & (levels == level)
            faults = _faults(x[rows], values[:, rows], slopes[:, rows])
            self.rejected |= {
                name: faults[columns[name]] for name in names if columns[name] in faults
            }
        slopes[:, :, [columns[name] for name in names if name in self.rejected]] = np.nan
        self.slopes[output] = slopes


def _faults(x: Array, values: Array, slopes: Array) -> dict[int, str]:
    """What is wrong with the derivatives by each column, at one level of fidelity."""
    if len(x) < x.shape[1] + SPARE_RUNS or not np.ptp(values, axis=1).any():
        return {}
    reference = Reference.fit(x, values)
    given, fitted = slopes * reference.unit_slopes()[..., None], reference.slopes()
    steepest, faults = np.sqrt(np.square(fitted).mean(axis=(0, 1))).max(), {}
    for column in range(x.shape[1]):
        if (known := np.isfinite(given[..., column])).sum() < 3:
            continue
        own, theirs = given[..., column][known], fitted[..., column][known]
        size, expected = (np.sqrt(np.square(each).mean()) + 1e-300 for each in (own, theirs))
        cosine, ratio = np.mean((own / size) * (theirs / expected)), size / expected
        matters = expected > MATTERS * steepest
        off = any(cosine > least and not 1 / most < ratio < most for least, most in AGREEMENTS)
        if matters and cosine < -AGREEMENTS[-1][0]:
            faults[column] = "Its sign is opposite to that of the values' slope. Check the sign."
        elif (matters and off) or size > ABSURD * steepest:
            faults[column] = f"It is about {ratio:.2g} times the values' slope. Check its unit."
    return faults
