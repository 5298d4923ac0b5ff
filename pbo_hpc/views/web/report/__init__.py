"""`pbo report`: one HTML file that needs no network."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bokeh.core.types import ID
from bokeh.embed import json_item
from bokeh.resources import Resources

from pbo_hpc.campaign.model import rebuild
from pbo_hpc.store.home import Home
from pbo_hpc.views.plots import series
from pbo_hpc.views.results import Results, compared
from pbo_hpc.views.saving import check_destination, save
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.pages import TEMPLATES, Section
from pbo_hpc.views.web.report import checks_section, profile_section, runs_section


def write_report(
    home: Home,
    path: Path,
    require: Sequence[str] = (),
    file: Path | None = None,
    figure: Path | None = None,
) -> None:
    """Write the report of a campaign as it stands, whether or not it has begun or ended.

    Each case of `require` adds a profile beside the campaign's own. `figure` is a file for
    the main plot alone.
    """
    check_destination(path, "--to")
    # The model is needed here in any case, and a step that release 0.1.1 stored lacks columns.
    snapshot = replace(Snapshot.read(home, file), step=None)
    if figure:
        from pbo_hpc.views.plots import figure as plot_file  # Matplotlib is slow to import

        plot_file.check_name(figure)
    results = Results(snapshot) if snapshot.ledger.settings or figure or require else None
    others = compared(snapshot, require)
    if results and figure:
        plot_file.write_figure(results, others, figure)
    figures: list[Any] = []

    def place(chart: charts.Chart) -> str:
        figures.append(chart.figure)
        return f"chart-{chart.figure.id}"

    page = TEMPLATES.get_template("report.html").render(
        name=(snapshot.ledger.settings or {}).get("name", home.folder.resolve().name),
        written=time.strftime("%d %B %Y, %H:%M %Z").lstrip("0"),
        snapshot=snapshot,
        place=place,
        scripts=lambda: _scripts(figures),
        **(_sections(results, others) if results else {}),
    )
    save(path, page.encode(errors="replace"), "--to")
    for each in (results, *others.values()) if results else ():
        each.store()


def _scripts(figures: list[Any]) -> Section:
    library = Resources(mode="inline", components=["bokeh"], log_level="warn").render_js()
    return {
        "library": library,
        "charts": [json_item(each, ID(f"chart-{each.id}")) for each in figures],
    }


def _sections(results: Results, others: Mapping[str, Results]) -> Section:
    snapshot, problem = results.snapshot, results.problem
    runs = list(snapshot.ledger.runs.values())
    sections: Section = {"checks": None, "answer": None, "cases": {}}
    step, steps = None, {}
    if results.optimizer.has_model:
        step, evidence = results.detailed, checks_section.gather_evidence(results)
        steps = {case: other.detailed for case, other in others.items()}
        sections["checks"] = checks_section.checks(evidence)
        sections["answer"] = profile_section.answer(results)
        sections["details"] = sections["answer"] and profile_section.details(results)
        sections["cases"] = {
            case: (other.problem.requirements, profile_section.answer(other))
            for case, other in others.items()
        }
    results.warn(step.outliers if step else ())
    profile = charts.profile_chart(problem, charts.LARGE, len(runs), list(steps))
    before = [run for run in results.runs if run.origin == "imported"]
    return sections | {
        "problem": problem,
        "profile": profile.fill(series.profile_layers(problem, runs, step, list(steps.values()))),
        "widest": replace(snapshot, step=step).widest_in_words(),
        "step": step,
        "unused_derivatives": snapshot.unused_derivatives(step),
        "failures": runs_section.failures(results),
        "timeline": runs_section.attempts_in_time(snapshot),
        "runs": runs_section.run_table(snapshot, step.outliers if step else ()),
        "plan": snapshot.settings["campaign"]
        | {"initial": rebuild(snapshot.settings, before).initial},
    }
