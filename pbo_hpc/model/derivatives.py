"""The derivatives that runs have given, in the unit cube, without those that the values contradict.

An adjoint with the wrong sign or unit would spoil the whole fit. So each input's derivatives are
compared with the slopes of a plain GP of the values alone. With few runs that GP can credit one
input with another's effect, so derivatives that explain the values better than its slopes do are
kept. Smaller errors are left to the surrogate, which learns their size.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pbo_hpc.formulas.syntax import names_in
from pbo_hpc.model.decomposition import Decomposition, work_out
from pbo_hpc.space import Range
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import squared_distances
from pbo_hpc.surrogates.reference import Reference
from pbo_hpc.surrogates.sites import Sites

SPARE_RUNS = 4  # beyond one for each column, before the values can judge
MATTERS = 0.25  # an input's slopes are judged if they are this large beside the steepest input's
# Given and fitted slopes that agree in direction by this cosine should agree in size within this
# factor. The plain GP smooths, so it is trusted only as far as it agrees.
AGREEMENTS = ((0.97, 1.5), (0.7, 6.0))
ABSURD = 30.0  # times the steepest fitted slope
NEIGHBOURS = 4
MOST_USED = 2000  # of one output; a fit's memory grows with the square of their number
STEP = 1e-6  # of the chain rule's differences, in the unit cube
NOT_MODELLED = "The model has no use for it. Give the derivatives of the outputs in that formula."


@dataclass
class Derivatives:
    """`slopes` holds (entries, runs, dim) for what is modelled and has any; NaN where none."""

    slopes: dict[str, Array] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)  # why, by the derivative's name

    @classmethod
    def of(cls, data: Decomposition, runs: Sites, usable: Array) -> "Derivatives":
        """A formula that is modelled whole has its own derivatives, or else its outputs'."""
        self, problem = cls(), data.problem
        given = {name for run in data.runs for name in run.derivatives}
        if not given:
            return self
        formulas = {**problem.formulas, problem.objective: problem.goal}
        modelled_as = {name: ast.unparse(formula.tree) for name, formula in formulas.items()}
        for name, modelled in ({name: name for name in data.modelled} | modelled_as).items():
            names = {key: each for key, each in problem.derivatives(name).items() if key in given}
            if names and modelled in data.modelled:
                slopes = self._checked(data, runs, usable, data.modelled[modelled], names)
                self._keep(modelled, slopes, runs.level)
            else:
                self.rejected |= dict.fromkeys(names, NOT_MODELLED)
        for form in (form for forms in data.forms for form in forms):
            for node, name in form.items():
                if isinstance(node, ast.expr) and name not in self.slopes:
                    self._keep(name, self._by_chain_rule(data, node), runs.level)
        return self

    def _keep(self, name: str, slopes: Array, levels: Array) -> None:
        """Up to MOST_USED: those of the finest level first, and of the newest runs."""
        order = np.lexsort([-np.arange(len(levels)), levels])
        counts = np.isfinite(slopes).all(axis=0).sum(axis=1)
        slopes[:, order[np.cumsum(counts[order]) > MOST_USED]] = np.nan
        if counts.any():
            self.slopes[name] = slopes

    def _checked(
        self,
        data: Decomposition,
        runs: Sites,
        usable: Array,
        values: Array,
        names: Mapping[str, Range],
    ) -> Array:
        """The derivatives with these names, of something whose `values` are (entries, runs)."""
        space = data.problem.space
        slopes = np.full((*values.shape, space.dim), np.nan)
        columns = {name: space.input_of_column.index(each.name) for name, each in names.items()}
        for index, run in enumerate(data.runs):
            for name in names.keys() & run.derivatives.keys():
                if len(given := run.derivatives[name]) == len(values):
                    stretch = names[name].stretch(run.inputs[names[name].name])
                    slopes[:, index, columns[name]] = stretch * given
                else:
                    self.rejected[name] = "It does not have as many entries as its output."
        for level in np.unique(runs.level):
            rows = usable & (runs.level == level)
            faults = _faults(runs.x[rows], values[:, rows], slopes[:, rows])
            self.rejected |= {
                name: faults[columns[name]] for name in names if columns[name] in faults
            }
        slopes[:, :, [columns[name] for name in names if name in self.rejected]] = np.nan
        slopes[:, ~usable] = np.nan
        return slopes

    def _by_chain_rule(self, data: Decomposition, node: ast.expr) -> Array:
        """A central difference of the formula, as an input and the outputs move together."""
        space, outputs = data.problem.space, set(names_in(node)) & {*data.problem.needed()}
        slopes = np.full((1, len(data.runs), space.dim), np.nan)
        if not outputs <= self.slopes.keys():
            return slopes
        values = data.inputs | {name: data.modelled[name] for name in outputs}
        for setting in (each for each in space.settings if isinstance(each, Range)):
            column = space.input_of_column.index(setting.name)
            rates = {name: self.slopes[name][..., column] for name in outputs}
            known = np.isfinite(np.vstack([*rates.values()])).all(axis=0)
            rates[setting.name] = np.vectorize(setting.stretch)(values[setting.name])
            moved = ({n: values[n] + h * rates[n] for n in rates} for h in (STEP, -STEP))
            with np.errstate(all="ignore"):
                above, below = (work_out(node, values | each) for each in moved)
                slopes[:, known, column] = (above - below)[:, known] / (2 * STEP)
        return slopes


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
    sound = np.where(np.isfinite(given) & ~np.isin(range(x.shape[1]), [*faults]), given, fitted)
    for column in [*faults]:
        trial = sound.copy()
        np.copyto(trial[..., column], given[..., column], where=np.isfinite(given[..., column]))
        if _misfit(reference, trial) < _misfit(reference, sound):
            del faults[column]
    return faults


def _misfit(reference: Reference, slopes: Array) -> float:
    """How far the trapezoid rule with these slopes misses the steps between neighbouring runs."""
    x, slopes = reference.x[reference.rows], slopes[:, reference.rows]
    near = squared_distances(x, x).argsort(axis=1)[:, 1 : NEIGHBOURS + 1]
    rises = ((slopes[:, near] + slopes[:, :, None]) / 2 * (x[near] - x[:, None])).sum(axis=3)
    return float(np.abs(reference.modelled[:, near] - reference.modelled[..., None] - rises).sum())
