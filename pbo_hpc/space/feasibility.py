"""Find the first points that meet the requirements on inputs, or say why there are none."""

import ast

import numpy as np

from pbo_hpc.errors import InputError
from pbo_hpc.formulas.syntax import names_in
from pbo_hpc.space.equalities import difference
from pbo_hpc.space.linear import degree
from pbo_hpc.space.region import Region

SAMPLE = 2048  # random points, which settle most cases in a millisecond or two
STARTS = 64  # of the search that follows
WALKS, STEPS = 10, 50  # random steps, for what has no slope, such as categories and remainders
LAST_SAMPLES = 200  # so a region of 1 part in 100,000 is found even if nothing leads to it


def first_points(region: Region) -> np.ndarray:
    """Up to STARTS real settings in the region."""
    rng = np.random.default_rng(0)
    sample = region.cube.hypercube(SAMPLE, rng)
    margins = region.margins(sample)
    _check_equalities(region, margins.max(axis=0) >= 0)
    points = sample[np.argsort((margins < 0).sum(axis=1), kind="stable")[:STARTS]]
    if (found := region.holds(points)).any():
        return points[found]
    closest = points = region.enter(points, move_control=True)
    for _ in range(WALKS):
        if (found := region.holds(points)).any():
            return points[found]
        points = region.walk(points, STEPS, rng, move_control=True)
    for _ in range(0 if region.equalities else LAST_SAMPLES):
        points = region.cube.rounded(rng.random(sample.shape))
        if (found := region.margins(points).min(axis=1) >= 0).any():
            return points[found][:STARTS]
    raise _empty(region, closest)


def _check_equalities(region: Region, ever_met: np.ndarray) -> None:
    """Refuse an equality of continuous values that neither chance nor `snap` can meet."""
    cube = region.cube
    inputs = {each.name for each in cube.inputs if each.count == np.inf}
    control = {cube.control.name} if cube.control.count == np.inf else set()
    for (line, node), met in zip(region.conditions, ever_met, strict=True):
        if met or not (side := difference(node)):
            continue
        if degree(side, inputs) > 1:
            raise line.fault(
                "an equality must be linear in the continuous inputs, as in a + 2 * b == 1. "
                "Multiply it out, or work one input out from the others in place of varying it, "
                "or allow a margin, as in abs(a * b - 1) <= 0.01"
            )
        if not degree(side, inputs) and degree(side, control) == 1:
            raise line.fault(
                f"it can hold only at single values of {cube.control.name}, which is continuous; "
                "give the control a step or a list of values, or use <= or >="
            )


def _empty(region: Region, closest: np.ndarray) -> InputError:
    """Name the lines that the search could not meet, and the equalities that bind their inputs."""
    broken = region.margins(closest).min(axis=0) < 0
    failed = [pair for pair, fails in zip(region.conditions, broken, strict=True) if fails]
    names = {name for _, node in failed for name in names_in(node)}
    bound = [p for p in region.conditions if difference(p[1]) and names & set(names_in(p[1]))]
    texts = {line.text for line, _ in failed + bound}
    lines = " and ".join(
        repr(line.text) for line in region.lines if line.text in texts or not texts
    )
    advice = "loosen it, or widen the ranges of its inputs"
    continuous = {each.name for each in region.cube.settings if each.count == np.inf}
    if any(_has_optional_equality(node, continuous) for _, node in failed):
        advice = (
            "a continuous input can't be held to one of several values, with 'or' or 'in'; "
            "give it a step or a list of values"
        )
    return InputError(f"require: none of the settings tried in a search meets {lines}; {advice}")


def _has_optional_equality(node: ast.expr, continuous: set[str]) -> bool:
    return not difference(node) and any(
        isinstance(part, ast.Compare)
        and isinstance(part.ops[0], ast.Eq | ast.In)
        and degree(part, continuous)
        for part in ast.walk(node)
    )
