"""The default GP and deep GP. `prior` describes the model; this is how its chain advances."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.hmc import Walker, trajectory, whitener
from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import NUGGET, Prior, build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.sites import Sites

STATES = 8
LEAPS = {False: 5, True: 14}  # in a trajectory; the deep GP's steps come out shorter
# The deep GP's chain explores its latent layer slowly, so its states agree more than they should.
WIDENING = {False: 1.0, True: 1.2}
BURN_IN = 6  # sweeps from cold, each of STATES trajectories under a fresh mass matrix
KEPT_SWEEPS = 6  # after those; the first states are spread over them
# Among few runs, one more can move the posterior far, and a chain falls behind. Sweeps are cheap
# then, so below this many runs each advance makes twice as many.
FEW_RUNS = {False: 100, True: 200}
# The most runs that the parameters are sampled from. The posterior is conditioned on all.
# Coarse runs and derivatives reach these early in a campaign, and always get the lesser.
MOST_RUNS, MOST_FROM_COLD = 500, 250
# A chain starts with much noise, in prior deviations. It finds its way down if the runs have none,
# but one that starts by interpolating noise may never find its way up.
NOISY = 2.5
FIRST_STEP = 0.1
FAR = 12.0  # prior standard deviations beyond which θ is not tried, as its exponentials overflow


@dataclass(frozen=True)
class WarpedGP:
    """A chain's row holds θ, then the sampler's step."""

    deep: bool
    joint = True

    def advance(
        self, x: Array | Sites, y: Array, chain: Array | None, rng: np.random.Generator
    ) -> Array:
        runs = Runs.scale(x, y)
        prior = self._prior(runs)
        cold = np.append(np.zeros(prior.size), FIRST_STEP)
        cold[NUGGET] = NOISY
        pace = 2 if len(x) < FEW_RUNS[self.deep] else 1
        if chain is not None and chain.shape[1] == len(cold) and chain[-1, :-1].any():
            sweeps, burnt, kept = [chain], 0, pace
            runs = runs.thinned(MOST_FROM_COLD if prior.extras else MOST_RUNS)
        else:
            sweeps, burnt, kept = [cold[None]], pace * BURN_IN, pace * KEPT_SWEEPS
            runs = runs.thinned(MOST_FROM_COLD)
        if not np.ptp(runs.u, axis=-1).all():
            return np.zeros((STATES, len(cold)))
        for _ in range(burnt + kept):
            sweeps.append(_sweep(prior, runs, sweeps[-1][-1], LEAPS[self.deep], rng))
        return np.vstack(sweeps[-kept:])[kept - 1 :: kept]

    def condition(self, x: Array | Sites, y: Array, state: Array) -> PathwisePosterior:
        runs = Runs.scale(x, y)
        parameters = self._prior(runs).parameters(state[:-1])
        return PathwisePosterior(runs, parameters, WIDENING[self.deep])

    def _prior(self, runs: Runs) -> Prior:
        sites = runs.seen.sites
        return build_prior(sites.x.shape[1], self.deep, sites.levels, sites.derivatives)


def _sweep(prior: Prior, runs: Runs, state: Array, leaps: int, rng: np.random.Generator) -> Array:
    start = Density(prior, runs, state[:-1])
    root = whitener(start.curvature(rng))
    walker = Walker(start.theta, start.value, start.gradient(), state[-1])
    states = []
    for _ in range(STATES):
        walker = trajectory(partial(_target, prior, runs), walker, root, leaps, 0.4, rng)
        states.append(np.append(walker.position, walker.step))
    return np.array(states)


def _target(prior: Prior, runs: Runs, theta: Array) -> tuple[float, Array]:
    if not np.abs(theta).max() < FAR:
        return -np.inf, np.zeros_like(theta)
    try:
        density = Density(prior, runs, theta)
    except np.linalg.LinAlgError:
        return -np.inf, np.zeros_like(theta)
    return density.value, density.gradient()
