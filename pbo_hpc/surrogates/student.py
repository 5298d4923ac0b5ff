"""What follows from integrating a Gaussian process's variance τ² out under the prior 1 / τ².

`white` holds the outputs after whitening by the covariance's Cholesky factor, runs last. A proper
prior is one more entry there, before the runs.
"""

import numpy as np
from scipy.special import betaln

from pbo_hpc.surrogates.base import Array


def scale_factors(runs: int, count: int, rng: np.random.Generator) -> Array:
    """Draws of τ / |white|."""
    return 1 / np.sqrt(rng.chisquare(runs, count))


def log_forecasts(white: Array, diagonal: Array, first: int) -> Array:
    """The Student-t log density of each run from `first` on, given only the runs before it.

    `diagonal` is the Cholesky factor's.
    """
    earlier = np.arange(first, white.shape[-1])
    squares = np.cumsum(white**2, axis=-1) + 1e-300
    before, after = squares[..., earlier - 1], squares[..., earlier]
    density = 0.5 * (earlier * np.log(before) - (earlier + 1) * np.log(after))
    return density - betaln(0.5, earlier / 2) - np.log(diagonal[first:])
