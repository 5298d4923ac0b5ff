"""Bringing the chains up to date with the runs, and weighing one surrogate against the other.

A surrogate earns weight by how well it predicted each run before it saw it. When runs arrive all
at once, as imported ones do, the last fifth is held back for that purpose.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp, softmax

from pbo_hpc.surrogates.base import Array, Posterior, Surrogate
from pbo_hpc.surrogates.pathwise import PathwisePosterior

MEMORY = 0.9  # what is left of a score after one more run
SURPRISE = 4.0  # the most that one run can move the log odds


@dataclass(frozen=True)
class Target:
    """One modelled output, standardized."""

    x: Array
    y: Array
    centre: float
    scale: float

    @classmethod
    def standardize(cls, x: Array, values: Array) -> "Target":
        centre, scale = values[0], 1.0
        if spread := np.ptp(values):  # dividing by it first keeps tiny values' squares above zero
            centre, scale = values.mean(), spread * (values / spread).std()
        return cls(x, (values - centre) / scale, float(centre), float(scale))

    def restore(self, y: Array) -> Array:
        return self.centre + self.scale * y


@dataclass(frozen=True)
class Member:
    """One state of one surrogate of one output."""

    surrogate: Surrogate
    target: Target
    state: Array

    def posterior(self) -> Posterior:
        return self.surrogate.condition(self.target.x, self.target.y, self.state)


@dataclass(frozen=True)
class Fit:
    """The chains of one output's surrogates, and how each has scored."""

    chains: Mapping[str, Array] = field(default_factory=dict)
    scores: Array = field(default_factory=lambda: np.zeros(0))
    seen: int = 0  # how many runs the chains have seen
    digest: int = 0  # of those runs

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.chains, softmax(self.scores).tolist(), strict=True))


def refit(
    fit: Fit, surrogates: Mapping[str, Surrogate], target: Target, rng: np.random.Generator
) -> Fit:
    """Carry the chains on to the runs as they are now."""
    x, y = target.x, target.y
    if fit.chains and (fit.seen, fit.digest) == (len(y), _digest(target, len(y))):
        return fit
    chains, scores, seen = dict(fit.chains), fit.scores, fit.seen
    if not chains or fit.digest != _digest(target, seen) or len(y) > 2 * seen:
        # Chains that have seen other data, or far less, can be stuck where those data put them.
        chains, scores, seen = {}, np.zeros(len(surrogates)), len(y)
        if len(surrogates) > 1:
            seen -= len(y) // 5
            chains = {
                name: surrogate.advance(x[:seen], y[:seen], None, rng)
                for name, surrogate in surrogates.items()
            }
    if len(surrogates) > 1 and seen < len(y):
        forecasts = [_forecasts(surrogates[name], target, chains[name], seen) for name in chains]
        for run in np.transpose(forecasts):
            scores = MEMORY * scores + np.maximum(run - run.max(), -SURPRISE)
    chains = {
        name: surrogate.advance(x, y, chains.get(name), rng)
        for name, surrogate in surrogates.items()
    }
    return Fit(chains, scores, len(y), _digest(target, len(y)))


def members(
    fit: Fit,
    surrogates: Mapping[str, Surrogate],
    target: Target,
    count: int,
    sweeps: int,
    rng: np.random.Generator,
) -> list[Member]:
    """`count` states, shared out by weight, from the chains and from `sweeps` more advances.

    The first third of those are left out, as a chain may still be catching up with the last runs.
    """
    edges = np.rint(np.cumsum([0, *fit.weights.values()]) * count).astype(int)
    chosen = []
    for (name, chain), share in zip(fit.chains.items(), np.diff(edges), strict=True):
        stretches = [chain]
        for _ in range(sweeps if share else 0):
            stretches.append(surrogates[name].advance(target.x, target.y, stretches[-1], rng))
        states = np.vstack(stretches[len(stretches) // 3 :])[::-1]
        spaced = np.arange(share) * len(states) // max(share, 1)
        chosen += [Member(surrogates[name], target, state) for state in states[spaced]]
    return chosen


def _forecasts(surrogate: Surrogate, target: Target, chain: Array, first: int) -> Array:
    densities = []
    for state in chain[::-2]:
        posterior = Member(surrogate, target, state).posterior()
        assert isinstance(posterior, PathwisePosterior)  # only the default surrogates are weighed
        densities.append(posterior.log_forecasts(first))
    return logsumexp(densities, axis=0) - np.log(len(densities))


def _digest(target: Target, runs: int) -> int:
    """A checksum of the first runs' settings and of their outputs' order.

    Unlike the outputs themselves, their order is the same however they are standardized.
    """
    order = np.argsort(target.y[:runs], kind="stable")
    return zlib.crc32(order.tobytes(), zlib.crc32(target.x[:runs].tobytes()))
