"""All that is learnt from the finished runs, and the part of it that carries over between steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.profile.ensemble import Block, Effort, Ensemble, Map, Region
from pbo_hpc.profile.failures import Viability
from pbo_hpc.profile.fitting import Fit, Target, members, refit
from pbo_hpc.profile.history import Observations
from pbo_hpc.space import Space
from pbo_hpc.surrogates.base import Array, Surrogate

HINTS = 16

# For the objective, then for each requirement on outputs: its surrogates by name.
Surrogates = Sequence[Mapping[str, Surrogate]]


@dataclass(frozen=True)
class Memory:
    step: int  # how many times the chains have advanced
    fits: tuple[Fit, ...]  # one for each modelled output
    hints: Array  # minimizers at the last decision

    @classmethod
    def blank(cls, outputs: int, dim: int) -> "Memory":
        return cls(0, (Fit(),) * outputs, np.empty((0, dim)))

    def after(self, candidates: Array) -> "Memory":
        """With some of each slice's candidates as the next search's starting points."""
        spaced = candidates[:, :: max(1, candidates.shape[1] // HINTS)]
        return replace(self, hints=spaced.reshape(-1, candidates.shape[2]))

    def pack(self) -> dict[str, Array]:
        arrays = {"step": np.array([self.step]), "minimizers": self.hints}
        for output, fit in enumerate(self.fits):
            if fit.chains:
                arrays[f"scores_{output}"] = np.array([fit.seen, fit.digest, *fit.scores])
                arrays |= {f"chain_{output}_{name}": chain for name, chain in fit.chains.items()}
        return arrays

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array], surrogates: Surrogates) -> "Memory":
        fits = []
        for output, names in enumerate(surrogates):
            if f"scores_{output}" not in arrays:
                fits.append(Fit())
                continue
            seen, digest, *scores = arrays[f"scores_{output}"]
            chains = {name: np.asarray(arrays[f"chain_{output}_{name}"]) for name in names}
            fits.append(Fit(chains, np.array(scores), int(seen), int(digest)))
        return cls(int(arrays["step"][0]), tuple(fits), np.asarray(arrays["minimizers"]))


@dataclass(frozen=True)
class Model:
    surrogates: Surrogates
    targets: tuple[Target, ...]
    region: Region
    memory: Memory
    best: float  # the lowest standardized output among the runs that meet the requirements
    seed: int

    @classmethod
    def learn(
        cls, space: Space, runs: Observations, surrogates: Surrogates, memory: Memory, seed: int
    ) -> "Model":
        """A pure function of its arguments, so looking at a profile changes no later decision."""
        rng = np.random.default_rng([seed, memory.step, 1])
        targets = tuple(Target.standardize(runs.x, values) for values in (runs.y, *runs.margins))
        fits = tuple(
            refit(*each, rng) for each in zip(memory.fits, surrogates, targets, strict=True)
        )
        moved = any(new is not old for new, old in zip(fits, memory.fits, strict=True))
        feasible = targets[0].y[(runs.margins >= 0).all(axis=0)]
        return cls(
            surrogates,
            targets,
            Region(space, Viability.learn(runs.x, runs.failed)),
            Memory(memory.step + moved, fits, memory.hints),
            best=float(feasible.min(initial=targets[0].y.max())),
            seed=seed,
        )

    def ensemble(self, effort: Effort, map: Map) -> Ensemble:
        step = self.memory.step
        rng = np.random.default_rng([self.seed, step, 2])
        outputs = [
            members(*each, effort.blocks, effort.sweeps, rng)
            for each in zip(self.memory.fits, self.surrogates, self.targets, strict=True)
        ]
        blocks = tuple(
            Block(states, effort.draws, (self.seed, step, 3, index))
            for index, states in enumerate(zip(*outputs, strict=True))
        )
        objective = self.targets[0]
        return Ensemble(
            self.region, objective.x, objective.y, self.memory.hints, blocks, effort, map
        )

    def leave_one_out(self) -> Array:
        """Draws (count, runs) of each run's objective, given the other runs."""
        rng = np.random.default_rng([self.seed, self.memory.step, 6])
        states = members(self.memory.fits[0], self.surrogates[0], self.targets[0], 8, 0, rng)
        return np.vstack([member.posterior().leave_one_out(100, rng) for member in states])
