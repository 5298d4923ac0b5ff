"""A case folder: check it, freeze it, fill it into a run's folder, and tidy that afterwards."""

from pbo_hpc.simulator.case.checks import RUN_NAMES, check, placeholders
from pbo_hpc.simulator.case.copying import prepare, render
from pbo_hpc.simulator.case.tidying import tidy

__all__ = ["RUN_NAMES", "check", "placeholders", "prepare", "render", "tidy"]
