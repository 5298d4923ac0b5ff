"""Commands that add runs to a campaign or change those that it has."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pbo_hpc.cli.arguments import At, Folder, Local, Out, campaign_at, home_of
from pbo_hpc.cli.running import UNFINISHED, drive
from pbo_hpc.errors import InputError
from pbo_hpc.formatting import counted, one_line
from pbo_hpc.store.home import Home

if TYPE_CHECKING:
    from pbo_hpc.campaign.config.load import Campaign

Runs = Annotated[list[int] | None, typer.Argument(metavar="[RUN]...", help="Run numbers.")]
Outside = Annotated[
    bool, typer.Option("--outside", help="Take values that lie far outside their ranges.")
]

commands = typer.Typer()


@commands.command("import")
def import_(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="A table with a column for each input and output.")],
    outside: Outside = False,
    out: Out = None,
) -> None:
    """Add earlier runs from a table. They cost none of the budget."""
    from pbo_hpc.campaign.changes.amend import import_runs

    added, rows = import_runs(campaign_at(folder, out), file, outside)
    known = f" The campaign already had {rows - added}." if added < rows else ""
    print(f"Imported {counted(added, 'run')}.{known}")


@commands.command()
def retry(
    folder: Folder,
    runs: Runs = None,
    failed: Annotated[bool, typer.Option("--failed", help="All the failed runs.")] = False,
    out: Out = None,
) -> None:
    """Have runs done again, at no cost to the budget."""
    from pbo_hpc.store.ledger import Ledger

    home = home_of(folder, out)
    if not runs and not failed:
        raise InputError("Name the runs to retry, or add --failed.")
    failures = [run.number for run in Ledger(home).having("failed") if failed and run.source]
    count = _mark(home, "retried", [*(runs or ()), *failures])
    print(f"{counted(count, 'run')} will wait for a live controller, `pbo run` or `pbo submit`.")


@commands.command()
def exclude(
    folder: Folder,
    runs: Annotated[list[int], typer.Argument(metavar="RUN...", help="Run numbers.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take them back in.")] = False,
    out: Out = None,
) -> None:
    """Leave runs out of the model. Their files stay."""
    kind = "included" if undo else "excluded"
    print(f"{counted(_mark(home_of(folder, out), kind, runs), 'run')} {kind}.")


@commands.command()
def trust(
    folder: Folder,
    runs: Annotated[list[int], typer.Argument(metavar="RUN...", help="Run numbers.")],
    out: Out = None,
) -> None:
    """Say that results are real, so that they are never left out as outliers."""
    print(f"{counted(_mark(home_of(folder, out), 'trusted', runs), 'run')} trusted.")


@commands.command()
def reparse(folder: Folder, runs: Runs = None, out: Out = None) -> None:
    """Read the outputs again, by the present rules."""
    from pbo_hpc.campaign.changes.amend import reparse as read_again

    changed, read = read_again(campaign_at(folder, out), runs or ())
    print(f"Read {counted(read, 'run')} again; {changed} changed.")


@commands.command()
def verify(folder: Folder, at: At = None, local: Local = False, out: Out = None) -> None:
    """Run the recommended settings, and compare with the prediction."""
    from pbo_hpc.campaign.changes import inbox
    from pbo_hpc.campaign.changes.amend import recommend
    from pbo_hpc.store.ledger import Ledger
    from pbo_hpc.views.terminal.verification import verdicts

    if not (at := list(dict.fromkeys(at or ()))):
        raise InputError("Give values of the control, as in `pbo verify DIR --at 2 3.5`.")
    campaign = _able_to_run(campaign_at(folder, out, local))
    profile, points = recommend(campaign, at)
    inbox.send(campaign.home, "verify", [point for point in points if point])
    _await_runs(campaign, points)
    print(verdicts(campaign.problem, profile, points, Ledger(campaign.home)))


@commands.command("try")
def try_(
    folder: Folder,
    values: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="The design's inputs.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A table with a design a row.")
    ] = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="Its name in the plots.")] = "",
    outside: Outside = False,
    local: Local = False,
    out: Out = None,
) -> None:
    """Run designs of your own, and keep them. They cost none of the budget."""
    from pbo_hpc.campaign.changes.amend import plan_designs
    from pbo_hpc.campaign.changes.importing import read_designs, typed_design
    from pbo_hpc.store.ledger import Ledger
    from pbo_hpc.views.terminal.verification import tried

    if bool(values) == bool(table):
        raise InputError("Give one design, as in `pbo try DIR length=4 bend=0.3`, or --from FILE.")
    campaign = _able_to_run(campaign_at(folder, out, local))
    if table:
        designs = read_designs(table, campaign.problem, outside)
    else:
        designs = [typed_design(values or (), campaign.space, outside)]
    designs = [each._replace(label=one_line(label or each.label, 200)) for each in designs]
    plan_designs(campaign, designs)
    _await_runs(campaign, [each.inputs for each in designs])
    runs = [run for run in Ledger(campaign.home).runs.values() if run.origin == "tried"]
    latest = [
        [run for run in runs if (run.inputs, run.label) == (each.inputs, each.label)][-1]
        for each in designs
    ]
    print("\n".join(dict.fromkeys(tried(campaign.problem, run) for run in latest)))
    if any(run.status != "done" for run in latest):
        raise typer.Exit(UNFINISHED if any(run.open for run in latest) else 1)


def _able_to_run(campaign: "Campaign") -> "Campaign":
    """A refusal must come before runs are planned, or the next controller would make them."""
    from pbo_hpc.campaign.check import check_site
    from pbo_hpc.store.lease import live_heartbeat

    campaign.check_simulator()
    if not live_heartbeat(campaign.home):
        check_site(campaign)
    return campaign


def _await_runs(campaign: "Campaign", points: Sequence[object]) -> None:
    """Wait for a live controller to run them, or else be the controller."""
    from pbo_hpc.store.lease import Held, live_heartbeat
    from pbo_hpc.store.ledger import Ledger

    while any(run.open and run.inputs in points for run in Ledger(campaign.home).runs.values()):
        if not live_heartbeat(campaign.home):
            with suppress(Held):  # a queued controller has just started
                drive(campaign, quota=0)
                return
        time.sleep(2)


def _mark(home: Home, kind: str, runs: list[int]) -> int:
    from pbo_hpc.campaign.changes import inbox
    from pbo_hpc.store.ledger import Ledger

    inbox.check_runs(Ledger(home), kind, runs)
    return len(inbox.send(home, kind, runs)) if runs else 0
