"""Bringing the chains up to date with the runs, and weighing one surrogate against the other.

The weights are those of the mixture that best predicted the recent runs before it saw them. This is
stacking (Yao et al. 2018): a surrogate that is sharp, but at times far off, leaves the other a
share. When runs arrive all at once, as imported ones do, the last fifth is held back for this.

Each chain has a seed and is a task of its own, so any process can advance it.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from pbo_hpc.model.groups import Group
from pbo_hpc.model.threads import one_thread
from pbo_hpc.surrogates.base import Array, Posterior, Surrogate

Map = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
Seed = tuple[int, ...]

RECENT = 30  # runs whose forecasts count; the older, the less
PRIOR_RUNS = 0.25  # credited to each surrogate, so that the first forecasts can't decide alone
ITERATIONS = 50  # of expectation maximization, for the weights
BEHIND = 1.15  # chains advance twice as far when the runs have grown by this factor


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
    """The chains of one group's surrogates, and how well each surrogate has predicted."""

    chains: Mapping[str, Array] = field(default_factory=dict)  # each (chains, states, width)
    forecasts: Array = field(default_factory=lambda: np.zeros((0, 1)))  # (runs, surrogates), logs
    seen: int = 0  # how many runs had succeeded when the chains last advanced
    digest: int = 0  # of those runs

    @cached_property
    def weights(self) -> dict[str, float]:
        densities, weights = softmax(self.forecasts, axis=1), np.ones(len(self.chains))
        counts = np.linspace(0, 1, RECENT + 1)[RECENT + 1 - len(densities) :]
        for _ in range(ITERATIONS):
            weights = PRIOR_RUNS + weights * ((counts / (densities @ weights)) @ densities)
        return dict(zip(self.chains, (weights / weights.sum()).tolist(), strict=True))

    @classmethod
    def of(cls, chains: Mapping[str, Array], forecasts: Array, group: Group) -> "Fit":
        return cls(chains, forecasts, len(group.checksums), _digest(group, len(group.checksums)))

    def holds(self, group: Group) -> bool:
        """Chains that have seen other data, or far less, can be stuck where those put them."""
        return len(group.checksums) <= 2 * self.seen and self.digest == _digest(group, self.seen)

    def is_current(self, group: Group) -> bool:
        return self.seen == len(group.checksums) and self.holds(group)

    def shares(self, count: int) -> dict[str, range]:
        """Which of so many states each surrogate is to give."""
        edges = np.rint(np.cumsum([0, *self.weights.values()]) * count).astype(int)
        return dict(zip(self.chains, map(range, edges[:-1], edges[1:]), strict=True))


@dataclass(frozen=True)
class Fitting:
    """A group with its fit, and the seed for the next advance."""

    group: Group
    fit: Fit
    seed: Seed


@dataclass(frozen=True)
class _Task:
    surrogate: Surrogate
    group: Group
    chain: Array | None
    seed: Seed
    first: int  # observations from this one on are forecast before the chain sees them
    lengths: tuple[int, ...]  # of its advances


def refit(fittings: Sequence[Fitting], surrogates: Mapping[str, Surrogate], map: Map) -> list[Fit]:
    """Carry the chains on to the runs as they are now."""
    fittings = [
        each if each.fit.holds(each.group) else replace(each, fit=Fit()) for each in fittings
    ]
    plans = []
    for each in fittings:
        group, fit = each.group, each.fit
        size = len(group.x)
        seen = int((group.runs < fit.seen).sum()) if fit.chains else size - size // 5
        first = seen if len(surrogates) > 1 else size
        lengths = (1, 1) if fit.chains and size > BEHIND * seen else (1,)
        plans.append(_tasks(each, surrogates, first, lengths))
    fits = []
    for each, results in zip(fittings, _carry_out(plans, map), strict=True):
        by_state = (np.vstack([forecast for _, forecast in results[name]]) for name in surrogates)
        forecasts = np.transpose([logsumexp(rows, axis=0, b=1 / len(rows)) for rows in by_state])
        if each.fit.chains:
            forecasts = np.vstack([each.fit.forecasts, forecasts])
        fits.append(Fit.of(_chains(results), forecasts[-RECENT:], each.group))
    return fits


def lengthen(
    fittings: Sequence[Fitting],
    surrogates: Mapping[str, Surrogate],
    count: int,
    length: int,
    map: Map,
) -> list[Fitting]:
    """Advance, by `length`, the chains of the surrogates that have a share in `count` states."""
    plans = []
    for each in fittings:
        used = {name: surrogates[name] for name, share in each.fit.shares(count).items() if share}
        plans.append(_tasks(each, used, len(each.group.x), (length,)))
    return [
        Fitting(
            each.group,
            replace(each.fit, chains={**each.fit.chains, **_chains(results)}),
            (*each.seed, length),
        )
        for each, results in zip(fittings, _carry_out(plans, map), strict=True)
    ]


def sample_states(fitting: Fitting, surrogates: Mapping[str, Surrogate], count: int) -> list[State]:
    """So many states, shared out by weight and spread over the chains, which take turns."""
    chosen = []
    for name, share in fitting.fit.shares(count).items():
        chains = fitting.fit.chains[name]
        for rank, index in enumerate(share):
            state = chains[index % len(chains), -1 - rank * chains.shape[1] // len(share)]
            chosen.append(State(surrogates[name], fitting.group, state))
    return chosen


Plan = Mapping[str, list[_Task]]
Results = Mapping[str, list[tuple[Array, Array]]]


def _tasks(
    fitting: Fitting, surrogates: Mapping[str, Surrogate], first: int, lengths: tuple[int, ...]
) -> Plan:
    return {
        name: [
            _Task(surrogate, fitting.group, chain, (*fitting.seed, kind, index), first, lengths)
            for index, chain in enumerate(fitting.fit.chains.get(name, [None] * surrogate.chains))
        ]
        for kind, (name, surrogate) in enumerate(surrogates.items())
    }


def _carry_out(plans: Sequence[Plan], map: Map) -> list[Results]:
    """The deep GP's tasks are the last and the longest, so they are handed out from the end."""
    tasks = [task for plan in plans for chains in plan.values() for task in chains]
    done = list(map(_advance, tasks[::-1]))
    return [{name: [done.pop() for _ in plan[name]] for name in plan} for plan in plans]


def _chains(results: Results) -> dict[str, Array]:
    return {name: np.array([chain for chain, _ in pairs]) for name, pairs in results.items()}


def _advance(task: _Task) -> tuple[Array, Array]:
    """The new states, and the old ones' log forecasts (states, observations)."""
    surrogate, chain, first = task.surrogate, task.chain, task.first
    x, y, rng = task.group.x, task.group.y, np.random.default_rng(task.seed)
    forecasts = np.empty((1, 0))
    with one_thread():
        if first < len(x):
            if chain is None:
                chain = surrogate.advance(x[:first], y[..., :first], None, rng)
            posteriors = (surrogate.condition(x, y, state) for state in chain[::-2])
            forecasts = np.array([each.log_forecasts(first) for each in posteriors])
        for length in task.lengths:
            chain = surrogate.advance(x, y, chain, rng, length)
    assert chain is not None
    return chain, forecasts


def _digest(group: Group, runs: int) -> int:
    return zlib.crc32(group.checksums[:runs].tobytes())
