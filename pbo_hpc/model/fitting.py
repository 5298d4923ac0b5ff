"""Bringing the chains up to date with the runs, and weighing one surrogate against the other.

A surrogate earns weight by how well it predicted each run before it saw it. When runs arrive all
at once, as imported ones do, the last fifth is held back for that purpose.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from pbo_hpc.model.groups import Group
from pbo_hpc.model.threads import one_thread
from pbo_hpc.surrogates.base import Array, Posterior, Surrogate

Map = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
Seed = tuple[int, ...]

MEMORY = 0.9  # what is left of a score after one more run, so that the last ten or so count
BEHIND = 1.15  # chains advance twice as far when the runs have grown by this factor
LARGEST_MOVE = 4.0  # of the log odds by one run, so that a single odd run can't decide


@dataclass(frozen=True)
class State:
    """One state of one surrogate's chain, with the group that it is for."""

    surrogate: Surrogate
    group: Group
    parameters: Array

    def posterior(self) -> Posterior:
        return self.surrogate.condition(self.group.x, self.group.y, self.parameters)


@dataclass(frozen=True)
class Fit:
    """The chains of one group's surrogates, and how each has scored."""

    chains: Mapping[str, Array] = field(default_factory=dict)
    scores: Array = field(default_factory=lambda: np.zeros(0))
    seen: int = 0  # how many runs had succeeded when the chains last advanced
    digest: int = 0  # of those runs

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.chains, softmax(self.scores).tolist(), strict=True))

    @classmethod
    def of(cls, chains: Mapping[str, Array], scores: Array, group: Group) -> "Fit":
        return cls(chains, scores, len(group.checksums), _digest(group, len(group.checksums)))

    def holds(self, group: Group) -> bool:
        """Chains that have seen other data, or far less, can be stuck where those put them."""
        return len(group.checksums) <= 2 * self.seen and self.digest == _digest(group, self.seen)

    def is_current(self, group: Group) -> bool:
        return self.seen == len(group.checksums) and self.holds(group)


def refit(task: tuple[Fit, Mapping[str, Surrogate], Group, Seed]) -> Fit:
    """Carry the chains on to the runs as they are now."""
    fit, surrogates, group, seed = task
    x, y, rng = group.x, group.y, np.random.default_rng(seed)
    chains, scores, seen = dict(fit.chains), fit.scores, int((group.runs < fit.seen).sum())
    with one_thread():
        if not fit.holds(group):
            chains, scores, seen = {}, np.zeros(len(surrogates)), len(x)
            if len(surrogates) > 1:
                seen -= len(x) // 5
                chains = {
                    name: surrogate.advance(x[:seen], y[..., :seen], None, rng)
                    for name, surrogate in surrogates.items()
                }
        if len(surrogates) > 1 and seen < len(x):
            forecasts = [_forecasts(surrogates[name], group, chains[name], seen) for name in chains]
            for run in np.transpose(forecasts):
                scores = MEMORY * scores + np.maximum(run - run.max(), -LARGEST_MOVE)
        for _ in range(2 if fit.holds(group) and len(x) > BEHIND * seen else 1):
            chains = {
                name: surrogate.advance(x, y, chains.get(name), rng)
                for name, surrogate in surrogates.items()
            }
    return Fit.of(chains, scores, group)


def sample_states(task: tuple[Fit, Mapping[str, Surrogate], Group, int, int, Seed]) -> list[State]:
    """So many states, shared out by weight, from the chains and from so many more advances.

    The first third of those are left out, as a chain may still be catching up with the last runs.
    """
    fit, surrogates, group, count, advances, seed = task
    edges = np.rint(np.cumsum([0, *fit.weights.values()]) * count).astype(int)
    chosen, rng = [], np.random.default_rng(seed)
    for (name, chain), share in zip(fit.chains.items(), np.diff(edges), strict=True):
        stretches = [chain]
        with one_thread():
            for _ in range(advances if share else 0):
                stretches.append(surrogates[name].advance(group.x, group.y, stretches[-1], rng))
        states = np.vstack(stretches[len(stretches) // 3 :])[::-1]
        spaced = np.arange(share) * len(states) // max(share, 1)
        chosen += [State(surrogates[name], group, state) for state in states[spaced]]
    return chosen


def _forecasts(surrogate: Surrogate, group: Group, chain: Array, first: int) -> Array:
    densities = [
        State(surrogate, group, state).posterior().log_forecasts(first) for state in chain[::-2]
    ]
    return logsumexp(densities, axis=0) - np.log(len(densities))


def _digest(group: Group, runs: int) -> int:
    return zlib.crc32(group.checksums[:runs].tobytes())
