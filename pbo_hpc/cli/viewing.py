"""Commands that only read a campaign."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from pbo_hpc.cli.arguments import At, Folder, Out, budget_at, campaign_folder, home_of
from pbo_hpc.errors import InputError
from pbo_hpc.files import CAMPAIGN

Require = Annotated[
    list[str] | None,
    typer.Option(metavar="CONDITION", help='Another limit, such as "f1 >= 70". May be repeated.'),
]

commands = typer.Typer()


@commands.command()
def status(
    folder: Folder,
    as_json: Annotated[bool, typer.Option("--json", help="For programs to read.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    out: Out = None,
) -> None:
    """Show the campaign's progress."""
    from pbo_hpc.views.terminal.status import show, summary

    if as_json:
        print(json.dumps(summary(home_of(folder, out), budget_at(folder), _file(folder)), indent=1))
    else:
        show(home_of(folder, out), budget_at(folder), watch, _file(folder))


@commands.command()
def dashboard(
    folder: Folder,
    revoke: Annotated[
        bool, typer.Option("--revoke", help="End the links given so far, and make a new one.")
    ] = False,
    out: Out = None,
) -> None:
    """Print the dashboard's link, and the ssh tunnel that reaches it."""
    from pbo_hpc.views import dashboard_link

    home = home_of(folder, out)
    print(dashboard_link.revoke(home) if revoke else dashboard_link.describe(home))


@commands.command()
def logs(
    folder: Folder,
    runs: Annotated[list[int] | None, typer.Argument(metavar="[RUN]...")] = None,
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, help="How many of each.")] = 30,
    out: Out = None,
) -> None:
    """Show the ends of the logs of runs, or of the controller."""
    from pbo_hpc.views.terminal.logs import campaign_logs, run_logs

    home = home_of(folder, out)
    print(run_logs(home, runs, lines) if runs else campaign_logs(home, lines))


@commands.command()
def report(
    folder: Folder,
    figure: Annotated[
        Path | None, typer.Option(help="Also write the main plot, as .png, .pdf or .svg.")
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it, if not in DIR.")
    ] = None,
    require: Require = None,
    out: Out = None,
) -> None:
    """Write report.html, one file that works offline."""
    from pbo_hpc.views.web.report import write_report

    home = home_of(folder, out)
    write_report(home, to or home.report, require or (), _file(folder), figure)
    for path in filter(None, [figure, to or home.report]):
        print(f"Wrote {path}")


@commands.command()
def export(
    folder: Folder,
    at: At = None,
    runs: Annotated[bool, typer.Option("--runs", help="One row a run instead.")] = False,
    require: Require = None,
    out: Out = None,
) -> None:
    """Print the profile, or the runs, as CSV."""
    from pbo_hpc.views.tables.export import profile_csv, runs_csv

    home = home_of(folder, out)
    if runs and require:
        raise InputError("--require changes the profile, not the runs; leave out one of the two.")
    file = _file(folder)
    sys.stdout.write(runs_csv(home, file) if runs else profile_csv(home, at, require or (), file))


def _file(folder: Path) -> Path:
    return campaign_folder(folder) / CAMPAIGN
