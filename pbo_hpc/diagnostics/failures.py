"""Where in the inputs the failed runs lie."""

from collections.abc import Sequence

from pbo_hpc.problem import Problem
from pbo_hpc.space import Choice
from pbo_hpc.store.runs import Run


def failure_region(problem: Problem, failed: Sequence[Run], runs: Sequence[Run]) -> str:
    """The one input's range that best confines these failures, if chance can't explain it."""
    if not failed:
        return ""
    found = []
    for setting in (problem.space.control, *problem.varied):
        values = [run.inputs[setting.name] for run in failed]
        if isinstance(setting, Choice):
            place = " or ".join(map(str, dict.fromkeys(values)))
            inside = sum(run.inputs[setting.name] in values for run in runs)
        else:
            low, high = min(values), max(values)
            place = " to ".join(
                dict.fromkeys(problem.text(setting.name, end) for end in (low, high))
            )
            inside = sum(low <= run.inputs[setting.name] <= high for run in runs)
        found.append((inside, f"all at {setting.name} = {place}"))
    inside, place = min(found)
    chance = len(found) * len(failed) * (inside / len(runs)) ** (len(failed) - 1)
    return f"{place} ({len(failed)} of the {inside} runs there)" if chance < 0.01 else ""
