"""A campaign's results, up to date with its ledger: as stored where that is current, else refit.

The model is imported only where it is needed: that takes seconds, which a stored step saves.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory, successes
from pbo_hpc.store.format import BAND
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Arrays, Step, Steps, digest
from pbo_hpc.store.table import Damage
from pbo_hpc.views.labels import round_values
from pbo_hpc.views.other_limits import alternatives
from pbo_hpc.views.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

    from pbo_hpc.campaign.answer import Answer
    from pbo_hpc.profile import ProfileOptimizer

log = logging.getLogger(__name__)

Columns = dict[str, list[Any]]
Row = dict[str, Any]


def rows_of(columns: Columns) -> list[Row]:
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def read_history(ledger: Ledger) -> BandHistory:
    """The earlier profiles of today's problem, or none of them if their record is damaged."""
    try:
        stored = Steps(ledger.home).history()
    except Damage:
        return {}
    bands = np.stack([stored[name] for name in BAND], axis=1)
    steps = zip(stored["runs"], bands, strict=True)
    return {int(runs): band for runs, band in steps if runs > ledger.edited_at}


def compared(snapshot: Snapshot, require: Sequence[str]) -> dict[str, "Results"]:
    """The results under each case of `--require`, by the lines that make the case."""
    return {
        " and ".join(lines): Results(snapshot.requiring(lines)) for lines in alternatives(require)
    }


class Results:
    """Everything is worked out on first use, and only `store` writes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.problem = snapshot.problem
        self.steps = Steps(snapshot.ledger.home)
        self.runs = snapshot.ledger.results()
        self.digest = digest(snapshot.settings, self.runs)
        self.done = successes(self.problem, self.runs)

    @property
    def optimizer(self) -> "ProfileOptimizer":
        return self._answer.optimizer

    def store(self) -> None:
        """Keep what has been worked out for later commands, if the folder allows it."""
        if "_answer" in vars(self):
            self._answer.store()

    @cached_property
    def step(self) -> Step:
        """The profile from all the results. Raises `PboError` if there are too few."""
        if (stored := self.snapshot.step) and stored.final and stored.digest == self.digest:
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
        self.warn(outliers)
        for setting in self.problem.space.settings:  # a gap turns a column of integers to floats
            cells = columns[setting.name]
            columns[setting.name] = [
                cell if cell is None else setting.parse(cell) for cell in cells
            ]
        return columns

    @cached_property
    def optimum(self) -> Row | None:
        """The best row of the whole profile, with the band of its control value."""
        return next(iter(rows_of(self._table("optimum"))), None)

    @cached_property
    def edges(self) -> list[Row]:
        return rows_of(self._table("edges"))

    @cached_property
    def landmarks(self) -> list[Any]:
        """The control values to look up: round ones, the optimum, and just inside each edge."""
        control = self.problem.space.control
        inner = {"below": f"{control.name}_lower", "above": f"{control.name}_upper"}
        found = [edge[inner[edge["feasible"]]] for edge in self.edges]
        found += [self.optimum[control.name]] if self.optimum else []
        return sorted({*round_values(control), *map(control.parse, found)})

    @cached_property
    def detailed(self) -> Step:
        """`step`, with further slices at the `landmarks`."""
        from pbo_hpc.campaign.model import quiet_profile

        extra = self._answer.table("landmarks", partial(quiet_profile, at=self.landmarks))
        return _with_slices(self.step, extra)

    def sensitivity(self) -> list[Row]:
        return rows_of(self._table("sensitivity"))

    def single_design(self) -> Step:
        return replace(self.step, profile=self._table("single_design"))

    def leave_one_out(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._table("leave_one_out", name), dtype=float)

    def warn(self, outliers: Sequence[int] = ()) -> None:
        """Log what the reader of these results must know."""
        if notice := self.snapshot.edit.notice:
            log.warning("Note: %s", notice)
        if outliers:
            log.warning("Warning: %s.", formatting.left_out(outliers))

    @cached_property
    def _answer(self) -> "Answer":
        from pbo_hpc.campaign.answer import Answer

        snapshot = self.snapshot
        return Answer(snapshot.ledger.home, snapshot.settings, self.runs, self.steps.chains())

    def _table(self, *call: str) -> Columns:
        """What the optimizer's method of this name gives for these arguments."""
        return self._answer.table(" ".join(call), methodcaller(*call))

    def _at(self, at: Iterable[Any]) -> tuple[Columns, list[int]]:
        from pbo_hpc.campaign.model import plain_columns, quiet_profile

        columns = plain_columns(quiet_profile(self.optimizer, at))
        return columns, [self.done[row].number for row in self.optimizer.outliers()]

    @cached_property
    def _refit(self) -> tuple[Step, Arrays]:
        from pbo_hpc.campaign.model import take_step

        return take_step(self.optimizer, self.snapshot.settings, self.runs, 0)


def _with_slices(step: Step, extra: Columns) -> Step:
    rows: dict[Any, tuple[Any, ...]] = {}
    for columns in (extra, step.profile):
        rows |= {row[0]: row for row in zip(*(columns[name] for name in step.profile), strict=True)}
    merged = zip(*(rows[at] for at in sorted(rows)), strict=True)
    return replace(step, profile=dict(zip(step.profile, map(list, merged), strict=True)))
