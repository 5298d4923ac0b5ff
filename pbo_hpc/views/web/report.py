"""`pbo report`: one HTML file that needs no network. Each function gathers one section."""

import time
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from bokeh.core.types import ID
from bokeh.embed import json_item
from bokeh.resources import Resources

from pbo_hpc import formatting
from pbo_hpc.campaign.model import rebuild
from pbo_hpc.diagnostics.checks import Evidence, covered
from pbo_hpc.diagnostics.failures import failure_region
from pbo_hpc.diagnostics.minimizers import Spread, best_control, nearest_runs
from pbo_hpc.space import Choice
from pbo_hpc.store.home import Home
from pbo_hpc.views.plots import series, timeline
from pbo_hpc.views.results import Results, read_history
from pbo_hpc.views.run_columns import run_columns
from pbo_hpc.views.saving import check_destination, save
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.web import charts

Section = dict[str, Any]

TABLE_ROWS = 11
SMALL, MEDIUM, LARGE = 220, 340, 460
SURROGATES = {"gp": "the Gaussian process", "dgp": "the deep Gaussian process"}


def write_report(home: Home, path: Path) -> None:
    """Write the report of a campaign as it stands, whether or not it has begun or ended."""
    check_destination(path)
    snapshot = Snapshot.read(home)
    figures: list[Any] = []

    def place(chart: charts.Chart) -> str:
        figures.append(chart.figure)
        return f"chart-{chart.figure.id}"

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pbo_hpc.views.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {}  # sorted keys would put uses before definitions
    pages.filters |= {
        "number": formatting.number,
        "duration": formatting.duration,
        "counted": formatting.counted,
    }
    page = pages.get_template("report.html").render(
        name=(snapshot.ledger.settings or {}).get("name", home.folder.resolve().name),
        written=time.strftime("%d %B %Y, %H:%M %Z").lstrip("0"),
        snapshot=snapshot,
        place=place,
        scripts=lambda: _scripts(figures),
        **(_sections(Results(snapshot)) if snapshot.ledger.settings else {}),
    )
    save(path, page.encode(errors="replace"))


def _scripts(figures: list[Any]) -> Section:
    library = Resources(mode="inline", components=["bokeh"], log_level="warn").render_js()
    return {
        "library": library,
        "charts": [json_item(each, ID(f"chart-{each.id}")) for each in figures],
    }


def _sections(results: Results) -> Section:
    snapshot, problem = results.snapshot, results.problem
    runs = list(snapshot.ledger.runs.values())
    step = results.step if results.optimizer.has_model else None
    profile = charts.profile_chart(problem, LARGE, len(runs))
    before = [run for run in results.runs if run.origin == "imported"]
    sections = {
        "problem": problem,
        "profile": profile.fill(series.profile_tables(problem, runs, step)),
        "widest": Snapshot(snapshot.ledger, step, None).widest_in_words(),
        "failures": _failures(results),
        "timeline": _timeline(snapshot),
        "runs": _run_table(snapshot),
        "plan": snapshot.settings["campaign"]
        | {"initial": rebuild(snapshot.settings, before).initial},
        "model": None,
    }
    if step:
        trusted = [run.number not in step.outliers for run in results.done]
        evidence = Evidence(
            problem,
            [run for run in results.runs if run.number not in step.outliers],
            step,
            read_history(snapshot.ledger.home),
            results.optimizer.leave_one_out()[trusted],
            results.optimizer.initial,
        )
        sections["model"] = {
            "warnings": evidence.warnings(),
            "wide": evidence.hides_shape(),
            "infeasible": float(np.isnan(step.band()[1]).mean()),
            "best": _best_settings(results, evidence),
            "convergence": _convergence(evidence),
            "checks": _checks(evidence),
        }
    return sections


def _best_settings(results: Results, evidence: Evidence) -> Section | None:
    problem, step, band = evidence.problem, evidence.step, evidence.step.band()
    if not (feasible := np.flatnonzero(~np.isnan(band[1]))).size:
        return None
    minimizers = results.posterior["minimizers"]
    spreads = [Spread.of(problem, setting, step, minimizers) for setting in problem.varied]
    peak = int(np.nanargmin(problem.sign * band[1]))
    even = np.linspace(0, len(feasible) - 1, TABLE_ROWS).round().astype(int)
    shown, columns = sorted({peak, *feasible[even]}), results.profile()
    points = [{name: columns[name][index] for name in problem.space.names} for index in shown]
    nearest = nearest_runs(problem, evidence.done, points, spreads)
    rows = [
        {
            "point": point,
            "band": series.band_in_words(*band[1:, index]),
            "spreads": [spread.in_words(problem, index) for spread in spreads],
            "nearest": run,
        }
        for index, point, run in zip(shown, points, nearest, strict=True)
    ]
    panels = [(spread, spread.at_bound(step), _spread_chart(results, spread)) for spread in spreads]
    return {
        "rows": rows,
        "peak": rows[shown.index(peak)],
        "peak_range": best_control(problem, step, results.posterior["minima"]),
        "panels": panels,
    }


def _spread_chart(results: Results, spread: Spread) -> charts.Chart:
    best = series.settings_table(results.problem, spread.setting, results.step)
    tables = {"best": best}
    if isinstance(spread.setting, Choice):
        slices, choices = np.nonzero(spread.shares > 0)
        size = 16 * np.sqrt(spread.shares[slices, choices])
        tables["shares"] = {"x": best["x"][slices], "y": choices, "size": size}
    else:
        tables["spread"] = series.areas(best["x"], spread.low, spread.high)
    return charts.settings_chart(results.problem, spread.setting, SMALL).fill(tables)


def _convergence(evidence: Evidence) -> charts.Chart | None:
    table = series.convergence_table(evidence.history, evidence.step)
    if len(table["x"]) < 2:
        return None
    return charts.convergence_chart(evidence.problem, MEDIUM).fill({"steps": table})


def _checks(evidence: Evidence) -> Section:
    checks, inside = evidence.checks, covered(evidence.checks)
    observed, predicted, lower, upper = checks.to_numpy().T
    tips = [
        f"run {run.number}\nsimulated {formatting.number(float(value))}\n"
        + "predicted {} ({})".format(*series.band_in_words(*band))
        for run, value, *band in zip(evidence.done, observed, predicted, lower, upper, strict=True)
    ]
    table = {"x": observed, "y": predicted, "lower": lower, "upper": upper, "tip": tips}
    tables = {
        "inside": series.select(table, inside),
        "outside": series.select(table, ~inside),
        "diagonal": {"x": [observed.min(), observed.max()]},
    }
    weights = sorted(evidence.step.weights.items(), key=lambda entry: -entry[1])
    return {
        "chart": charts.checks_chart(evidence.problem, MEDIUM).fill(tables),
        "inside": int(inside.sum()),
        "runs": len(inside),
        "error": float(np.median(np.abs(observed - predicted))),
        "weights": [(SURROGATES.get(name, name), weight) for name, weight in weights],
    }


def _failures(results: Results) -> Section | None:
    snapshot, problem = results.snapshot, results.problem
    if not (groups := snapshot.failures()):
        return None
    failed = snapshot.ledger.having("failed")
    rows = [
        {
            "reason": reason,
            "runs": [run.number for run in runs],
            "region": failure_region(
                problem, [run for run in runs if run.has_result], results.runs
            ),
            "detail": formatting.one_line(runs[-1].detail, 400),
            "log": (log := snapshot.log(runs[-1])) and log.relative_to(snapshot.ledger.home.folder),
        }
        for reason, runs in groups.items()
    ]
    panels = [
        charts.failures_chart(problem, setting, SMALL).fill(
            {
                "done": series.scatter_table(problem, setting, results.done),
                "failed": series.scatter_table(problem, setting, failed),
            }
        )
        for setting in problem.varied
    ]
    return {"rows": rows, "panels": panels}


def _timeline(snapshot: Snapshot) -> Section | None:
    if not (attempts := timeline.spans(snapshot)):
        return None
    height = min(130 + 14 * snapshot.slots, LARGE)
    return {
        "chart": charts.timeline_chart(height).fill(timeline.timeline_tables(attempts)),
        "elapsed": timeline.elapsed(attempts),
        "busy": timeline.mean_busy(attempts),
        "typical": float(np.median([span.end - span.start for span in attempts])),
        "interrupted": sum(span.status == "interrupted" for span in attempts),
    }


def _run_table(snapshot: Snapshot) -> list[Section]:
    """The columns of `pbo export --runs` that have anything in them."""
    return [
        {
            "heading": snapshot.problem.label(name),
            "text": any(isinstance(cell, str) for cell in cells),
            "cells": [formatting.one_line(formatting.number(cell, 6), 120) for cell in cells],
        }
        for name, cells in run_columns(snapshot).items()
        if any(cell not in (None, "") for cell in cells)
    ]
