"""Commands that set a campaign up, start it and stop it."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pbo_hpc.campaign.job_chain.failed_start import forget_start
from pbo_hpc.cli.arguments import Folder, Local, Out, SameSimulator, campaign_at, home_of
from pbo_hpc.errors import InputError, PboError

if TYPE_CHECKING:
    from pbo_hpc.campaign.config.load import Campaign
    from pbo_hpc.campaign.controller.loop import Ending

UNFINISHED = 3

commands = typer.Typer()


def drive(campaign: "Campaign", **options: Any) -> "Ending":
    """Be the controller, with progress on the screen and the tab in the dashboard."""
    from pbo_hpc.campaign.controller.lifecycle import run_controller
    from pbo_hpc.views.terminal.progress import Progress
    from pbo_hpc.views.web.dashboard import CampaignTab

    forget_start(campaign.home)
    with Progress() as progress:
        return run_controller(campaign, [progress, CampaignTab()], **options)


def announce(ending: "Ending") -> None:
    if ending.state != "finished":
        print(f"Not finished: {ending.message}. `pbo run` or `pbo submit` resumes the campaign.")
        raise typer.Exit(UNFINISHED)
    print(f"Finished: {ending.message}.")


@commands.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("pbo-demo"), out: Out = None
) -> None:
    """Run a built-in campaign on this machine, and write its report."""
    from pbo_hpc.campaign.config.demo import write_demo
    from pbo_hpc.views.web.report import write_report

    write_demo(folder)
    campaign = campaign_at(folder, out)
    announce(drive(campaign))
    write_report(campaign.home, campaign.home.report)
    print(f"Open {campaign.home.report} in a browser.")


@commands.command()
def init(
    folder: Folder,
    case: Annotated[
        Path | None, typer.Option(help="A case folder with {{ placeholders }}.")
    ] = None,
) -> None:
    """Write a commented campaign to start from."""
    from pbo_hpc.campaign.config.scaffold import write_campaign

    print(f"Wrote {write_campaign(folder, case)}. Edit it, then try `pbo check {folder}`.")


@commands.command()
def check(
    folder: Folder,
    run: Annotated[bool, typer.Option("--run", help="Also do one real run, and keep it.")] = False,
    local: Local = False,
    out: Out = None,
) -> None:
    """Find mistakes; show a deck, the job scripts and the cost."""
    from pbo_hpc.campaign.check import check as sections

    campaign = campaign_at(folder, out, local)
    for title, text in sections(campaign):
        print(f"── {title}\n{text.rstrip()}\n")
    if run:
        _one_run(campaign)
    print("No mistakes found.")


@commands.command()
def run(
    folder: Folder, local: Local = False, same_simulator: SameSimulator = False, out: Out = None
) -> None:
    """Run or resume the campaign in the foreground.

    Ctrl-C stops starting runs and waits for those in flight. A second Ctrl-C cancels them.
    """
    announce(drive(campaign_at(folder, out, local), same_simulator=same_simulator))


@commands.command()
def submit(folder: Folder, same_simulator: SameSimulator = False, out: Out = None) -> None:
    """Run or resume the campaign as a SLURM job, and return. Safe to repeat."""
    from pbo_hpc.campaign.job_chain.submit import submit as submit_chain

    print(submit_chain(campaign_at(folder, out), same_simulator))


@commands.command()
def stop(
    folder: Folder,
    now: Annotated[bool, typer.Option("--now", help="Cancel the runs in flight.")] = False,
    out: Out = None,
) -> None:
    """End the campaign after the runs in flight. It can be resumed."""
    from pbo_hpc.campaign.controller.shutdown import stop_campaign

    home = home_of(folder, out)
    print(stop_campaign(home, now))
    forget_start(home)


@commands.command("relay", hidden=True)  # job scripts in the queue have this name
def controller_job(
    folder: Folder, out: Out = None, after: str | None = None, idle: int = 0, alone: bool = False
) -> None:
    """What the jobs of `pbo submit` run."""
    from pbo_hpc.campaign.job_chain.job import run_job

    def work() -> "Ending":
        while True:
            campaign = campaign_at(folder, out)
            ending = drive(campaign, chained=True)
            print(f"{ending.state}: {ending.message}", flush=True)
            unedited = campaign.file.read_text(encoding="utf-8-sig") == campaign.settings["source"]
            if ending.state != "finished" or unedited:  # else the budget may have been raised
                return ending

    def load() -> Callable[[], "Ending"]:
        import_module("pbo_hpc.campaign.controller.lifecycle")
        import_module("pbo_hpc.views.web.dashboard")
        return work

    run_job(home_of(folder, out), after, idle, not alone, load)


def _one_run(campaign: "Campaign") -> None:
    """Make the campaign's next run, and show what it gave."""
    from pbo_hpc.campaign.controller.faults import describe_failure
    from pbo_hpc.diagnostics.derivatives import misspelt
    from pbo_hpc.store.ledger import Ledger
    from pbo_hpc.views.labels import coarse_in_words

    before = Ledger(campaign.home).rows
    ending = drive(campaign, quota=1)
    ledger, problem = Ledger(campaign.home), campaign.problem
    if not (made := [each for each in ledger.results() if each.settled > before]):
        raise PboError(f"No run was made: {ending.message}.")
    if (last := made[-1]).status == "failed":
        raise PboError(describe_failure(ledger, last))
    level = f" ({coarse})" if (coarse := coarse_in_words(problem, last)) else ""
    print(f"Run {last.number}{level} gave {problem.pairs(problem.quantities(last))}.")
    print(f"It had {problem.pairs(last.inputs)}. Its files are in {ledger.attempt(last).folder}.")
    for name, fault in misspelt(problem, last.outputs, last.outputs).items():
        raise InputError(f"The simulator gave {name}: {fault}")
