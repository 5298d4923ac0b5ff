"""Each physical simulator against an answer that does not come from it."""

import numpy as np
import pytest
from scipy.integrate import trapezoid

from benchmarks.physical import truth
from benchmarks.physical.simulators import circuits, dynamics, structures
from benchmarks.physical.studies import STUDIES


def run(name, *values):
    study = STUDIES[name]
    outputs = study.outputs(dict(zip(study.names, np.c_[list(values)], strict=True)))
    return {output: value[:, 0] for output, value in outputs.items()}


def test_the_best_match_is_fanos():
    """For two resonators |Γ| = cosh 2b / cosh 2a, with sinh a - sinh b = 2 sin(π/4) / (R C Δω)
    and tanh 2a / cosh a = tanh 2b / cosh b. Eleven frequencies miss the middle ripple a little.
    """
    optima = STUDIES["matching"].optima()
    for capacitance, least in zip(optima["load_c"], optima["y"], strict=True):
        gap = 2**0.5 / (circuits.LOAD * capacitance * 1e-12 * 2 * np.pi * np.ptp(circuits.BAND))
        b = np.linspace(0, 2, 20001)
        fano = (np.cosh(2 * b) / np.cosh(2 * np.arcsinh(np.sinh(b) + gap))).min()
        assert 0.99 * fano < least <= fano


def test_the_best_diode_fit_is_the_published_one():
    least, _ = truth.polish(STUDIES["diode"], (1.47727 - 1.2) / 0.6, np.full(4, 0.5))
    assert least == pytest.approx(0.773006, abs=2e-6)  # Ćalasan et al. (2020)


def test_a_flat_truss_agrees_with_the_method_of_sections():
    span, depth = 16.0, 2.0
    loads, at = structures.SNOW * span / 4, span * (np.arange(4) + 0.5) / 4

    def moment(x):
        return (loads @ (1 - at / span) * x - np.maximum(x[:, None] - at, 0) @ loads) / depth

    lower, upper = moment(at), -moment(span * np.arange(1, 4) / 4)
    found = run("truss", span, 0, depth, 1, 0.5)
    assert found["reaction"] == pytest.approx(lower.mean() / 1e3)  # the pins allow no stretch
    assert found["stress"][0:7:2] == pytest.approx((lower - lower.mean()) / 1e3)
    assert found["stress"][1:7:2] == pytest.approx(upper / 1e3)
    assert found["buckling"][1:7:2] == pytest.approx(-upper / (np.pi**2 * 210e9 * 1e-6 / 4**2))
    assert found["volume"] == pytest.approx(1e-3 * (16 + 12 + 0.5 * 8 * 8**0.5))


def test_a_uniform_mast_has_a_cantilevers_modes():
    width = (structures.VOLUME / structures.HEIGHT / 2) ** 0.5
    speed = (structures.ALUMINIUM / structures.DENSITY / 12) ** 0.5
    weak = np.array([1.875104, 4.694091]) ** 2 * width * speed / structures.HEIGHT**2 / (2 * np.pi)
    found = run("mast", 0, 2, 1, 1, 0)
    assert found["frequency"][:4] == pytest.approx(np.outer(weak, [1, 2]).ravel(), rel=1e-3)
    assert found["sway"][:4] == pytest.approx([0.783, 1.566, -0.434, -0.868], rel=2e-3)


def test_a_symmetric_airfoil_agrees_with_thin_airfoil_theory():
    found = run("airfoil", 9, 0, 0, 1, 0.5, 0)  # thin, with a fine trailing edge
    assert found["cl"] == pytest.approx(2 * np.pi * np.radians([-2, 0, 2]), abs=0.02)
    assert found["cm"] == pytest.approx([0, 0, 0], abs=0.01)
    assert 1 < found["cd"][1] / (2 * 1.328e-3) < 2.5  # over a laminar flat plate's


def test_the_loops_error_agrees_with_parsevals_theorem():
    s = 1j * np.linspace(1e-6, 20, 40001)
    plant = np.exp(-2 * s) / (1 + 10 * s) / (1 + 3 * s)
    error = plant / s / (1 + plant * 4 * (1 + 1 / (8 * s) + 2 * s / (1 + s / 4)))
    exact = 100 * np.sqrt(trapezoid(np.abs(error) ** 2, s.imag) / np.pi / dynamics.HORIZON)
    assert run("pid", 2, 4, 8, 2)["y"] == pytest.approx(exact, rel=1e-4)
    assert run("pid", 6, 10, 2, 6)["y"] > 1e6


def test_a_muffler_without_tubes_is_one_expansion_chamber(monkeypatch):
    monkeypatch.setattr(dynamics, "LOSS", 0.0)
    shares = np.linspace(0, 1, 7)
    phase = 2 * np.pi * (200 + 1200 * shares) / dynamics.SOUND * 0.5
    exact = 1 / (1 + ((9 - 1 / 9) / 2 * np.sin(phase)) ** 2)
    assert dynamics.transmission(shares, 0.5, 0.3, 0, 0, 0) == pytest.approx(exact)


def test_the_mufflers_noise_is_small_unbiased_and_repeatable():
    study = STUDIES["muffler"]
    points = study.optima().to_dict("records")
    noise = np.array([study.result(point, False)["y"] - point["y"] for point in points])
    assert 1e-3 < noise.std() < 0.2
    assert abs(noise.mean()) < 3 * noise.std() / len(noise) ** 0.5
    assert study.result(points[0], False) == study.result(points[0], False)
