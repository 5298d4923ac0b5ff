"""A wing section's drag and pitching moment at a required lift, by NeuralFoil."""

import neuralfoil
import numpy as np

ANGLES = np.linspace(-4.0, 14.0, 181)


def outline(thickness, camber, camber_at, nose, tail):
    """Points from the trailing edge over the upper side and back, on a NACA camber line."""
    x = (1 - np.cos(np.linspace(0, np.pi, 101))) / 2
    fullness = nose * (1 - x) ** 2 + 2 * x * (1 - x) + tail * x**2
    half = np.sqrt(x) * (1 - x) * fullness
    half *= thickness / 2 / half.max()
    reach = np.where(x < camber_at, camber_at, 1 - camber_at)
    middle = camber * (1 - ((x - camber_at) / reach) ** 2)
    upper, lower = np.column_stack([x, middle + half]), np.column_stack([x, middle - half])
    return np.vstack([upper[::-1], lower[1:]])


def trimmed_section(thickness, camber, camber_at, nose, tail, lift, reynolds):
    """The coefficients at the least angle of attack that gives `lift`."""
    points = outline(thickness, camber, camber_at, nose, tail)
    polar = neuralfoil.get_aero_from_coordinates(points, ANGLES, reynolds, model_size="xlarge")
    above = np.argmax(polar["CL"] >= lift)
    if above == 0:
        raise ValueError(f"no angle from {ANGLES[0]} to {ANGLES[-1]} degrees gives that lift")
    around = slice(above - 1, above + 1)
    curves = {"drag": polar["CD"], "moment": polar["CM"], "angle": ANGLES}
    return {
        name: np.interp(lift, polar["CL"][around], curve[around]) for name, curve in curves.items()
    }
