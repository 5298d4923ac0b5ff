"""Names that were meant as a derivative's, and that the model would pass over in silence."""

import re
from collections.abc import Collection, Iterable

from pbo_hpc.errors import suggest
from pbo_hpc.problem import Problem
from pbo_hpc.simulator.spec import DERIVATIVE

_NEARLY = re.compile(r"\s*[dD∂][\s(_]*(.+?)[\s)]*/\s*[dD∂][\s(_]*(.+?)[\s)]*")


def misspelt(problem: Problem, names: Iterable[str], outputs: Collection[str]) -> dict[str, str]:
    """What is wrong with each such name. `outputs` are those known beside the problem's own."""
    used = (name for formula in problem.formulas.values() for name in formula.outputs)
    known = [*problem.needed(), problem.objective, *problem.formulas, *used, *outputs]
    known = [name for name in dict.fromkeys(known) if not DERIVATIVE.fullmatch(name)]
    inputs, faults = problem.space.names, {}
    for name in names:
        if exact := DERIVATIVE.fullmatch(name):
            if exact[2] not in inputs:
                faults[name] = f"'{exact[2]}' is not an input; {suggest(exact[2], inputs)}"
            elif exact[1] not in known:
                faults[name] = f"'{exact[1]}' is not an output; {suggest(exact[1], known)}"
        elif (near := _NEARLY.fullmatch(name[:200])) and near[1] in known and near[2] in inputs:
            faults[name] = f"a derivative is named d({near[1]})/d({near[2]})"
    return faults
