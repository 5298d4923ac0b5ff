"""The published methods with pathwise draws in place of Vecchia's, for the baselines.

Both sample the same posterior, and pathwise draws don't drop any conditioning. They are over ten
times quicker, which buys the baselines their seeds. Importing this adds "paper-exact" and the like
to the optimizer's table of methods.
"""

from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.profile import methods
from pbo_hpc.profile.published import method
from pbo_hpc.surrogates.base import Array, Paths, Surrogate
from pbo_hpc.surrogates.published.layer import NUGGET, correlation
from pbo_hpc.surrogates.published.models import PublishedDeepGP, PublishedGP, VecchiaPosterior, pick
from pbo_hpc.surrogates.spectral import spectrum, waves

BATCH = 512
SPECTRA = 3
# Over a trial the deep GP's chain then makes more than the 10,000 sweeps of a long single fit.
SURROGATES = {"gp": PublishedGP(), "dgp": PublishedDeepGP(warm_sweeps=200)}


class ExactPosterior(VecchiaPosterior):
    def paths(self, count: int, rng: np.random.Generator) -> Paths:
        frequencies, variances = _matern_spectrum(self.places.shape[1], rng)
        scales = self.scales(count, rng)
        deviations = np.sqrt(np.tile(variances, 2))[:, None] * scales
        amplitudes = deviations * rng.standard_normal(deviations.shape)
        noise = np.sqrt(NUGGET) * scales * rng.standard_normal((len(self.y), count))
        prior = waves(frequencies, self.places.T).T @ amplitudes
        update = self.exact.solve(self.y[:, None] - prior - noise)

        def draw(places: Array) -> Array:
            prior = waves(frequencies, places.T).T @ amplitudes
            return prior + correlation(places, self.places) @ update

        def in_batches(points: Array, which: Array | None = None, level: int = 0) -> Array:
            batches = np.array_split(self.warp(points), 1 + len(points) // BATCH)
            return pick(np.vstack([draw(batch) for batch in batches]).T, which)

        return in_batches


def _matern_spectrum(dim: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The default kernel's spectrum, with its Matérn part so large that the rest drops out."""
    spectra = [spectrum(dim, rough=1e40, stretch=1.0, rng=rng) for _ in range(SPECTRA)]
    frequencies, variances = (np.concatenate(parts) for parts in zip(*spectra, strict=True))
    return frequencies[variances > 1], variances[variances > 1] / variances.sum()


@dataclass(frozen=True)
class WithExactDraws:
    surrogate: Surrogate
    joint = False
    chains = 1

    def advance(
        self, x: Array, y: Array, chain: Array | None, rng: np.random.Generator, length: int = 1
    ) -> Array:
        return self.surrogate.advance(x, y, chain, rng, length)

    def condition(self, x: Array, y: Array, state: Array) -> ExactPosterior:
        posterior = self.surrogate.condition(x, y, state)
        return ExactPosterior(posterior.places, y, posterior.warp)


for _name, _method in method.METHODS.items():
    _surrogates = {kind: WithExactDraws(each) for kind, each in SURROGATES.items()}
    methods.METHODS[f"{_name}-exact"] = replace(_method, surrogates=_surrogates)
