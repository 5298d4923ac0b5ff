"""The GP and the two-layer deep GP of Kyger et al. (arXiv:2512.23581), with `deepgp`'s priors.

    GP        y ~ GP(0, τ² k(x / √θ))                       one θ for each input
    deep GP   w_j ~ GP(0, k(x / √θ_j)),  y ~ GP(0, τ² k(w / √θ_y))    one latent node w_j for each

Both interpolate the runs, so they suit only simulators without noise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from pbo_hpc.surrogates import student
from pbo_hpc.surrogates.base import Array, Paths, Posterior
from pbo_hpc.surrogates.published.layer import NUGGET, Dense, Layer, correlation
from pbo_hpc.surrogates.published.neighbours import nearest_predecessors
from pbo_hpc.surrogates.published.samplers import elliptical_slice, sliding_metropolis
from pbo_hpc.surrogates.published.vecchia import Vecchia

PRIOR_SHAPE = 1.5  # each θ has a gamma prior with this shape, and one of these rates
GP_RATE, LATENT_RATE, OUTER_RATE = 2.6, 0.975, 0.65
FIRST_THETA = 0.5
DRAW_NEIGHBOURS = 50
STATES = 8
BATCH = 256  # points warped at a time, to stay in the processor's cache


class VecchiaPosterior(Posterior):
    """The output layer given the runs. `warp` takes points to their places in that layer."""

    def __init__(self, places: Array, y: Array, warp: Callable[[Array], Array]) -> None:
        self.places, self.y, self.warp = places, y, warp
        self.exact = Dense.build(places)

    def coefficients(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        return {"seed": np.array([rng.integers(2**63), count])}

    def paths_of(self, coefficients: Mapping[str, Array]) -> Paths:
        """Unlike pathwise draws, these are joint only within a call: ask for all points at once."""
        seed, count = coefficients["seed"].tolist()

        def draw(points: Array, which: Array | None = None, level: int = 0) -> Array:
            rng = np.random.default_rng(seed)
            order = rng.permutation(len(points))
            places = np.vstack([self.places, self.warp(points[order])])
            neighbours = nearest_predecessors(places, DRAW_NEIGHBOURS, known=len(self.y))
            normals = rng.standard_normal((len(points), count)) * self.scales(count, rng)
            draws = Vecchia.build(places, neighbours, NUGGET).colour(normals, self.y)
            return pick(draws[np.argsort(order)].T, which)

        return draw

    def leave_one_out(self, count: int, rng: np.random.Generator) -> Array:
        precisions = self.exact.precisions()
        mean = self.y - self.exact.solve(self.y) / precisions
        normals = rng.standard_normal((count, len(self.y)))
        return mean + normals * self.scales(count, rng)[:, None] / np.sqrt(precisions)

    def log_forecasts(self, first: int) -> Array:
        return student.log_forecasts(self.exact.whiten(self.y), self.exact.spread, first)

    def scales(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of τ."""
        size = np.linalg.norm(self.exact.whiten(self.y))
        return size * student.scale_factors(len(self.y), count, rng)


def pick(draws: Array, which: Array | None) -> Array:
    """The draws that a call of `Paths` asks for."""
    return draws if which is None else np.take_along_axis(draws, which, axis=0)


@dataclass(frozen=True)
class PublishedGP:
    """A state is the θ of each input."""

    cold_sweeps: int = 500
    warm_sweeps: int = 16
    states: int = STATES
    joint = False
    chains = 1

    def advance(
        self, x: Array, y: Array, chain: Array | None, rng: np.random.Generator, length: int = 1
    ) -> Array:
        layer = Layer.over(x)
        if chain is not None and chain.shape[1] == x.shape[1]:
            theta, kept = (
                chain[-1].copy(),
                _kept(self.warm_sweeps, self.states, length, burn=length > 1),
            )
        else:
            theta = np.full(x.shape[1], FIRST_THETA)
            kept = _kept(self.cold_sweeps, self.states, length, burn=True)

        def log_likelihood(column: int, value: float) -> float:
            trial = theta.copy()
            trial[column] = value
            return layer.log_marginal(x / np.sqrt(trial), y)

        states, current = [], log_likelihood(0, theta[0])
        for keep in kept:
            for column, value in enumerate(theta):
                theta[column], current = _step_theta(
                    partial(log_likelihood, column), value, current, GP_RATE, rng
                )
            if keep:
                states.append(theta.copy())
        return np.array(states)

    def condition(self, x: Array, y: Array, state: Array) -> Posterior:
        return VecchiaPosterior(x / np.sqrt(state), y, lambda points: points / np.sqrt(state))


@dataclass
class _DeepState:
    """The deep GP's unknowns. `latent` is (dim, runs), and `x` the runs that it belongs to."""

    x: Array
    outer_theta: float
    theta: Array
    latent: Array

    @classmethod
    def unpack(cls, x: Array, row: Array) -> "_DeepState | None":
        """A stored state, carried to any runs added since; None if it is from other runs."""
        dim = x.shape[1]
        runs, rest = divmod(len(row) - dim - 2, dim)
        if rest or not 0 < runs <= len(x) or abs(row[0] - _fingerprint(x[:runs])) > 1e-9:
            return None
        old = cls(x[:runs], row[1], row[2 : dim + 2].copy(), row[dim + 2 :].reshape(dim, runs))
        added = old.kriging()(x[runs:]).T if runs < len(x) else np.empty((dim, 0))
        return cls(x, old.outer_theta, old.theta, np.hstack([old.latent, added]))

    def pack(self) -> Array:
        return np.hstack([_fingerprint(self.x), self.outer_theta, self.theta, *self.latent])

    def kriging(self) -> Callable[[Array], Array]:
        """The function from points to the mean of the latent nodes there."""
        lengths = np.sqrt(self.theta)
        weights = [
            Dense.build(self.x / length).solve(node)
            for length, node in zip(lengths, self.latent, strict=True)
        ]

        def mean(points: Array) -> Array:
            latent = np.empty(points.shape)
            for start in range(0, len(points), BATCH):
                rows = slice(start, start + BATCH)
                for node, length in enumerate(lengths):
                    kernel = correlation(points[rows] / length, self.x / length)
                    latent[rows, node] = kernel @ weights[node]
            return latent

        return mean

    def sweep(self, layer: Layer, y: Array, rng: np.random.Generator) -> None:
        """Update every unknown once."""

        def outer(theta: float) -> float:
            return layer.log_marginal(self.latent.T / np.sqrt(theta), y)

        def inner(node: int, theta: float) -> float:
            return layer.log_density(self.x / np.sqrt(theta), self.latent[node])

        def moved(node: int, values: Array) -> float:
            latent = self.latent.copy()
            latent[node] = values
            return layer.log_marginal(latent.T / np.sqrt(self.outer_theta), y)

        self.outer_theta, fit = _step_theta(
            outer, self.outer_theta, outer(self.outer_theta), OUTER_RATE, rng
        )
        for node, theta in enumerate(self.theta):
            self.theta[node], _ = _step_theta(
                partial(inner, node), theta, inner(node, theta), LATENT_RATE, rng
            )
            prior = layer.covariance(self.x / np.sqrt(self.theta[node]))
            draw = prior.colour(rng.standard_normal((len(y), 1)))[:, 0]
            self.latent[node], fit = elliptical_slice(
                partial(moved, node), self.latent[node], fit, draw, rng
            )


@dataclass(frozen=True)
class PublishedDeepGP:
    """A state is a fingerprint of the runs, θ_y, each θ_j, and each w_j at the runs."""

    cold_sweeps: int = 2000
    warm_sweeps: int = 40
    states: int = STATES
    joint = False
    chains = 1

    def advance(
        self, x: Array, y: Array, chain: Array | None, rng: np.random.Generator, length: int = 1
    ) -> Array:
        state = None if chain is None else _DeepState.unpack(x, chain[-1])
        if state is None:
            state = _DeepState(x, FIRST_THETA, np.full(x.shape[1], FIRST_THETA), x.T.copy())
            kept = _kept(self.cold_sweeps, self.states, length, burn=True)
        else:
            kept = _kept(self.warm_sweeps, self.states, length, burn=length > 1)
        layer, states = Layer.over(x), []
        for keep in kept:
            state.sweep(layer, y, rng)
            if keep:
                states.append(state.pack())
        return np.array(states)

    def condition(self, x: Array, y: Array, state: Array) -> Posterior:
        deep = _DeepState.unpack(x, state)
        if deep is None:
            raise ValueError("this state belongs to other runs; advance the chain first")
        kriging, length = deep.kriging(), np.sqrt(deep.outer_theta)
        return VecchiaPosterior(deep.latent.T / length, y, lambda points: kriging(points) / length)


def _kept(sweeps: int, states: int, length: int, burn: bool) -> Array:
    """For each sweep, whether to keep its state. Burning discards the first half."""
    sweeps, states = length * sweeps, length * states
    kept = np.zeros(sweeps, dtype=bool)
    kept[np.linspace(sweeps - 1, sweeps // 2 if burn else 0, states, False, dtype=int)] = True
    return kept


def _step_theta(
    log_likelihood: Callable[[float], float],
    theta: float,
    current: float,
    rate: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The next θ under its gamma prior, and its log likelihood; `current` is this θ's."""

    def log_prior(value: float) -> float:
        return (PRIOR_SHAPE - 1) * np.log(value) - rate * value

    theta, density = sliding_metropolis(
        lambda value: log_likelihood(value) + log_prior(value),
        theta,
        current + log_prior(theta),
        rng,
    )
    return theta, density - log_prior(theta)


def _fingerprint(x: Array) -> float:
    return float(np.cos(np.arange(x.size)) @ x.ravel())
