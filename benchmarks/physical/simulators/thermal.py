"""A batch reactor by time steps, and a heat sink by finite volumes."""

import numpy as np

FORMING, SPOILING = (4e3, 2500.0), (6.2e5, 5000.0)  # Arrhenius factors in 1/h, and E/R in K
HEATING, COOLING = 30.0, 6.0  # the adiabatic rise in K, and the jacket's rate in 1/h

CONDUCTIVITY, DENSITY = 100.0, 2700.0  # die-cast aluminium: W/m/K, kg/m³
AIR = 0.027  # conductivity, W/m/K
BUOYANCY = 3.5e9  # g β ΔT / (ν α) of air at 50 K over the room, 1/m³
BASE = 0.01  # m², the area that carries the fins


def reactor(duration, charge, steps=64, **jacket):
    """The percentage of A that is not B at the end of a `batch`."""
    return {"y": sum(batch(duration, charge, steps, **jacket).values())}


def batch(duration, charge, steps=64, **jacket):
    """The percentages of A and of C at the end of A → B → C, by semi-implicit Euler steps.

    The batch starts at `charge`. The jacket's temperatures are spread evenly over the duration.
    """
    step, knots = duration / steps, np.linspace(0, 1, len(jacket))
    shares = [np.interp((np.arange(steps) + 0.5) / steps, knots, row) for row in np.eye(len(knots))]
    feed, product, kelvin = 1.0, 0.0, charge
    for wall in np.transpose(shares) @ np.array([jacket[name] for name in sorted(jacket)]):
        forming, spoiling = (step * a * np.exp(-e / kelvin) for a, e in (FORMING, SPOILING))
        feed = feed / (1 + forming)
        product = (product + forming * feed) / (1 + spoiling)
        kelvin = (kelvin + HEATING * forming * feed + step * COOLING * wall) / (1 + step * COOLING)
    return {"unreacted": 100 * feed, "spoilt": 100 * (1 - feed - product)}


def heat_sink(mass, gap, reach, height, taper, cells=32):
    """The resistance in K/W of upright tapered fins in still air. Lengths are in mm.

    The fins' thickness follows from their mass. The film coefficient is that of Bar-Cohen and
    Rohsenow (1984) for parallel plates, at the local gap.
    """
    gap, reach, height = gap / 1e3, reach / 1e3, height / 1e3
    solid = mass / (DENSITY * BASE * reach)  # the share of the fins' envelope that is metal
    pitch = gap / (1 - solid)
    root, step = 2 * solid * pitch / (1 + taper), reach / cells

    def thickness(cell):
        return root * (1 + (taper - 1) * cell / cells)

    conductance = 0.0  # from a cell's inner face to the air, for each metre of height
    for cell in reversed(range(cells)):
        channel = pitch - thickness(cell + 0.5)
        elenbaas = BUOYANCY * channel**4 / height
        film = AIR / channel / np.sqrt(576 / elenbaas**2 + 2.873 / np.sqrt(elenbaas))
        path = step if cell else step / 2
        conductance = 1 / (
            1 / (conductance + 2 * film * step) + path / (CONDUCTIVITY * thickness(cell))
        )
    return {"y": pitch / (BASE * conductance)}
