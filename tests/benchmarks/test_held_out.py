"""The held-out simulators against independent answers. Don't read this while tuning a method."""

import numpy as np
import pytest
from scipy.optimize import brentq

from benchmarks.physical.held_out import waves
from benchmarks.physical.held_out.amplifier import amplifier


def test_the_absorbers_agree_with_the_equations_of_three_masses():
    masses = np.array([1000.0, 60, 60])
    links = np.array([[1, 0, 0], [1, -1, 0], [1, 0, -1]])
    rates = 2 * np.pi * np.array([25, 20, 26])
    springs, dampers = masses * rates**2, 2 * np.array([0.01, 0.1, 0.2]) * masses * rates
    s = 2j * np.pi * waves.SPEEDS[:, None, None]
    dynamic = s**2 * np.diag(masses) + (links.T * (springs + s * dampers)) @ links
    exact = np.abs(np.linalg.inv(dynamic)[:, 0, 0]) * springs[0]
    assert waves.absorber(120, 20, 26, 0.1, 0.2)["amplitude"][:, 0] == pytest.approx(exact)


def test_a_focused_beam_couples_as_marcuse_says(monkeypatch):
    for name in ("ASTIGMATISM", "DECENTRE", "POINTING"):
        monkeypatch.setattr(waves, name, 0.0)
    fast, slow, fibre = 4 * 1.0, 4 * waves.SLOW_WAIST, waves.FIBRE_WAIST
    sizes = np.prod([2 * waist * fibre / (waist**2 + fibre**2) for waist in (fast, slow)])
    skew = waves.WAVENUMBER * np.radians(2) * fast * fibre / 2
    for offset, tilt, loss in (0, 0, 0), (3, 0, 3**2), (0, 2, skew**2):
        exact = sizes * np.exp(-2 * loss / (fast**2 + fibre**2))
        found = 1 - waves.coupler(1.0, 4, 0, offset, tilt)["y"] / 100
        assert found == pytest.approx(exact, rel=2e-3)


def test_the_amplifier_agrees_with_a_hand_calculation():
    """At the lowest frequency, leaving out the Early effect and high injection."""
    thermal, series = 0.025865, 30.6 * 111 / 110 + 58 / 110
    current = brentq(lambda i: thermal * np.log(i / 4e-16) + i * series - 0.9, 1e-6, 1)
    designs = {"load": 2, "bias": 0.9, "collector": 150, "emitter": 30, "peaking": 20}
    found = amplifier(**{name: [value] * 2 for name, value in designs.items()})
    assert found["current"] == pytest.approx(1e3 * current, rel=0.03)
    assert found["vce"] == pytest.approx(5 - 180 * current, rel=0.01)
    assert 10 ** (found["gain"][0] / 20) == pytest.approx(150 / (series + thermal / current), 0.02)
