"""A matching network, and the fit of a solar cell's model to measurements."""

import numpy as np
from scipy.special import wrightomega

BAND = np.linspace(80e6, 125e6, 11)  # Hz
SOURCE, LOAD = 50.0, 75.0  # ohm

# A 57 mm silicon cell at 33 °C, measured by Easwarakhanthan et al. (1986).
THERMAL_VOLTAGE = 8.617333e-5 * 306.15
VOLTS = 1e-4 * np.r_[
    -2057, -1291, -588, 57, 646, 1185, 1678, 2132, 2545, 2924, 3269, 3585, 3873,
    4137, 4373, 4590, 4784, 4960, 5119, 5265, 5398, 5521, 5633, 5736, 5833, 5900,
]  # fmt: skip
AMPERES = 1e-4 * np.r_[
    7640, 7620, 7605, 7605, 7600, 7590, 7570, 7570, 7555, 7540, 7505, 7465, 7385,
    7280, 7065, 6755, 6320, 5730, 4990, 4130, 3165, 2120, 1035, -100, -1230, -2100,
]  # fmt: skip


def matching(load_c, shunt_l, series_l, series_c, turns, band=BAND):
    """The reflection of a transformer and an LC ladder before an RC load; in pF and nH."""
    s = 2j * np.pi * band[:, None]
    impedance = 1 / (1 / LOAD + s * load_c * 1e-12 + 1 / (s * shunt_l * 1e-9))
    impedance += s * series_l * 1e-9 + 1 / (s * series_c * 1e-12)
    impedance *= turns**2
    reflection = (impedance - SOURCE) / (impedance + SOURCE)
    return {"re": reflection.real, "im": reflection.imag}


def diode(ideality, photocurrent, saturation, series, shunt):
    """The single-diode model's current less the measured one, in mA; `saturation` is in µA.

    I = Iph - I0 (exp((V + I Rs) / (n Vt)) - 1) - (V + I Rs) / Rsh, solved by Lambert's W.
    """
    volts, slope, dark = VOLTS[:, None], ideality * THERMAL_VOLTAGE, saturation * 1e-6
    share = shunt / (series + shunt)
    exponent = share * (volts + series * (photocurrent + dark)) / slope
    lambert = wrightomega(np.log(share * series * dark / slope) + exponent)
    current = share * (photocurrent + dark - volts / shunt) - slope / series * lambert
    return {"misfit": 1e3 * (current - AMPERES[:, None])}
