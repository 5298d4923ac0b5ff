"""`pbo check`: find mistakes before the queue does."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pbo_hpc.campaign.changes import edits
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.cluster.batch import slurm
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.batch.slurm import SlurmError
from pbo_hpc.errors import InputError, naming
from pbo_hpc.simulator import case
from pbo_hpc.simulator.attempt import Order
from pbo_hpc.store.costs import Costs
from pbo_hpc.store.hard_links import check_hard_links
from pbo_hpc.store.ledger import Ledger

SHOWN_LINES = 60


def check(campaign: Campaign) -> Iterator[tuple[str, str]]:
    """Titled sections for the user to read. Raises InputError at the first mistake."""
    campaign.check_simulator()
    check_hard_links(campaign.home)
    ledger = Ledger(campaign.home)
    edits.adopt(campaign, ledger)
    with naming(campaign.file):
        (point,) = campaign.space.decode(campaign.space.design(1, np.random.default_rng(0)))
        folder = campaign.home.attempt(ledger.next_number, 1).folder
        order = Order(ledger.next_number, point, campaign.simulator, str(campaign.folder))
        filled = case.render(campaign.simulator, campaign.folder, order.values(folder))
    yield "A sample run", ", ".join(f"{name} = {value}" for name, value in point.items())
    for name, text in filled.items():
        lines = text.splitlines()
        rest = [f"… and {len(lines) - SHOWN_LINES} more lines"] if lines[SHOWN_LINES:] else []
        yield name, "\n".join(lines[:SHOWN_LINES] + rest)
    if campaign.site:
        yield from job_scripts(campaign).items()
        dry_run(campaign, with_controller=True)
        yield "SLURM", "sbatch --test-only accepts each script"
    if marked := [line for line in campaign.settings["source"].splitlines() if "# EDIT" in line]:
        yield f"Still marked EDIT in {campaign.file}", "\n".join(marked)
    yield "Cost", _cost(campaign, ledger)


def job_scripts(campaign: Campaign) -> dict[str, str]:
    """By title; the controller's is last."""
    scripts = campaign.scripts(None if campaign.home.leases.exists() else "pbo")
    assert scripts
    texts = {}
    if scripts.site.placement == "workers":
        texts["A worker's job"] = scripts.worker()
    if scripts.site.placement == "jobs":
        fidelity = campaign.space.fidelity
        for index, level in enumerate(campaign.levels):
            at = f" with {fidelity.name} = {fidelity.values[-1 - index]}" if fidelity else ""
            sized = replace(scripts, site=level.site or scripts.site)
            texts[f"A run's job{at}"] = sized.run(campaign.home.attempt(1, 1).folder)
    return texts | {"The controller's job": controller_script(campaign, scripts)}


def controller_script(campaign: Campaign, scripts: Scripts) -> str:
    return scripts.controller(["relay", str(campaign.folder), "--out", str(campaign.home.folder)])


def check_site(campaign: Campaign) -> None:
    """Raises InputError if SLURM would not start runs for a controller in this process."""
    if campaign.site and campaign.site.placement == "allocation":
        with naming(campaign.file):
            slurm.own_allocation()
    elif campaign.site:
        dry_run(campaign, patient=True)


def dry_run(campaign: Campaign, with_controller: bool = False, patient: bool = False) -> None:
    """Ask SLURM whether it would take our jobs. If `patient`, no answer is no objection."""
    with naming(campaign.file):
        if not slurm.installed():
            raise InputError("slurm: there is no sbatch here; use a login node, or add --local")
        for title, script in list(job_scripts(campaign).items())[: None if with_controller else -1]:
            try:
                slurm.dry_run(script, campaign.folder)
            except SlurmError as error:
                if not error.unreachable:
                    raise InputError(
                        f"slurm: sbatch refuses {title.lower()}: {error}. Check partition, "
                        "account, walltime, cores and memory against `sinfo`. If compute nodes "
                        'may not submit jobs, use placement = "allocation".'
                    ) from None
                if not patient:
                    raise


def _cost(campaign: Campaign, ledger: Ledger) -> str:
    """With given costs, the worst case is that the whole budget goes to one level.

    Measured costs make the budget that of so many runs of the last level, whichever are made.
    """
    plan, runs = campaign.plan, ledger.runs.values()
    costs = Costs.of(campaign.settings, runs)
    left = max(plan.runs - costs.total(run for run in runs if run.budgeted and not run.open), 0)
    walltime, cases = campaign.site and campaign.site.walltime, []
    levels = campaign.levels if costs.basis(0) == "given" else campaign.levels[:1]
    for level, share in zip(levels, costs.shares, strict=False):
        if not (longest := level.timeout or walltime):
            return f"{left:.4g} runs to go. Set simulator.timeout to bound their core-hours."
        cases.append((left / share, level.cores, longest / 3600))
    count, cores, hours = worst = max(cases, key=math.prod)
    span = max(math.ceil(round(each / plan.parallel, 9)) * took for each, _, took in cases)
    lines = [
        f"At most {_rounded(count * cores * hours)} core-hours (runs × cores × hours: "
        f"{count:.6g} × {cores} × {_rounded(hours)}), and {_rounded(span)} h at "
        f"{plan.parallel} at a time.",
        "Queueing, idle slots, interrupted attempts and the controller come on top.",
    ]
    if fidelity := costs.fidelity:
        where = f"{fidelity.name} = {fidelity.values[-1 - cases.index(worst)]}"
        lines.insert(1, f"That is if the whole budget goes to runs with {where}.")
        if not fidelity.costs:
            lines.insert(2, "Coarser runs are charged at their measured cost.")
    return "\n".join(lines)


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
