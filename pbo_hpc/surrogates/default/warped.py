"""The default GP and deep GP. `prior` describes the model; this is how its chain advances."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.default.hmc import Sampler
from pbo_hpc.surrogates.default.likelihood import Density
from pbo_hpc.surrogates.default.pathwise import PathwisePosterior
from pbo_hpc.surrogates.default.prior import NUGGET, Prior, build_prior
from pbo_hpc.surrogates.default.scaling import Runs
from pbo_hpc.surrogates.sites import Sites

STATES = 4  # that an advance gives
LEAPS = {False: 5, True: 14}  # in a trajectory; the deep GP's steps come out shorter
WARM_UP, WARM_UP_FROM_COLD = 2, 40  # trajectories
# Among few runs, one more can move the posterior far, and a chain falls behind. Trajectories are
# cheap then, so below this many runs each advance makes twice as many.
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
    chains = 2

    def advance(
        self,
        x: Array | Sites,
        y: Array,
        chain: Array | None,
        rng: np.random.Generator,
        length: int = 1,
    ) -> Array:
        runs = Runs.scale(x, y)
        prior = self._prior(runs)
        pace = 2 if len(x) < FEW_RUNS[self.deep] else 1
        if chain is not None and chain.shape[1] == prior.size + 1 and chain[-1, :-1].any():
            theta, step, warm_up, spacing = chain[-1, :-1], chain[-1, -1], WARM_UP * length, pace
            runs = runs.thinned(MOST_FROM_COLD if prior.extras else MOST_RUNS)
        else:
            theta, step = NOISY * np.eye(1, prior.size, NUGGET)[0], FIRST_STEP
            warm_up, spacing, runs = WARM_UP_FROM_COLD, 2 * pace, runs.thinned(MOST_FROM_COLD)
        if not np.ptp(runs.u, axis=-1).all():
            return np.zeros((STATES * length, prior.size + 1))
        sampler = Sampler(
            partial(_target, prior, runs),
            lambda theta: Density(prior, runs, theta).curvature(rng),
            LEAPS[self.deep],
        )
        thetas, step = sampler.sample(theta, step, pace * warm_up, spacing * STATES * length, rng)
        return np.insert(thetas[spacing - 1 :: spacing], prior.size, step, axis=1)

    def condition(self, x: Array | Sites, y: Array, state: Array) -> PathwisePosterior:
        runs = Runs.scale(x, y)
        parameters = self._prior(runs).parameters(state[:-1])
        return PathwisePosterior(runs, parameters)

    def _prior(self, runs: Runs) -> Prior:
        sites = runs.seen.sites
        return build_prior(sites.x.shape[1], self.deep, sites.levels, sites.derivatives)


def _target(prior: Prior, runs: Runs, theta: Array) -> tuple[float, Array]:
    if not np.abs(theta).max() < FAR:
        return -np.inf, np.zeros_like(theta)
    try:
        density = Density(prior, runs, theta)
    except np.linalg.LinAlgError:
        return -np.inf, np.zeros_like(theta)
    return density.value, density.gradient()
