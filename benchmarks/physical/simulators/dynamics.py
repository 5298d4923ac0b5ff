"""A control loop that can go unstable, and an exhaust silencer."""

import zlib
from functools import cache

import numpy as np
from scipy.linalg import expm
from scipy.signal import tf2ss

LAGS, HORIZON = (10.0, 3.0), 80.0  # the plant's time constants and the test's length, s
FILTER = 8.0  # the derivative time over its filter's time constant
DOUBLINGS = 11  # the test has 2¹¹ time steps
DELAY = tf2ss([1, -20, 180, -840, 1680], [1, 20, 180, 840, 1680])  # Padé's fourth-order exp(-s)

SOUND = 450.0  # m/s in warm exhaust
LOSS = 0.015  # attenuation over wavenumber
EXPANSION = 9.0  # the chamber's area over the pipe's
NOISE_BAND = (200.0, 1400.0)  # Hz
SAMPLES = 200  # frequencies in one run
_gauss_rule = cache(np.polynomial.legendre.leggauss)


def pid(delay, gain, integral_time, derivative_time):
    """The rms error, in percent of a load step, of a PID loop on two lags and a dead time."""
    # The states are the two lags, the integral, the filter, the load, and four of the delay.
    inner, error, integral, filtered, load = np.eye(9)[:5]
    delay, gain, reset, rate = (
        each[:, None] for each in (delay, gain, integral_time, derivative_time)
    )
    valve = load - gain * (error + integral / reset + FILTER * (error - filtered))
    a, b, c, d = DELAY
    rates = np.zeros((len(delay), 9, 9))
    rates[:, 0] = (c @ np.eye(9)[5:] + d * valve - inner) / LAGS[0]
    rates[:, 1], rates[:, 2] = (inner - error) / LAGS[1], error
    rates[:, 3] = (error - filtered) * FILTER / rate
    rates[:, 5:] = (a @ np.eye(9)[5:] + b * valve[:, None]) / delay[:, None]
    step, squares = expm(rates * HORIZON / 2**DOUBLINGS), np.outer(error, error)
    for _ in range(DOUBLINGS):
        step, squares = step @ step, squares + step.mT @ squares @ step
    return {"y": 100 * np.sqrt(squares[:, 4, 4] / 2**DOUBLINGS)}


def muffler(length, baffle_at, inlet, outlet, neck, frequencies=400):
    """The level in dB of broadband noise after a two-chamber silencer, by converged quadrature."""
    nodes, weights = _gauss_rule(frequencies)
    power = transmission((nodes[:, None] + 1) / 2, length, baffle_at, inlet, outlet, neck)
    return {"y": 100 + 10 * np.log10(weights @ power / 2)}


def sampled_muffler(**design):
    """The same from a stratified random sample of frequencies, which each design repeats."""
    rng = np.random.default_rng(zlib.crc32(np.array(list(design.values())).tobytes()))
    shares = (np.arange(SAMPLES) + rng.random(SAMPLES))[:, None] / SAMPLES
    return {"y": 100 + 10 * np.log10(transmission(shares, **design).mean(axis=0))}


def transmission(shares, length, baffle_at, inlet, outlet, neck):
    """The power passed at these shares of the band, by plane-wave transfer matrices.

    The inlet, the outlet and the neck through the baffle reach into the chambers, by shares of
    each chamber's length. The ring around each tube is a quarter-wave resonator.
    """
    wave = 2 * np.pi * np.interp(shares, (0, 1), NOISE_BAND) / SOUND * (1 - 1j * LOSS)
    first, second = length * baffle_at, length * (1 - baffle_at)
    sections = [  # from the outlet: a ring's depth, then a duct's length and area
        (outlet * second, (1 - outlet - neck) * second, EXPANSION),
        (neck * second, neck * length, 1.0),
        (neck * first, (1 - inlet - neck) * first, EXPANSION),
        (inlet * first, 0.0, 1.0),
    ]
    pressure = flow = 1.0
    for ring, duct, area in sections:
        flow = flow + 1j * (EXPANSION - 1) * np.tan(wave * ring) * pressure
        cos, sin = np.cos(wave * duct), 1j * np.sin(wave * duct)
        pressure, flow = cos * pressure + sin * flow / area, sin * area * pressure + cos * flow
    return np.abs(2 / (pressure + flow)) ** 2
