"""All that is learnt from the finished runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pbo_hpc.formulas.arithmetic import Values
from pbo_hpc.model.decomposition import Decomposition, Form
from pbo_hpc.model.ensemble import Block, Effort, Ensemble, Region
from pbo_hpc.model.failures import Viability
from pbo_hpc.model.fitting import Fit, Map, State, refit, sample_states
from pbo_hpc.model.groups import Group, Names, Scale, arrange
from pbo_hpc.model.history import History
from pbo_hpc.model.memory import Choice, Memory, key_of
from pbo_hpc.model.outliers import Screening, screen
from pbo_hpc.model.targets import Targets
from pbo_hpc.surrogates.base import Array, Surrogate
from pbo_hpc.surrogates.reference import Reference

MANY_RUNS = 300  # beyond these an advance takes long, and the chains are seldom behind
COMPARE_AGAIN = 1.2  # an expression's forms are compared when the runs have grown by this factor
# The whole is used in place of the parts if its error is smaller by this factor. Parts have the
# edge because a crease shows little in the runs, and matters most at the optimum.
WHOLE_WINS = 1.15


@dataclass(frozen=True)
class Model:
    """It is never changed, so looking at a profile alters no later decision."""

    surrogates: Mapping[str, Surrogate]
    seed: int
    map: Map
    x: Array  # the successful runs, outliers included
    failed: Array
    data: Decomposition
    screening: Screening
    groups: Mapping[Names, Group]
    memory: Memory

    @classmethod
    def learn(
        cls,
        history: History,
        surrogates: Mapping[str, Surrogate],
        memory: Memory,
        seed: int,
        map: Map,
    ) -> "Model":
        """Surrogates that are not `joint` get each expression whole, and all runs as they are."""
        x, failed = history.finished()
        joint = all(surrogate.joint for surrogate in surrogates.values())
        data = Decomposition.of(history.problem, history.done, joint)
        screening = _screen(x, data) if joint else Screening(*np.zeros((3, len(x)), dtype=bool))
        groups = {
            names: _group(x, data, names, ~screening.aside, joint)
            for names in _arrange(data, joint)
        }
        model = cls(surrogates, seed, map, x, failed, data, screening, groups, memory)
        due = [index for index in range(len(data.forms)) if model._is_due(index)]
        compared = [form for index in due for form in data.forms[index]]
        model = model._fitted([*model.forms, *compared])
        choices = {model._key(index): model._compare(index) for index in due}
        return replace(model, memory=replace(model.memory, choices={**memory.choices, **choices}))

    @cached_property
    def forms(self) -> list[Form]:
        """The one in use for each expression."""
        choices = self.memory.choices
        return [
            forms[choices.get(self._key(index), Choice(0, 0)).form if len(forms) > 1 else 0]
            for index, forms in enumerate(self.data.forms)
        ]

    @cached_property
    def targets(self) -> Targets:
        observed = self.data.observed[:, ~self.screening.aside]
        return Targets.of(self.data.problem, self.forms, observed)

    @property
    def weights(self) -> dict[str, float]:
        """Each surrogate's share of the draws, in the first group."""
        fits = (self.memory.fits[key_of(*names)] for names in self._needed(self.forms))
        return next((fit.weights for fit in fits), {"gp": 1.0})

    def viability(self) -> Viability:
        """A run that gave an error code counts as failed."""
        failed = np.vstack([self.failed, self.x[self.screening.error_codes]])
        return Viability.learn(self.x[~self.screening.aside], failed)

    def ensemble(self, region: Region, hints: Array, effort: Effort) -> Ensemble:
        x, step = self.x[~self.screening.aside], self.memory.step
        advances = min(effort.advances, 1) if len(x) > MANY_RUNS else effort.advances
        groups = self._states(self.forms, effort.blocks, advances)
        blocks = tuple(
            Block(
                tuple(states[index] for states in groups),
                self.targets,
                effort.draws,
                (self.seed, step, 3, index),
            )
            for index in range(effort.blocks)
        )
        return Ensemble(region, x, self.targets, hints, blocks, effort, self.map)

    def leave_one_out(self, targets: Targets, states: int, count: int) -> Iterable[list[Values]]:
        """For each state, `Targets.values` from draws of each kept run given the other runs."""
        rng = np.random.default_rng([self.seed, self.memory.step, 6])
        inputs = {name: each[:, ~self.screening.aside] for name, each in self.data.inputs.items()}
        groups = self._states(targets.forms, states, 0)
        for index in range(states):
            draws: dict[str, Array] = {}
            for state in (group[index] for group in groups):
                draws |= state.group.restore(state.posterior().leave_one_out(count, rng))
            yield list(targets.values(inputs, draws))

    def _needed(self, forms: Iterable[Form]) -> list[Names]:
        wanted = {name for form in forms for name in form.values()}
        return [names for names in self.groups if not wanted.isdisjoint(names)]

    def _states(self, forms: Iterable[Form], count: int, advances: int) -> list[list[State]]:
        fits, seed = self.memory.fits, (self.seed, self.memory.step, 2)
        tasks = [
            (fits[key], self.surrogates, self.groups[names], count, advances, (*seed, key))
            for names in self._needed(forms)
            for key in [key_of(*names)]
        ]
        return list((self.map if advances else map)(sample_states, tasks))

    def _fitted(self, forms: Iterable[Form]) -> "Model":
        """With the groups that these forms need brought up to date."""
        memory, tasks = self.memory, {}
        for names in self._needed(forms):
            fit, group = memory.fits.get(key := key_of(*names), Fit()), self.groups[names]
            if not fit.is_current(group):
                tasks[key] = (fit, self.surrogates, group, (self.seed, memory.step, 1, key))
        fits = {**memory.fits, **dict(zip(tasks, self.map(refit, [*tasks.values()]), strict=True))}
        kept = {key: fits[key] for names in self.groups if (key := key_of(*names)) in fits}
        return replace(self, memory=Memory(memory.step + bool(tasks), kept, memory.choices))

    def _key(self, index: int) -> int:
        return key_of(*(name for form in self.data.forms[index] for name in form.values()))

    def _is_due(self, index: int) -> bool:
        runs = self.memory.choices.get(self._key(index), Choice(0, 0)).runs
        return len(self.data.forms[index]) > 1 and not runs <= len(self.x) < COMPARE_AGAIN * runs

    def _compare(self, index: int) -> Choice:
        """By the geometric mean over the runs of each form's leave-one-out CRPS."""
        errors, count = [], 16
        for form in self.data.forms[index]:
            targets = self.targets.only(index, form)
            values = self.leave_one_out(targets, 4, count)
            draws = np.vstack([targets.evaluate_one(index, each[index], count) for each in values])
            errors.append(np.log(_crps(draws, targets.observed[index]) + 1e-12).mean())
        return Choice(int(errors[0] - errors[1] > np.log(WHOLE_WINS)), len(self.x))


def _screen(x: Array, data: Decomposition) -> Screening:
    """Where every input is discrete no check is possible, and a good result is believed."""
    believed = np.array([run.trusted for run in data.runs])
    objective = data.problem.sign * data.observed[0]
    good = (objective < np.median(objective)) & all(
        each.count < np.inf for each in data.problem.space.settings
    )
    names = dict.fromkeys(name for forms in data.forms for name in forms[0].values())
    return screen(x, [data.modelled[name] for name in names], believed | good, believed)


def _arrange(data: Decomposition, joint: bool) -> list[Names]:
    """The groups of the preferred forms' outputs, then those of the other forms'."""
    if not joint:
        return [(name,) for name in data.modelled]
    lengths = {name: len(values) for name, values in data.modelled.items()}
    groups: list[Names] = []
    for rank in (0, 1):
        placed = {name for names in groups for name in names}
        first, *rest = (
            [name for form in forms[rank:][:1] for name in form.values() if name not in placed]
            for forms in data.forms
        )
        groups += arrange(first, (name for names in rest for name in names), lengths)
    return groups


def _group(x: Array, data: Decomposition, names: Sequence[str], kept: Array, logs: bool) -> Group:
    problem, scales = data.problem, {}
    values = {name: data.modelled[name][:, kept] for name in names}
    for name in names:
        log = Reference.fit(x, data.modelled[name], kept).sign if logs else 0
        is_objective = any([*form.values()] == [name] for form in data.forms[0])
        sign = problem.sign if is_objective else 1
        scales[name] = Scale.of(values[name], log, sign, problem.bounds.get(name))
    return Group.of(x[kept], values, scales)


def _crps(draws: Array, observed: Array) -> Array:
    """The continuous ranked probability score of each column's draws."""
    ordered, count = np.sort(draws, axis=0), len(draws)
    weights = (2 * np.arange(count) - count + 1) / count**2
    return np.abs(draws - observed).mean(axis=0) - weights @ ordered
