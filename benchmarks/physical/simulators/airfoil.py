"""A wing section at three angles of attack, by NeuralFoil."""

import numpy as np
from scipy.stats import binom

REYNOLDS = 1e6
GUSTS = np.array([-2.0, 0.0, 2.0])  # degrees from the cruise angle
ALONG = np.linspace(0, 1, 8)[:, None]  # where each of Kulfan's weights acts
_X = np.linspace(0, 1, 2001)[:, None]
SHAPES = np.sqrt(_X) * (1 - _X) * binom.pmf(np.arange(8), 7, _X)


def airfoil(thickness, camber, aft_camber, nose, tail, angle):
    """Lift, drag and moment coefficients. Thickness and the cambers are in percent of the chord.

    `nose` and `tail` are the fullness at the two edges, relative to mid-chord.
    """
    import neuralfoil  # slow to import, and optional

    half = nose * (1 - ALONG) ** 2 + 2 * ALONG * (1 - ALONG) + tail * ALONG**2
    half *= thickness / 200 / (SHAPES @ half).max(axis=0)
    # The weights of a parabolic camber line go as the root of x.
    middle = 4 * np.sqrt(ALONG) * (camber + aft_camber * (2 * ALONG - 1)) / 100
    shape = {
        "upper_weights": np.tile(middle + half, len(GUSTS)),
        "lower_weights": np.tile(middle - half, len(GUSTS)),
        "leading_edge_weight": 0.0,
        "TE_thickness": 0.0,
    }
    angles = (angle + GUSTS[:, None]).ravel()
    polar = neuralfoil.get_aero_from_kulfan_parameters(shape, angles, REYNOLDS, model_size="large")
    return {name.lower(): polar[name].reshape(len(GUSTS), -1) for name in ("CL", "CD", "CM")}
