"""The solver's environment variables, which are not those of our own processes.

A site's modules can set paths that break our Python. So a job script puts these variables aside
after the `setup` lines, and the solver gets them back here.
"""

from collections.abc import Mapping

PYTHON_PREFIXES = ("PYTHON", "LD_", "NUMBA_", "NPY_")  # of variables that decide what Python loads
ASIDE = "PBO_SOLVER_"  # before the name of a variable that is put aside
THREADS = "PBO_THREADS"  # how many cores a solver has if it is one process


def of_solver(ours: Mapping[str, str]) -> dict[str, str]:
    """The variables as the `setup` lines left them."""
    aside = {name.removeprefix(ASIDE): ours[name] for name in ours if name.startswith(ASIDE)}
    dropped = (*PYTHON_PREFIXES, ASIDE) if aside else ()
    return {name: ours[name] for name in ours if not name.startswith(dropped)} | aside
