"""When the attempts ran, and how busy they kept the slots."""

import time
from dataclasses import dataclass

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.views.plots.layers import Layers
from pbo_hpc.views.snapshot import Snapshot

STATUSES = ("done", "failed", "interrupted", "running")


@dataclass(frozen=True, order=True)
class Span:
    start: float
    end: float
    run: int
    status: str


def spans(snapshot: Snapshot) -> list[Span]:
    """The attempts that began, in order. Only a live controller vouches for those in flight."""
    found, now = [], time.time()
    for run in snapshot.ledger.runs.values():
        for launch in run.attempts:
            if (outcome := launch.outcome) and outcome.started is not None:
                end = outcome.started + outcome.seconds
                found.append(Span(outcome.started, end, run.number, outcome.status))
            elif not outcome and snapshot.heartbeat and run.open and launch is run.attempts[-1]:
                found.append(Span(launch.time, max(now, launch.time), run.number, "running"))
    return sorted(found)


def elapsed(attempts: list[Span]) -> float:
    return max(span.end for span in attempts) - attempts[0].start if attempts else 0.0


def mean_busy(attempts: list[Span]) -> float:
    """The mean number of slots in use from the first start to the last end, pauses included."""
    return sum(span.end - span.start for span in attempts) / (elapsed(attempts) or 1.0)


def timeline_layers(attempts: list[Span]) -> Layers:
    """Bars by status, each in the lowest free lane, so that the stack's height is the slots in use.

    Times are local, in milliseconds.
    """
    layers: Layers = {status: {"left": [], "right": [], "y": [], "tip": []} for status in STATUSES}
    free_from = np.full(len(attempts), -np.inf)
    offset = time.localtime().tm_gmtoff
    for span in attempts:
        lane = int(np.argmax(free_from <= span.start))
        free_from[lane] = span.end
        tip = f"run {span.run} {span.status}, {formatting.duration(span.end - span.start)}"
        cells = (1000 * (span.start + offset), 1000 * (span.end + offset), lane + 1, tip)
        for column, cell in zip(layers[span.status].values(), cells, strict=True):
            column.append(cell)
    return layers
