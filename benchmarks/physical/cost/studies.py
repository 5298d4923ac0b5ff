"""Problems with a coarse level at an eighth of the work. A change to one voids its trials."""

from dataclasses import replace
from functools import partial

from benchmarks.physical.simulators import dynamics, structures, thermal
from benchmarks.physical.studies import STUDIES
from benchmarks.physical.study import Limit, Range, Study

KELVIN = Range(298, 398, "K")
FINE = {
    "mast": STUDIES["mast"],
    "muffler": replace(STUDIES["muffler"], noisy=None),
    "reactor": Study(
        thermal.reactor,
        {"duration": Range(0.4, 2, "h")}
        | dict.fromkeys(["charge", "jacket0", "jacket1", "jacket2"], KELVIN),
        runs=24,
    ),
    "heat_sink": Study(
        thermal.heat_sink,
        {
            "mass": Range(0.05, 0.25, "kg"),
            "gap": Range(3, 14, "mm", log=True),
            "reach": Range(40, 200, "mm", log=True),
            "height": Range(50, 200, "mm", log=True),
            "taper": Range(0.1, 1),
        },
        runs=24,
    ),
}
# The reactor again. A run tells its two losses, which a formula adds, and one has a limit.
BATCH = replace(
    FINE["reactor"],
    simulate=thermal.batch,
    objective="unreacted + spoilt",
    limits=(Limit("residue", "unreacted", "<=", 10),),
)
PROBLEMS = FINE | {"batch": BATCH}
COARSE = {
    "mast": partial(structures.mast, elements=4),  # of 8: a dense eigenproblem's work is cubic
    "muffler": partial(dynamics.muffler, frequencies=50),  # of 400
    "reactor": partial(thermal.reactor, steps=8),  # of 64
    "batch": partial(thermal.batch, steps=8),
    "heat_sink": partial(thermal.heat_sink, cells=4),  # of 32
}
