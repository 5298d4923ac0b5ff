"""All that is learnt from the finished runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pbo_hpc.formulas.arithmetic import Values
from pbo_hpc.formulas.branches import has_kinks
from pbo_hpc.model import selection
from pbo_hpc.model.agreement import Agreement
from pbo_hpc.model.convergence import AGREED, r_hat
from pbo_hpc.model.decomposition import Decomposition, Form
from pbo_hpc.model.derivatives import Derivatives
from pbo_hpc.model.ensemble import Block, Effort, Ensemble, Region
from pbo_hpc.model.failures import Viability
from pbo_hpc.model.fitting import Fit, Fitting, Map, lengthen, refit, sample_states
from pbo_hpc.model.groups import Group, Names, arrange
from pbo_hpc.model.history import History
from pbo_hpc.model.memory import Memory, key_of
from pbo_hpc.model.outliers import Screening, screen_levels
from pbo_hpc.model.scales import Kind, Scale, kinds_for
from pbo_hpc.model.targets import Targets
from pbo_hpc.surrogates.base import Array, Surrogate
from pbo_hpc.surrogates.sites import VALUE, Sites

MANY_RUNS = 300  # beyond these an advance takes long, and the chains are seldom behind


@dataclass(frozen=True)
class Model:
    """It is never changed, so looking at a profile alters no later decision."""

    surrogates: Mapping[str, Surrogate]
    seed: int
    map: Map
    runs: Sites  # the successful ones, outliers included
    failed: Array  # at the last level of fidelity
    data: Decomposition
    screening: Screening
    unused: Array  # the runs of useless levels, which the screening sets aside too
    derivatives: Derivatives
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
        x, levels = history.finished()[0], history.levels(run.inputs for run in history.done)
        useless = Agreement.of(history).useless
        count, unused = 1 if useless[1:].all() else len(useless), useless[levels]
        runs, failed = (
            Sites(x, levels, np.full(len(x), VALUE), count, False),
            history.at_level(0)[1],
        )
        joint = all(surrogate.joint for surrogate in surrogates.values())
        data = Decomposition.of(history.problem, history.done, joint)
        screening, derivatives = Screening(*np.zeros((4, len(x)), dtype=bool)), Derivatives()
        if joint:
            screening = screen_levels(runs, data).without(unused)
            derivatives = Derivatives.of(data, runs, ~screening.aside)
        model = cls(
            surrogates, seed, map, runs, failed, data, screening, unused, derivatives, memory
        )
        if joint and model._choices_are_due():
            every_form = [form for forms in data.forms for form in forms]
            return model._with_scales()._fitted(every_form)._with_forms()
        return model._fitted(model.forms)

    @property
    def x(self) -> Array:
        return self.runs.x

    @cached_property
    def groups(self) -> dict[Names, Group]:
        joint = all(surrogate.joint for surrogate in self.surrogates.values())
        return {
            names: self._group({name: self._kind(name) if joint else Kind.PLAIN for name in names})
            for names in arrange(self.data, joint, self.derivatives.slopes)
        }

    @cached_property
    def forms(self) -> list[Form]:
        """The one in use for each expression."""
        return [forms[self.memory.choices.get(_key(forms), 0)] for forms in self.data.forms]

    @cached_property
    def targets(self) -> Targets:
        observed = self.data.observed[:, ~self.screening.aside]
        return Targets.of(self.data.problem, self.forms, observed)

    @property
    def weights(self) -> dict[str, float]:
        """Each surrogate's share of the draws, in the first group."""
        fits = (self.memory.fits[key_of(*names)] for names in self._needed(self.forms))
        return {"gp": 0.0, "dgp": 0.0} | next((fit.weights for fit in fits), {"gp": 1.0})

    @property
    def finds(self) -> Array:
        """The settings of confirmed outliers that are feasible, and better than other runs."""
        objective, confirmed = (
            self.data.problem.sign * self.data.observed[0],
            self.screening.confirmed,
        )
        good = objective < objective[~confirmed & ~self.screening.aside].min(initial=np.inf)
        return self.x[
            confirmed & good & (self.runs.level == 0) & (self.data.observed[1:] >= 0).all(axis=0)
        ]

    def viability(self) -> Viability:
        """A run that gave an error code counts as failed."""
        last = self.runs.level == 0
        failed = np.vstack([self.failed, self.x[last & self.screening.error_codes]])
        return Viability.learn(self.x[last & ~self.screening.aside], failed)

    def ensemble(self, region: Region, hints: Array, effort: Effort) -> Ensemble:
        """A thorough one has longer chains, and longer ones again if they disagree."""
        x, seed = self.x[~self.screening.aside], (self.seed, self.memory.step, 3)
        fittings = list(self._fittings(self.forms, 2).values())

        def drawn() -> Ensemble:
            groups = [sample_states(each, self.surrogates, effort.blocks) for each in fittings]
            blocks = tuple(
                Block(tuple(each[i] for each in groups), self.targets, effort.draws, (*seed, i))
                for i in range(effort.blocks)
            )
            return Ensemble(region, x, self.targets, hints, blocks, effort, self.map)

        if not effort.thorough:
            return drawn()
        for length in [2] if len(x) > MANY_RUNS else [effort.advances, 2 * effort.advances]:
            fittings = lengthen(fittings, self.surrogates, effort.blocks, length, self.map)
            if not r_hat(ensemble := drawn().prepared()) > AGREED:
                break
        return ensemble

    def leave_one_out(self, targets: Targets, states: int, count: int) -> Iterable[list[Values]]:
        """For each state, `Targets.values` from draws of each kept run given the other runs."""
        rng = np.random.default_rng([self.seed, self.memory.step, 6])
        inputs = {name: each[:, ~self.screening.aside] for name, each in self.data.inputs.items()}
        groups = [
            sample_states(each, self.surrogates, states)
            for each in self._fittings(targets.forms, 2).values()
        ]
        for index in range(states):
            draws: dict[str, Array] = {}
            for state in (group[index] for group in groups):
                draws |= state.group.left_out(state.posterior(), count, rng)
            yield list(targets.values(inputs, draws))

    def _needed(self, forms: Iterable[Form]) -> list[Names]:
        wanted = {name for form in forms for name in form.values()}
        return [names for names in self.groups if not wanted.isdisjoint(names)]

    def _fittings(self, forms: Iterable[Form], purpose: int) -> dict[int, Fitting]:
        """Those of the groups that these forms need, by key. `purpose` sets their seeds apart."""
        fits, seed = self.memory.fits, (self.seed, self.memory.step, purpose)
        groups = {key_of(*names): self.groups[names] for names in self._needed(forms)}
        return {key: Fitting(groups[key], fits.get(key, Fit()), (*seed, key)) for key in groups}

    def _fitted(self, forms: Iterable[Form]) -> "Model":
        """With the groups that these forms need brought up to date."""
        fittings = self._fittings(forms, 1).items()
        behind = {key: each for key, each in fittings if not each.fit.is_current(each.group)}
        fits = dict(zip(behind, refit([*behind.values()], self.surrogates, self.map), strict=True))
        return self._remembering(fits, {}, step=self.memory.step + bool(behind))

    def _remembering(self, fits: dict[int, Fit], choices: dict[int, int], **rest: int) -> "Model":
        fits, choices = {**self.memory.fits, **fits}, {**self.memory.choices, **choices}
        return replace(self, memory=replace(self.memory, fits=fits, choices=choices, **rest))

    def _values(self, names: Names) -> dict[str, Array]:
        return {name: self.data.modelled[name][:, ~self.screening.aside] for name in names}

    def _kind(self, name: str) -> int:
        return self.memory.choices.get(key_of("scale", name), Kind.LOG)

    def _direction(self, name: str) -> int:
        """The objective's sign for an output that is all that the objective needs; else 0."""
        alone = any([*form.values()] == [name] for form in self.data.forms[0])
        return self.data.problem.sign * (alone and len(self.data.modelled[name]) == 1)

    def _group(self, wanted: Mapping[str, int]) -> Group:
        """Each output on the kind of scale that is wanted for it, or the nearest that suits it."""
        scales = {}
        for name, values in self._values(tuple(wanted)).items():
            direction, bounds = self._direction(name), self.data.problem.bounds.get(name)
            kind = kinds_for(values, direction)[: wanted[name] + 1][-1]
            scales[name] = Scale.of(values, kind, direction, bounds)
        return Group.of(
            self.runs, self.data.modelled, scales, ~self.screening.aside, self.derivatives.slopes
        )

    def _choices_are_due(self) -> bool:
        memory, keys = self.memory, [_key(forms) for forms in self.data.forms]
        recent = memory.chosen_at <= len(self.x) < selection.AGAIN * memory.chosen_at
        return not (recent and all(key in memory.choices for key in keys))

    def _with_scales(self) -> "Model":
        """Fit each group on each kind of scale, and give each output the best."""
        surrogate, tasks = next(iter(self.surrogates.values())), {}
        objective = self.targets.observed[0]
        for names in self.groups:
            values = self._values(names)
            kinds = max((kinds_for(values[name], self._direction(name)) for name in names), key=len)
            judged = objective <= (np.median(objective) if self._direction(names[0]) else np.inf)
            for kind in kinds if len(kinds) > 1 else ():
                key, group = key_of(kind.name, *names), self._group(dict.fromkeys(names, kind))
                fit, seed = self.memory.fits.get(key, Fit()), (self.seed, self.memory.step, 8, key)
                tasks[key] = (fit, surrogate, group, values, judged, seed)
        trials = list(self.map(selection.try_scale, list(tasks.values())))
        choices = {}
        for name in self.data.modelled:
            if errors := [found[name] for _, found in trials if name in found]:
                present = min(self._kind(name), len(errors) - 1)
                choices[key_of("scale", name)] = selection.best(errors, present)
        fits = {key: fit for key, (fit, _) in zip(tasks, trials, strict=True)}
        return self._remembering(fits, choices)

    def _with_forms(self) -> "Model":
        """The whole of a limit or a worst case must win anew: its own runs hide its creases."""
        choices, kinks = (
            dict.fromkeys(map(_key, self.data.forms), 0),
            has_kinks(self.data.problem.goal.tree),
        )
        for index, forms in enumerate(self.data.forms):
            if len(forms) > 1:
                errors = [self._errors(index, form) for form in forms]
                present = 0 if index or kinks else self.memory.choices.get(_key(forms), 0)
                factor = selection.WINS_WITH_KINKS if kinks and not index else selection.WINS
                choices[_key(forms)] = selection.best(errors, present, factor)
        return self._remembering({}, choices, chosen_at=len(self.x))

    def _errors(self, index: int, form: Form) -> Array:
        targets, count = self.targets.only(index, form), selection.DRAWS
        values = self.leave_one_out(targets, selection.STATES, count)
        draws = np.vstack([targets.evaluate_one(index, each[index], count) for each in values])
        return selection.log_errors(draws, targets.observed[index])


def _key(forms: Sequence[Form]) -> int:
    """That of the choice among an expression's forms."""
    return key_of("form", *("\t".join(form.values()) for form in forms))
