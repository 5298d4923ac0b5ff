"""The profile and its band, drawn in plain characters."""

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.problem import Problem
from pbo_hpc.space.inputs import is_log
from pbo_hpc.store.steps import Step
from pbo_hpc.views.plots.layers import band_for_scale

LINE, BAND = "*", ":"


def sketch(problem: Problem, step: Step, width: int, height: int) -> list[str]:
    """`height` lines of at most `width` characters; none if nothing is feasible."""
    control, *band = band_for_scale(step)
    if np.isnan(band).all():
        return []
    low, high = float(np.nanmin(band)), float(np.nanmax(band))
    top, bottom = formatting.alike([high, low], high - low)
    ticks = [top, *[""] * (height - 5), bottom]
    margin = max(map(len, ticks))
    columns = max(width - margin - 2, 10)
    place = np.log(control) if is_log(problem.space.control) else control
    across = np.linspace(place[0], place[-1], columns)
    scale = (len(ticks) - 1) / (high - low or 1.0)
    cells = np.full((len(ticks), columns), " ")
    levels = np.rint([(high - np.interp(across, place, edge)) * scale for edge in band])
    for column in np.flatnonzero(~np.isnan(levels).any(axis=0)):
        value, lower, upper = levels[:, column].astype(int)
        cells[upper : lower + 1, column] = BAND
        cells[value, column] = LINE
    first, last = (problem.text(problem.control, float(end)) for end in control[[0, -1]])
    name = problem.label(problem.control).center(columns - len(first) - len(last))
    title = f"{problem.label(problem.objective)}   {LINE} profile   {BAND} 95% band"
    lines = [
        title,
        *(f"{tick:>{margin}} |{''.join(row)}" for tick, row in zip(ticks, cells, strict=True)),
        f"{'':{margin}} +{'-' * columns}",
        f"{'':{margin}}  {first}{name}{last}",
    ]
    return [line[:width].rstrip() for line in lines]
