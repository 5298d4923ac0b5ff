"""The physical problems. They are frozen: a change to one voids its baselines."""

from benchmarks.physical.held_out import HELD_OUT
from benchmarks.physical.simulators import airfoil, circuits, dynamics, structures
from benchmarks.physical.study import Limit, Range, Study

DEVELOPMENT = (
    Study(
        circuits.matching,
        {
            "load_c": Range(20, 60, "pF"),
            "shunt_l": Range(30, 160, "nH", log=True),
            "series_l": Range(50, 200, "nH", log=True),
            "series_c": Range(12, 50, "pF", log=True),
            "turns": Range(0.7, 1.4),
        },
        runs=70,
        objective="max(hypot(re, im))",
    ),
    Study(
        structures.truss,
        {
            "span": Range(12, 24, "m"),
            "rise": Range(1, 7, "m"),
            "depth": Range(0.5, 3, "m"),
            "lower_area": Range(0.4, 2.5, log=True),
            "web_area": Range(0.2, 1.5, log=True),
        },
        runs=60,
        # The mass in kg once every bar is scaled up to meet stress, buckling and sag.
        objective=(
            "7850 * volume * max(max(abs(stress)) / 160, sqrt(2 * max(buckling)), sag / 1.25)"
        ),
        limits=(Limit("thrust", "reaction", "<=", 120),),
    ),
    Study(
        circuits.diode,
        {
            "ideality": Range(1.2, 1.8),
            "photocurrent": Range(0.72, 0.80, "A"),
            "saturation": Range(0.005, 10, "µA", log=True),
            "series": Range(0.01, 0.07, "ohm"),
            "shunt": Range(15, 300, "ohm", log=True),
        },
        runs=70,
        objective="rms(misfit)",
    ),
    Study(
        airfoil.airfoil,
        {
            "thickness": Range(9, 18, "%"),
            "camber": Range(0, 5, "%"),
            "aft_camber": Range(-3, 3, "%"),
            "nose": Range(0.6, 1.4),
            "tail": Range(0.3, 1.3),
            "angle": Range(1, 6, "degrees"),
        },
        runs=70,
        objective="10000 * mean(cd)",
        limits=(Limit("lift", "cl[1]", ">=", 0.7), Limit("moment", "min(cm)", ">=", -0.06)),
    ),
    Study(
        structures.mast,
        {
            "payload": Range(1, 10, "kg"),
            "aspect": Range(0.5, 2.5, log=True),
            "depth_taper": Range(0.15, 1),
            "width_taper": Range(0.15, 1),
            "bulge": Range(-0.2, 0.6),
        },
        runs=60,
        # The tip's rms motion in mm, by Miles's equation, for 0.001 g²/Hz and 2% damping.
        objective="49.2 * sqrt(sum(sway**2 / frequency**3))",
        rough_parts=True,
    ),
    Study(
        dynamics.pid,
        {
            "delay": Range(1.5, 6, "s"),
            "gain": Range(0.5, 10, log=True),
            "integral_time": Range(2, 30, "s", log=True),
            "derivative_time": Range(0.5, 6, "s"),
        },
        runs=60,
    ),
    Study(
        dynamics.muffler,
        {
            "length": Range(0.3, 0.9, "m"),
            "baffle_at": Range(0.2, 0.5),
            "inlet": Range(0, 0.6),
            "outlet": Range(0, 0.6),
            "neck": Range(0.05, 0.35),
        },
        runs=70,
        noisy=dynamics.sampled_muffler,
    ),
)
STUDIES = {study.name: study for study in (*DEVELOPMENT, *HELD_OUT)}
