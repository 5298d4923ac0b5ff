"""Work out a finished run's outputs again from its folder, as `pbo reparse` does."""

from typing import Any

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.simulator import post
from pbo_hpc.simulator.attempt import Order
from pbo_hpc.simulator.spec import RunFailure
from pbo_hpc.store.runs import Run


def read_again(campaign: Campaign, run: Run) -> dict[str, Any]:
    """Today's `post` runs first. After a RunFailure, the run's files are as they were."""
    attempt = campaign.home.attempt(run.number, run.source)
    if attempt.inputs() is not None and not attempt.is_for(run.inputs):
        raise RunFailure("wrong folder", f"{attempt.folder} holds a run of other inputs")
    folder = attempt.folder.resolve()
    order = Order(run.number, run.inputs, campaign.simulator, str(campaign.folder))
    return post.read_again(campaign.simulator, campaign.folder, folder, order.values(folder))
