"""Exact local minimizers of single draws, and of the posterior mean under cautious limits."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from pbo_hpc.formulas.arithmetic import join
from pbo_hpc.formulas.branches import violations
from pbo_hpc.model.ensemble import Block, Region
from pbo_hpc.model.failures import SAFE
from pbo_hpc.profile.search import sqp
from pbo_hpc.surrogates.base import Array

# Deviations by which a recommendation keeps within each limit. A search seeks out the places where
# the model errs in its favour, so two are not enough.
SAFETY = 4.0
BEYOND = 0.02  # deviations more than a chance needs: a search may end a little outside its limit


def polish_draws(
    block: Block,
    region: Region,
    starts: Array,
    needed: Array,
    iterations: int,
    deviations: Array | float = 0.0,
    free: Array | None = None,
) -> sqp.Solution:
    """From `starts` (slices, draws, dim), one for each of the block's first draws.

    `needed` is the chance of working that each of those draws asks for. `deviations` are
    the objective's in each slice: a minimum need only be found to a small share of that.
    """
    slices, followed, dim = starts.shape
    draw = np.tile(np.arange(followed), slices)

    def evaluate(rows: Array, tries: Array) -> tuple[Array, Array, Array]:
        which = np.repeat(draw[rows], tries.shape[1])[None]
        batches = zip(*block.branches(tries.reshape(-1, dim), which), strict=True)
        goal, limits = (np.concatenate(each, axis=2)[:, 0] for each in batches)
        return with_region(region, tries, goal, limits, needed[which[0]])

    space = region.space
    found = sqp.minimize(
        evaluate,
        starts.reshape(-1, dim),
        space.continuous if free is None else free,
        space.snap,
        iterations,
        radius=0.05,
        tolerance=np.repeat(0.1 * deviations * np.ones(slices), followed),
    )
    return sqp.Solution(
        found.points.reshape(starts.shape),
        found.values.reshape(slices, followed),
        found.feasible.reshape(slices, followed),
    )


def polish_mean(
    blocks: Sequence[Block],
    region: Region,
    starts: Array,
    iterations: int,
    radius: float = 0.1,
    free: Array | None = None,
    central: bool = True,
) -> Array:
    """Settings to recommend, from `starts` (points, dim)."""

    def evaluate(rows: Array, tries: Array) -> tuple[Array, Array, Array]:
        goal, limits = cautious_branches(blocks, tries.reshape(-1, tries.shape[-1]))
        return with_region(region, tries, goal, limits, SAFE)

    free = region.space.continuous if free is None else free
    snap = region.space.snap
    return sqp.minimize(evaluate, starts, free, snap, iterations, radius, central).points


def cautious_branches(
    blocks: Sequence[Block], points: Array, safety: Array | float = SAFETY
) -> tuple[Array, Array]:
    """The mean of each of the objective's branches, and of each violation plus `safety` spreads."""
    goals, means, variances = zip(*(_moments(block, points) for block in blocks), strict=True)
    deviation = np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
    return np.mean(goals, axis=0), np.mean(means, axis=0) + safety * deviation


def _moments(block: Block, points: Array) -> list[Array]:
    """The means of the objective's branches, and the means and variances of the violations."""
    batches = []
    for goal, limits in block.branches(points):
        spread = limits - (mean := limits.mean(axis=1))[:, None]
        variance = np.einsum("rdp,rdp->rp", spread, spread) / block.count
        batches.append((goal.mean(axis=1), mean, variance))
    return [np.hstack(each) for each in zip(*batches, strict=True)]


def with_region(
    region: Region, tries: Array, goal: Array, limits: Array, needed: Array | float
) -> tuple[Array, Array, Array]:
    """What `sqp` asks for: the model's rows, then requirements on inputs, then failures."""
    space, points = region.space, tries.reshape(-1, tries.shape[-1])
    rows = [limits]
    if space.requirements:
        inputs = space.arrays(points)
        with np.errstate(all="ignore"):
            rows += [each for line in space.requirements for each in violations(line.tree, inputs)]
    if classifier := region.viability.classifier:
        mean, deviation = classifier.latent(points)
        rows.append(((ndtri(needed) + BEYOND) * deviation - mean)[None])
    goal, limits, residuals = (
        each.reshape(len(each), *tries.shape[:2])
        for each in (goal, join(rows), space.equalities(points))
    )
    return goal, limits, residuals
