"""Test functions on the unit cube. Each takes (points, inputs) with the control first."""

import numpy as np
from scipy.special import expit

HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN3_RATES = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
HARTMANN3_CENTRES = 1e-4 * np.array(
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
)
HARTMANN6_RATES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN6_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def _scaled(unit: np.ndarray, *bounds: tuple[float, float]) -> np.ndarray:
    """One row for each input, in its own range."""
    low, high = np.transpose(bounds)
    return (low + unit * (high - low)).T


def _wells(unit: np.ndarray, rates: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return -np.exp(-(rates * (unit[:, None] - centres) ** 2).sum(-1)) @ HARTMANN_DEPTHS


def branin(unit: np.ndarray) -> np.ndarray:
    c, z = _scaled(unit, (-5, 10), (0, 15))
    valley = z - 5.1 * c**2 / (4 * np.pi**2) + 5 * c / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(c) + 10


def hartmann3(unit: np.ndarray) -> np.ndarray:
    """The control is the standard function's second input."""
    return _wells(unit[:, [1, 0, 2]], HARTMANN3_RATES, HARTMANN3_CENTRES)


def hartmann6(unit: np.ndarray) -> np.ndarray:
    return _wells(unit, HARTMANN6_RATES, HARTMANN6_CENTRES)


def piston7(unit: np.ndarray) -> np.ndarray:
    """A piston's cycle time, against its surface area. The optima lie on the box."""
    area, mass, start, spring, pressure, ambient, filling = _scaled(
        unit,
        (0.005, 0.02),
        (30, 60),
        (0.002, 0.01),
        (1e3, 5e3),
        (9e4, 11e4),
        (290, 296),
        (340, 360),
    )
    force = pressure * area + 19.62 * mass - spring * start / area
    gas = pressure * start * ambient / filling
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def squiggle4(unit: np.ndarray) -> np.ndarray:
    """A narrow winding trench in a flat plain: this project's extension of the 2-D squiggle."""
    c, u = unit[:, 0], unit[:, 1:].mean(1)
    middle = np.sin(2 * np.pi * c**2) / 4 - c / 10 + 0.5
    return -c * u * np.exp(-0.5 * ((u - middle) / 0.1) ** 2) / (0.1 * np.sqrt(2 * np.pi))


def stall6(unit: np.ndarray) -> np.ndarray:
    """A drifting bowl beside a steep rise, as when a flow stalls."""
    c, z, j = unit[:, 0], unit[:, 1:], np.arange(1, 6)
    bowl = ((z - 0.5 - 0.3 * np.sin(2 * c[:, None] + j)) ** 2 / j).sum(1)
    stall = 0.4 * expit(30 * (z[:, 0] + 0.5 * z[:, 1] - 0.85 - 0.6 * c))
    return 0.6 * np.exp(-3 * c) + 0.2 * c + bowl + stall


def jump3(unit: np.ndarray) -> np.ndarray:
    """A bowl cut by a step. Over part of the control's range the optimum is at the step's foot."""
    c, z1, z2 = unit.T
    bowl = 2 * (z1 - 0.3 - 0.4 * c) ** 2 + (z2 - 0.6 + 0.2 * c) ** 2
    return 0.3 * np.cos(4 * c) + bowl + 0.5 * (z1 + 0.3 * z2 > 0.68)


def kink4(unit: np.ndarray) -> np.ndarray:
    """The worst of three load cases. The optimum sits on the crease where they meet."""
    c, z1, z2, z3 = unit.T
    cases = [
        (1.2 - z1) ** 2 + 0.5 * c * z2,
        (0.2 + z1) * (1.5 - c) * (1.1 - 0.6 * z2),
        0.3 + z2**2 + 0.3 * np.sin(3 * c),
    ]
    return np.max(cases, axis=0) + (z3 - 0.2 - 0.5 * c) ** 2


def absorber3(unit: np.ndarray) -> np.ndarray:
    """The highest resonance of a lightly damped machine, against the mass of its absorber."""
    mass, tuning, damping = _scaled(unit, (0.02, 0.25), (0.6, 1.1), (0.02, 0.4))[:, :, None]
    s = 1j * np.linspace(0.5, 1.5, 201)
    link = tuning**2 + 2 * damping * tuning * s
    return np.abs(1 / (1 + 0.02 * s + s**2 + mass * s**2 * link / (link + s**2))).max(axis=1)


def coating4(unit: np.ndarray) -> np.ndarray:
    """Mean visible reflectance, in percent, of three layers, against the glass's index."""
    glass, *depths = _scaled(unit, (1.45, 1.9), (0, 150), (0, 150), (0, 150))[:, :, None]
    wavelength, admittance = np.linspace(420, 680, 14), glass
    for index, depth in zip((1.7, 2.1, 1.38), depths, strict=True):
        turn = 1j * np.tan(2 * np.pi * index * depth / wavelength)
        admittance = (admittance + index * turn) / (1 + admittance * turn / index)
    return 100 * (np.abs((1 - admittance) / (1 + admittance)) ** 2).mean(axis=1)


def ackley4(unit: np.ndarray) -> np.ndarray:
    """Ackley's rippled funnel, near its tip, which drifts with the control."""
    x = 3 * (unit - 0.4 - unit[:, :1] * [0, 0.3, -0.2, 0.1])
    funnel = 20 * (1 - np.exp(-0.2 * np.sqrt((x**2).mean(1))))
    return funnel + np.e - np.exp(np.cos(2 * np.pi * x).mean(1))


def michalewicz5(unit: np.ndarray) -> np.ndarray:
    """Michalewicz's valleys in a plain, at a steepness of 1."""
    x = np.pi * unit
    return -(np.sin(x) * np.sin(np.arange(1, 6) * x**2 / np.pi) ** 2).sum(1)
