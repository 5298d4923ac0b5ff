"""Random Fourier features whose tails are heavy enough for noise-free data.

After conditioning on a dense design, what is left of the variance sits at frequencies that plain
sampling almost never draws, and the draws come out far too tight. So the radii are stratified and
the tail is oversampled: frequency i of F takes v = (i + U) / F, the radius whose tail probability
is v⁸, and the weight 8 v⁷ / F.
"""

from math import factorial

import numpy as np
from scipy.special import betaincinv, chdtri

from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.compilation import compiled

POWER = 8
SMOOTH_FREQUENCIES = 48
ROUGH_FREQUENCIES = 64

_COSINE = tuple(np.float32((-1) ** k / factorial(2 * k)) for k in range(6, -1, -1))
_SINE = tuple(np.float32((-1) ** k / factorial(2 * k + 1)) for k in range(6, -1, -1))


def spectrum(
    nodes: int, rough: float, stretch: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Frequencies (F, nodes) and variances (F,) with Σ variance · cos(frequency · r) ≈ blend(r)."""
    smooth_tail, smooth_weight = _strata(SMOOTH_FREQUENCIES, rng)
    rough_tail, rough_weight = _strata(ROUGH_FREQUENCIES, rng)
    # Squared radii: χ² for the squared exponential, nodes · F(nodes, 5) for the Matérn 5/2.
    rough_radii = 5 * stretch * (1 / betaincinv(2.5, nodes / 2, rough_tail) - 1)
    radii = np.sqrt(np.concatenate([chdtri(nodes, smooth_tail), rough_radii]))
    directions = rng.standard_normal((len(radii), nodes))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return radii[:, None] * directions, np.concatenate([smooth_weight, rough * rough_weight])


@compiled
def waves(frequencies: Array, latent: Array) -> Array:
    """Cosines, then sines: (2F, points). Single precision is many times faster, and enough.

    They come from Taylor series at half the angle, which unlike the library's functions vectorize.
    """
    count, size = len(frequencies), latent.shape[1]
    turns = (frequencies / (2 * np.pi)) @ latent
    out = np.empty((2 * count, size), dtype=np.float32)
    for i in range(count):
        phase, cosines, sines = turns[i], out[i], out[count + i]
        for j in range(size):
            half = np.float32(np.pi * (phase[j] - np.rint(phase[j])))
            cosine = sine = np.float32(0)
            for k in range(7):
                cosine = cosine * (half * half) + _COSINE[k]
                sine = sine * (half * half) + _SINE[k]
            sine *= half
            cosines[j] = (cosine - sine) * (cosine + sine)
            sines[j] = (sine + sine) * cosine
    return out


def _strata(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    v = (np.arange(count) + rng.uniform(0.05, 1.0, count)) / count
    weights = v ** (POWER - 1)
    return v**POWER, weights / weights.sum()
