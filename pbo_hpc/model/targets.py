"""The objective and the requirements' margins, worked out from draws of the modelled outputs.

They come as (1 + limits, count, points), standardized: a lower objective is better, and a margin is
0 or more where its requirement holds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pbo_hpc.formulas.arithmetic import Values, join
from pbo_hpc.formulas.branches import branches, has_kinks, violations
from pbo_hpc.model.decomposition import Form
from pbo_hpc.problem import Problem
from pbo_hpc.surrogates.base import Array

# Draws are kept within so many times the runs' range beyond that range. A ratio's draws have no
# mean otherwise, and an undefined draw counts as the worst.
FURTHEST = 10.0


@dataclass(frozen=True)
class Targets:
    problem: Problem
    forms: tuple[Form, ...]
    centres: Array  # (1 + limits,), 0 for margins
    sizes: Array  # negative for an objective that is maximized
    observed: Array  # (1 + limits, runs), standardized

    @classmethod
    def of(cls, problem: Problem, forms: Sequence[Form], observed: Array) -> "Targets":
        spreads = np.ptp(observed, axis=1)
        sizes = spreads * (observed / np.where(spreads, spreads, np.inf)[:, None]).std(axis=1)
        sizes = np.where(spreads, sizes, np.abs(observed[:, 0]) + (observed[:, 0] == 0))
        centres = np.zeros(len(observed))
        centres[0] = observed[0].mean() if spreads[0] else observed[0, 0]
        sizes[0] *= problem.sign
        standardized = (observed - centres[:, None]) / sizes[:, None]
        return cls(problem, tuple(forms), centres, sizes, standardized)

    @property
    def feasible(self) -> Array:
        """Which runs met the requirements on outputs."""
        return self.observed[1:].min(axis=0, initial=0.0) >= 0

    @property
    def creased(self) -> bool:
        """Whether an optimum may lie on a limit or a kink, where a random search is slow."""
        return bool(self.problem.requirements) or has_kinks(self.problem.goal.tree)

    @property
    def zero(self) -> float:
        """The standardized objective that is 0 in the user's units."""
        return float(-self.centres[0] / self.sizes[0])

    def to_user(self, objective: Array) -> Array:
        return (objective - self.zero) * self.sizes[0] + 0.0

    def values(self, inputs: Values, draws: Mapping[str, Array]) -> list[dict[Any, Array]]:
        """For each expression, what its formula is to be evaluated with."""
        columns = {name: column[:, None] for name, column in inputs.items()}
        return [columns | {key: draws[name] for key, name in form.items()} for form in self.forms]

    def only(self, index: int, form: Form) -> "Targets":
        """With this form for one expression, and none for the others."""
        forms = [form if other == index else {} for other in range(len(self.forms))]
        return replace(self, forms=tuple(forms))

    def evaluate(self, values: Sequence[Values], count: int) -> Array:
        return np.array([self.evaluate_one(*each, count) for each in enumerate(values)])

    def evaluate_one(self, index: int, values: Values, count: int) -> Array:
        if index:
            margin = self.problem.limits[index - 1].margin(values)
            return -self._bounded(index, -margin / self.sizes[index])
        objective = (self.problem.goal.value(values)[0] - self.centres[0]) / self.sizes[0]
        return np.broadcast_to(self._bounded(0, objective), (count, objective.shape[-1]))

    def branches(self, values: Sequence[Values], count: int) -> tuple[Array, Array]:
        """Smooth branches (any, count, points) of the objective, and of the limits' violations."""
        problem = self.problem
        with np.errstate(all="ignore"):
            goal = branches(problem.goal.tree, values[0], problem.sign)
            goal = self._bounded(0, (goal - problem.sign * self.centres[0]) / abs(self.sizes[0]))
            nothing = np.empty((0, count, goal.shape[-1]))
            limits = [
                self._bounded(index, branch / self.sizes[index])
                for index, line in enumerate(problem.limits, 1)
                for branch in violations(line.tree, values[index])
            ]
        return np.broadcast_to(goal, (len(goal), *nothing.shape[1:])), join([nothing, *limits])

    def _bounded(self, index: int, values: Array) -> Array:
        """For values of which lower is better."""
        values = np.fmin(values, self._ends[index, 1])
        return np.maximum(values, self._ends[index, 0], out=values)

    @cached_property
    def _ends(self) -> Array:
        seen = np.vstack([self.observed[:1], -self.observed[1:]])
        reach = FURTHEST * np.maximum(np.ptp(seen, axis=1), 1.0)
        return np.column_stack([seen.min(1, initial=0) - reach, seen.max(1, initial=0) + reach])
