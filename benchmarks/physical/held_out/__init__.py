"""The problems that are set aside. Don't read or run them while a method is being developed."""

from benchmarks.physical.held_out.amplifier import amplifier
from benchmarks.physical.held_out.waves import absorber, coupler
from benchmarks.physical.study import Limit, Range, Study

HELD_OUT = (
    Study(
        absorber,
        {
            "mass": Range(50, 250, "kg"),
            "low_tuning": Range(15, 24, "Hz"),
            "high_tuning": Range(21, 30, "Hz"),
            "low_damping": Range(0.05, 0.35),
            "high_damping": Range(0.05, 0.35),
        },
        runs=70,
        objective="max(amplitude)",
        held_out=True,
    ),
    Study(
        amplifier,
        {
            "load": Range(2, 6, "pF"),
            "bias": Range(0.78, 0.95, "V"),
            "collector": Range(80, 400, "ohm", log=True),
            "emitter": Range(3, 30, "ohm", log=True),
            "peaking": Range(20, 250, "nH", log=True),
        },
        runs=70,
        objective="max(abs(gain - 20))",
        limits=(
            Limit("power", "5 * current", "<=", 30),
            Limit("headroom", "vce", ">=", 2),
        ),
        held_out=True,
    ),
    Study(
        coupler,
        {
            "fast_waist": Range(0.6, 1.4, "µm"),
            "magnification": Range(2.5, 7),
            "defocus": Range(-400, 200, "µm"),
            "offset": Range(-12, 12, "µm"),
            "tilt": Range(-5, 5, "degrees"),
        },
        runs=60,
        held_out=True,
    ),
)
