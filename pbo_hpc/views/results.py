"""A campaign's results, up to date with its ledger: as stored where that is current, else refit.

The model is imported only where it is needed: that takes seconds, which a stored step saves.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.store.format import BAND
from pbo_hpc.store.home import Home
from pbo_hpc.store.steps import Arrays, Step, Steps, digest
from pbo_hpc.store.table import Damage
from pbo_hpc.views.snapshot import Snapshot

if TYPE_CHECKING:
    from pbo_hpc.profile import ProfileOptimizer

log = logging.getLogger(__name__)

Columns = dict[str, list[Any]]


def read_history(home: Home) -> BandHistory:
    """The earlier profiles, or none of them if their record is damaged."""
    try:
        stored = Steps(home).history()
    except Damage:
        return {}
    bands = np.stack([stored[name] for name in BAND], axis=1)
    return {int(runs): band for runs, band in zip(stored["runs"], bands, strict=True)}


class Results:
    """Everything is worked out on first use, and nothing is written."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.problem = snapshot.problem
        self.steps = Steps(snapshot.ledger.home)
        self.runs = snapshot.ledger.results()
        self.digest = digest(snapshot.settings, self.runs)
        self.done = [run for run in self.runs if run.status == "done"]

    @cached_property
    def optimizer(self) -> "ProfileOptimizer":
        from pbo_hpc.campaign.model import rebuild

        return rebuild(self.snapshot.settings, self.runs, self.steps.chains())

    @cached_property
    def step(self) -> Step:
        """The profile from all the results. Raises `PboError` if there are too few."""
        if (stored := self.snapshot.step) and stored.digest == self.digest:
            return stored
        return self._refit[0]

    @cached_property
    def posterior(self) -> Arrays:
        """The candidates and draws behind `step`."""
        if self.step is self.snapshot.step:
            with suppress(Damage):  # as when a live controller has moved on
                return self.steps.arrays(self.step.number, "posterior")
        return self._refit[1]

    def profile(self, at: Iterable[Any] | None = None) -> Columns:
        """The columns of `ProfileOptimizer.profile`, with None where nothing is feasible."""
        columns, outliers = (
            (dict(self.step.profile), self.step.outliers) if at is None else self._at(at)
        )
        if outliers:
            log.warning("Warning: %s.", formatting.left_out(outliers))
        for setting in self.problem.space.settings:  # a gap turns a column of integers to floats
            cells = columns[setting.name]
            columns[setting.name] = [
                cell if cell is None else setting.parse(cell) for cell in cells
            ]
        return columns

    def _at(self, at: Iterable[Any]) -> tuple[Columns, list[int]]:
        from pbo_hpc.campaign.model import plain_columns, quiet_profile

        columns = plain_columns(quiet_profile(self.optimizer, at))
        return columns, [self.done[row].number for row in self.optimizer.outliers()]

    @cached_property
    def _refit(self) -> tuple[Step, Arrays]:
        from pbo_hpc.campaign.model import take_step

        return take_step(self.optimizer, self.snapshot.settings, self.runs, 0)
