"""Which runs failed in the same way, and where in the inputs they lie."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pbo_hpc.problem import Problem
from pbo_hpc.space import Choice, Input
from pbo_hpc.store.runs import Run

SIGNIFICANCE = 0.01  # how often failures that fall at random may be given a region
MOST_ENDS = 25  # values of one input that are tried as the ends of a range

# What differs between two reports of one fault: a path, an address, a number. Not so an error code.
_PARTICULARS = re.compile(
    r"(?P<code>(?:code|signal|status|errno|error)\W{0,3}\d+\b(?!\.\d))"
    r"|(?<!\w)/[^\s:'\"]+|0x[\da-f]+|[-+]?\d+\.?\d*(?:[ed][-+]?\d+)?",
    re.IGNORECASE,
)


def group_by_message(failed: Iterable[Run]) -> list[list[Run]]:
    """The runs with the same reason and message, numbers aside. The largest group is first."""
    groups = defaultdict(list)
    for run in failed:
        message = _PARTICULARS.sub(lambda found: found["code"] or "#", run.detail)
        groups[run.reason, *message.split()].append(run)
    return sorted(groups.values(), key=len, reverse=True)


def failure_region(problem: Problem, failed: Sequence[Run], done: Sequence[Run]) -> str:
    """The range of one input that best parts these failures from the successes, or nothing.

    Each range gets Fisher's exact test, corrected for the places where it could have begun: one
    for each run and input.
    """
    from scipy.stats import hypergeom  # `pbo status` groups failures, and must start quickly

    if not (failed and done):
        return ""
    runs = [*failed, *done]
    settings = [problem.space.control, *problem.varied]
    if fidelity := problem.space.fidelity:
        settings.append(Choice(fidelity.name, fidelity.unit, fidelity.values))
    regions = [region for each in settings for region in _regions(problem, each, failed, runs)]
    inside = np.array([members for _, members in regions])
    failures, sizes = inside[:, : len(failed)].sum(axis=1), inside.sum(axis=1)
    chances = hypergeom.sf(failures - 1, len(runs), len(failed), sizes)
    best = np.argmin(chances)
    if chances[best] * len(settings) * len(runs) > SIGNIFICANCE:
        return ""
    share = "all" if failures[best] == len(failed) else f"{failures[best]} of {len(failed)}"
    return f"{share} at {regions[best][0]} ({failures[best]} of the {sizes[best]} runs there)"


def _regions(
    problem: Problem, setting: Input, failed: Sequence[Run], runs: Sequence[Run]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each region in words, and which of `runs` lie in it."""
    name = setting.name
    values = [run.inputs[name] for run in runs]
    seen = list(dict.fromkeys(values[: len(failed)]))
    if isinstance(setting, Choice):
        for choices in (*([choice] for choice in seen), seen):
            members = np.array([value in choices for value in values])
            yield f"{name} = {' or '.join(map(str, choices))}", members
        return
    ranks = np.linspace(0, len(seen) - 1, min(len(seen), MOST_ENDS)).round().astype(int)
    ends, numbers = [sorted(seen)[rank] for rank in ranks], np.array(values)
    for index, low in enumerate(ends):
        for high in ends[index:]:
            place = " to ".join(dict.fromkeys(problem.text(name, end) for end in (low, high)))
            yield f"{name} = {place}", (low <= numbers) & (numbers <= high)
