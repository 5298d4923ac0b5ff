"""A machine with two vibration absorbers, and a laser diode coupled into a fibre."""

import numpy as np

MACHINE, RESONANCE, DAMPING = 1000.0, 25.0, 0.01  # kg, Hz, and the share of critical
SPEEDS = np.linspace(15.0, 33.0, 31)  # Hz

WAVENUMBER = 2 * np.pi / 1.31  # per µm
FOCAL = 1000.0  # µm
SLOW_WAIST, FIBRE_WAIST = 1.6, 4.6  # µm
ASTIGMATISM = 4.0  # µm: how far the slow axis's waist lies behind the laser's facet
DECENTRE = 1.0  # µm: how far the laser is off the lens's axis, along the fast axis
POINTING = np.radians(6.0)  # of the laser's beam, along the fast axis


def absorber(mass, low_tuning, high_tuning, low_damping, high_damping):
    """The machine's amplitude over its static deflection, at each running speed."""
    s = 1j * SPEEDS[:, None]
    stiffness = RESONANCE**2 + 2 * DAMPING * RESONANCE * s + s**2
    for tuning, damping in (low_tuning, low_damping), (high_tuning, high_damping):
        link = tuning**2 + 2 * damping * tuning * s
        stiffness = stiffness + mass / 2 / MACHINE * s**2 * link / (link + s**2)
    return {"amplitude": np.abs(RESONANCE**2 / stiffness)}


def coupler(fast_waist, magnification, defocus, offset, tilt):
    """The percentage of a Gaussian beam that misses a single-mode fibre behind a thin lens."""
    before, after = FOCAL * (1 + 1 / magnification), FOCAL * (1 + magnification) + defocus
    height = DECENTRE + POINTING * before  # of the beam's centre, at the lens
    slope = POINTING - height / FOCAL
    shift, skew = height + slope * after - offset, slope - np.radians(tilt)
    fast = _overlap(fast_waist, before, after, shift, skew)
    return {"y": 100 * (1 - fast * _overlap(SLOW_WAIST, before + ASTIGMATISM, after, 0, 0))}


def _overlap(waist, before, after, shift, skew):
    """The coupled power along one axis, of exp(-a x² - i k skew x) and exp(-b (x + shift)²)."""
    beam = 1 / (1 / (before + 0.5j * WAVENUMBER * waist**2) - 1 / FOCAL) + after
    a, b = 0.5j * WAVENUMBER / beam, FIBRE_WAIST**-2
    exponent = (b * shift + 0.5j * WAVENUMBER * skew) ** 2 / (a + b) - b * shift**2
    return 2 * np.sqrt(a.real * b) / np.abs(a + b) * np.exp(2 * exponent.real)
