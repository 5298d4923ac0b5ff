"""The report's sections on the runs: the failures, the timeline and the table."""

from collections.abc import Collection

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics.failures import failure_region
from pbo_hpc.store.runs import Run
from pbo_hpc.views.plots import panels, timeline
from pbo_hpc.views.results import Results
from pbo_hpc.views.run_columns import run_columns
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.charts import LARGE, SMALL
from pbo_hpc.views.web.pages import Section


def failures(results: Results) -> Section | None:
    snapshot, problem = results.snapshot, results.problem
    if not (groups := snapshot.failures()):
        return None
    failed = snapshot.ledger.having("failed")

    def region(runs: list[Run]) -> str:
        return failure_region(problem, [run for run in runs if run.has_result], results.done)

    rows = [
        {
            "reason": runs[-1].reason or "no reason given",
            "runs": [run.number for run in runs],
            "region": region(runs),
            "detail": formatting.one_line(runs[-1].detail, 400),
            "log": (log := snapshot.log(runs[-1])) and log.relative_to(snapshot.ledger.home.folder),
        }
        for runs in groups
    ]
    planes = [
        charts.failures_chart(problem, setting, SMALL).fill(
            {
                "done": panels.scatter_layer(problem, setting, results.done),
                "failed": panels.scatter_layer(problem, setting, failed),
            }
        )
        for setting in problem.varied
    ]
    return {"rows": rows, "panels": planes, "together": region(failed) if groups[1:] else ""}


def attempts_in_time(snapshot: Snapshot) -> Section | None:
    if not (attempts := timeline.spans(snapshot)):
        return None
    height = min(130 + 14 * snapshot.slots, LARGE)
    return {
        "chart": charts.timeline_chart(height).fill(timeline.timeline_layers(attempts)),
        "elapsed": timeline.elapsed(attempts),
        "busy": timeline.mean_busy(attempts),
        "typical": float(np.median([span.end - span.start for span in attempts])),
        "interrupted": sum(span.status == "interrupted" for span in attempts),
    }


def run_table(snapshot: Snapshot, outliers: Collection[int]) -> Section:
    """The columns of `pbo export --runs` that have anything in them, with remarks on the status."""
    runs = snapshot.ledger.runs.values()
    remarks = [snapshot.remark(run, outliers) for run in runs]
    statuses = [
        ", ".join(filter(None, [run.status, remark]))
        for run, remark in zip(runs, remarks, strict=True)
    ]
    columns = [
        {
            "heading": snapshot.problem.label(name),
            "text": any(isinstance(cell, str | list) for cell in cells),
            "cells": [formatting.one_line(formatting.number(cell, 6), 300) for cell in cells],
        }
        for name, cells in (run_columns(snapshot) | {"status": statuses}).items()
        if any(cell not in (None, "") for cell in cells)
    ]
    return {"columns": columns, "remarks": remarks}
