"""Write the order of each attempt, from a copy of the simulator that no edit can reach."""

import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from pbo_hpc import files
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import Attempt, Order
from pbo_hpc.simulator.case.frozen import Watchlist, freeze
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run

log = logging.getLogger(__name__)


class Orders:
    """Each controller makes one frozen copy, and deletes those that no attempt `in_flight` uses."""

    def __init__(self, campaign: Campaign, ledger: Ledger, in_flight: Iterable[Attempt]) -> None:
        assert ledger.settings
        self._campaign, self._ledger, self._version = campaign, ledger, ledger.settings["version"]
        copies = campaign.home.frozen
        unused = files.listing(copies)
        for attempt in in_flight:
            with suppress(ValueError, TypeError):  # it has no order yet
                unused.discard(Path(attempt.order().frozen or "").name)
        for name in unused:
            shutil.rmtree(copies / name, ignore_errors=True)
        self._frozen = copies.resolve() / uuid4().hex[:8]
        hashes = ledger.settings["fingerprint"] | ledger.settings["post_files"]
        self._originals = freeze(campaign.simulator, campaign.folder, self._frozen, hashes)
        self._in_place = Watchlist.read(self._frozen)

    def check_files(self) -> None:
        """Before a launch: stop if a file that runs read in place has changed."""
        if file := self._in_place.changed():
            raise PboError(
                f"{file} has changed since the campaign started, and runs read it in place. Undo "
                "the change and resume. If the results are the same, add `--same-simulator`."
            )
        while file := self._originals.changed():
            del self._originals.known[file]
            log.warning("%s has changed. Runs go on with the copy made before that.", file)

    def write(self, attempt: Attempt, run: Run, check: bool) -> None:
        campaign, good = self._campaign, self._ledger.successes()
        level = campaign.level(run.inputs)
        order = Order(
            run.number,
            run.inputs,
            replace(campaign.simulator, timeout=level.timeout),
            str(campaign.folder),
            frozen=str(self._frozen),
            good_run=str(self._ledger.attempt(good[-1]).folder.resolve()) if good else None,
            version=self._version,
            origin=run.origin,
            label=run.label,
            cores=level.cores,
            check=check,
        )
        attempt.prepare(order)
