"""What to model so as to predict the objective and the requirements.

A worst case or a ratio has creases that the outputs in it do not have. So each expression has a
*form* that is worked out from models of its outputs (Astudillo and Frazier 2019). Where it combines
several numbers, it has a second form that models their combination as a whole. In both, what
depends on inputs alone is computed.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pbo_hpc.formulas.arithmetic import Values, evaluate, join
from pbo_hpc.formulas.formula import Expression
from pbo_hpc.formulas.requirement import ORDERINGS, margin
from pbo_hpc.formulas.syntax import children, names_in
from pbo_hpc.model.history import Success
from pbo_hpc.problem.problem import LARGEST, Problem
from pbo_hpc.surrogates.base import Array

# Entries of one vector, and of all together, the shortest first. A vector past either limit, such
# as a field on a mesh, is reduced by its formula before it is modelled.
LONGEST, MOST_PARTS = 2000, 4000

# What stands in for parts of an expression: from an output's name, or a node, to a modelled name.
Form = Mapping[str | ast.expr, str]


@dataclass
class Decomposition:
    """`modelled` holds the runs' values (entries, runs) of everything that a form names.

    `forms` has a list for the objective and then one for each limit. The first form in a list is
    the preferred one. `observed` is (1 + limits, runs): the objective, then the margins.
    """

    problem: Problem
    runs: Sequence[Success]
    modelled: dict[str, Array] = field(default_factory=dict)
    forms: list[list[Form]] = field(default_factory=list)
    observed: Array = field(init=False)
    inputs: dict[str, Array] = field(init=False)  # as formulas take them: (1, runs)
    _outputs: dict[str, Array] = field(default_factory=dict)  # those of one length in every run

    @classmethod
    def of(cls, problem: Problem, runs: Sequence[Success], by_parts: bool) -> "Decomposition":
        self = cls(problem, runs)
        self.inputs = {
            name: np.array([[run.inputs[name] for run in runs]], dtype=_kind(runs, name))
            for name in problem.space.names
        }
        for name in _short_enough(problem.needed(), runs):
            self._outputs[name] = np.array([run.outputs[name] for run in runs]).T
        margins: list[Any] = [self._number(line.tree) for line in problem.limits]
        self.observed = np.vstack([[run.value for run in runs], *margins])
        with np.errstate(all="ignore"):
            for expression, observed in zip(self.expressions, self.observed, strict=True):
                self.forms.append(self._forms(expression, observed, by_parts))
        return self

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (self.problem.goal, *self.problem.limits)

    def _forms(self, expression: Expression, observed: Array, by_parts: bool) -> list[Form]:
        root = expression.tree
        if not expression.outputs:
            return [{}]
        if any(name not in run.outputs for run in self.runs for name in expression.outputs):
            return [self._register({root: observed[None]})]  # some runs gave the objective alone
        parts = dict(self._parts(root, expression.outputs))
        whole = self._whole(root, expression.outputs)
        if by_parts and sum(map(len, parts.values())) == 1:
            return [self._register(parts)]
        forms = [parts] if by_parts else []
        return [self._register(form) for form in (*forms, whole)]

    def _parts(self, node: ast.expr, outputs: Sequence[str]) -> Iterator[tuple[Any, Array]]:
        """Outputs as they are; for one whose length changes, the first number made from it."""
        inner = _with_outputs(node, outputs)
        if isinstance(node, ast.Name):
            yield node.id, self._outputs[node.id]
        elif _tests_equality(node) or not all(map(self._can_be_modelled, inner)):
            yield node, self._number(node)  # type: ignore[misc]
        else:
            for child in inner:
                yield from self._parts(child, outputs)

    def _whole(self, node: ast.expr, outputs: Sequence[str]) -> dict[Any, Array]:
        """The smallest expression that holds all the outputs and is one number."""
        while len(inner := _with_outputs(node, outputs)) == 1 and not _tests_equality(node):
            if self._number(inner[0]) is None:
                break
            node = inner[0]
        return {node.id if isinstance(node, ast.Name) else node: self._number(node)}  # type: ignore[dict-item]

    def _can_be_modelled(self, node: ast.expr) -> bool:
        fixed = all(name in self._outputs or name in self.inputs for name in self._names(node))
        return fixed or self._number(node) is not None

    def _names(self, node: ast.expr) -> set[str]:
        return set(names_in(node)) & {*self.inputs, *self.problem.needed()}

    def _number(self, node: ast.expr) -> Array | None:
        """A node's value or margin in each run, (1, runs). None if that is a vector in any."""
        with np.errstate(all="ignore"):
            if self._names(node) <= {*self._outputs, *self.inputs}:
                found = [join([work_out(node, self.inputs | self._outputs)], 2)]
            else:
                found = [work_out(node, self.problem.arrays(run))[:, None] for run in self.runs]
        if any(len(each) > 1 for each in found):
            return None
        values = np.hstack(found).astype(float)
        defined = np.abs(values) < LARGEST
        if not _is_condition(node):
            return values if defined.all() else None
        # Where a condition is undefined it does not hold.
        return np.where(defined, values, -np.abs(values[defined]).max(initial=0.0) or -1.0)

    def _register(self, values: Mapping[Any, Array]) -> Form:
        names = {key: key if isinstance(key, str) else ast.unparse(key) for key in values}
        self.modelled |= {names[key]: values[key] for key in values}
        return names


def work_out(node: ast.expr, values: Values) -> Any:
    """A condition's margin, or a formula's value."""
    return margin(node, values) if _is_condition(node) else evaluate(node, values)


def _short_enough(names: Iterable[str], runs: Sequence[Success]) -> Iterator[str]:
    """The outputs that have one length in every run, and keep within the limits."""
    lengths = {name: {len(run.outputs.get(name, ())) for run in runs} for name in names}
    fixed = {name: max(each) for name, each in lengths.items() if len(each) == 1 and max(each)}
    room = MOST_PARTS
    for name in sorted(fixed, key=fixed.__getitem__):
        room -= fixed[name] if fixed[name] > 1 else 0
        if room >= 0 and fixed[name] <= LONGEST:
            yield name


def _with_outputs(node: ast.expr, outputs: Sequence[str]) -> list[ast.expr]:
    return [child for child in children(node) if not set(names_in(child)).isdisjoint(outputs)]


def _tests_equality(node: ast.expr) -> bool:
    """No draw of an output equals anything, so such a test is modelled by whether it holds."""
    return isinstance(node, ast.Compare) and not all(isinstance(op, ORDERINGS) for op in node.ops)


def _is_condition(node: ast.expr) -> bool:
    negates = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return negates or isinstance(node, ast.Compare | ast.BoolOp)


def _kind(runs: Sequence[Success], name: str) -> type | None:
    """Choices that mix text and numbers must not all turn into text."""
    return object if len({isinstance(run.inputs[name], str) for run in runs}) > 1 else None
