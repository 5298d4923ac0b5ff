"""All that is learnt from the finished runs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.ensemble import Block, Effort, Ensemble, Map, Region
from pbo_hpc.model.failures import Viability
from pbo_hpc.model.fitting import Fit, Target, members, refit
from pbo_hpc.model.history import Observations
from pbo_hpc.model.memory import Memory
from pbo_hpc.model.outliers import Doubt, absurd, most_surprising
from pbo_hpc.surrogates.base import Array, Surrogate

NEW_DOUBTS = 3  # the most that one step raises; each costs a fit
MANY_RUNS = 300  # beyond these a sweep is dear, and the chains are seldom behind


@dataclass(frozen=True)
class Model:
    surrogates: Mapping[str, Surrogate]
    seed: int
    runs: Observations
    trusted: Array  # (successes,), False for the runs that are set aside
    targets: tuple[Target, ...]  # of the trusted runs: the objective, then the margins
    memory: Memory

    @classmethod
    def learn(
        cls,
        runs: Observations,
        surrogates: Mapping[str, Surrogate],
        memory: Memory,
        seed: int,
        screen: bool,
        checkable: bool,
    ) -> "Model":
        """Fit the runs. Nothing is changed, so looking at a profile alters no later decision.

        To `screen` is to leave out those that can't be believed. A merely surprising one is left
        out only if it is `checkable`: if there are settings right beside it to run.
        """
        aside = absurd(runs)[0] if screen else set()
        doubts = tuple(doubt for doubt in memory.doubts if doubt.stands(runs))
        model = cls._fit(runs, surrogates, memory, seed, aside, doubts)
        if screen and checkable and model.memory.step > memory.step:
            for _ in range(NEW_DOUBTS):
                if not (doubt := model._new_doubt()):
                    break
                doubts += (doubt,)
                model = cls._fit(runs, surrogates, memory, seed, aside, doubts)
        return model

    @property
    def best(self) -> float:
        """The lowest standardized objective among the runs that meet the requirements."""
        y = self.targets[0].y
        feasible = (self.runs.outputs[1:, self.trusted] >= 0).all(axis=0)
        return float(y[feasible].min(initial=y.max()))

    @property
    def doubted(self) -> Array:
        """The settings of the runs that are set aside but worth a check."""
        runs = absurd(self.runs)[1] | {doubt.run for doubt in self.memory.doubts}
        return self.runs.x[[run for run in sorted(runs) if not self.trusted[run]]]

    def viability(self) -> Viability:
        """A run that is set aside counts as failed."""
        failed = np.vstack([self.runs.failed, self.runs.x[~self.trusted]])
        return Viability.learn(self.targets[0].x, failed)

    def ensemble(self, region: Region, hints: Array, effort: Effort, map: Map) -> Ensemble:
        step, objective = self.memory.step, self.targets[0]
        rng = np.random.default_rng([self.seed, step, 2])
        sweeps = min(effort.sweeps, 1) if len(objective.y) > MANY_RUNS else effort.sweeps
        outputs = [
            members(fit, self.surrogates, target, effort.blocks, sweeps, rng)
            for fit, target in zip(self.memory.fits, self.targets, strict=True)
        ]
        blocks = tuple(
            Block(states, effort.draws, (self.seed, step, 3, index))
            for index, states in enumerate(zip(*outputs, strict=True))
        )
        return Ensemble(region, objective.x, objective.y, hints, blocks, effort, map)

    def leave_one_out(self, output: int, states: int) -> Array:
        """Draws (count, trusted runs) of each run's standardized output, given the other runs."""
        rng = np.random.default_rng([self.seed, self.memory.step, 6])
        fit, target = self.memory.fits[output], self.targets[output]
        chosen = members(fit, self.surrogates, target, states, 0, rng)
        return np.vstack([member.posterior().leave_one_out(100, rng) for member in chosen])

    @classmethod
    def _fit(
        cls,
        runs: Observations,
        surrogates: Mapping[str, Surrogate],
        memory: Memory,
        seed: int,
        aside: set[int],
        doubts: tuple[Doubt, ...],
    ) -> "Model":
        trusted = np.ones(len(runs.x), dtype=bool)
        trusted[[*aside, *(doubt.run for doubt in doubts)]] = False
        targets = tuple(Target.standardize(runs.x[trusted], each[trusted]) for each in runs.outputs)
        earlier = (*memory.fits, *[Fit()] * len(targets))[: len(targets)]
        rng = np.random.default_rng([seed, memory.step, 1])
        fits = tuple(
            refit(fit, surrogates, target, rng)
            for fit, target in zip(earlier, targets, strict=True)
        )
        moved = any(new is not old for new, old in zip(fits, earlier, strict=True))
        return cls(
            surrogates, seed, runs, trusted, targets, Memory(memory.step + moved, fits, doubts)
        )

    def _new_doubt(self) -> Doubt | None:
        for output, target in enumerate(self.targets):
            for index, miss in most_surprising(target.y, self.leave_one_out(output, 3)):
                run = int(np.flatnonzero(self.trusted)[index])
                doubt = Doubt.about(self.runs, run, output, miss * target.scale)
                if doubt.stands(self.runs):
                    return doubt
        return None
