"""The ledger: everything that happened to a campaign, as a log of JSON entries kept twice."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pbo_hpc import files
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import Attempt
from pbo_hpc.store import format as store_format
from pbo_hpc.store.costs import Costs, how_many
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.recovery import recover
from pbo_hpc.store.runs import Entry, Run
from pbo_hpc.store.table import AppendOnlyTable, Damage

TWINS = ("entry", "copy")


class Ledger:
    """The runs as of the last commit. Only the holder of the `lease` can commit.

    `settings` is the campaign file as last accepted, or None before the first start. `endings`
    says how each controller that could still write ended. `damage` names the files that were bad,
    and that their twins stood in for; a writer mends them. `was` holds the inputs that were added
    later, with the value that the earlier runs were given. `edited_at` is how many results
    there were when the problem was last changed. `unpaid` is the level of fidelity of the run that
    the model chose last, if the budget could not pay for it.
    """

    def __init__(self, home: Home, lease: Lease | None = None) -> None:
        self.home = home
        self.runs: dict[int, Run] = {}
        self.settings: dict[str, Any] | None = None
        self.endings: list[Entry] = []
        self.damage: list[str] = []
        self.was: dict[str, Any] = {}
        self.upgraded = 0.0
        self.edited_at = 0
        self.unpaid: int | None = None
        self.rows = 0
        self._lease = lease
        if not home.state.exists():
            if lease is None:
                return
            store_format.create(home)
        self.upgraded = store_format.attributes(home, bool(lease)).get("upgraded", 0.0)
        self._table = AppendOnlyTable(home.state / "ledger", store_format.LEDGER_BLOCK)
        for text in self._read():
            self._apply(json.loads(text))
        if lease:
            for draft in home.state.glob(f"*/**/*{files.DRAFT}"):
                if draft.is_file():
                    draft.unlink()
            recover(self)

    def commit(self, *entries: Entry) -> None:
        """Record all the entries or none. They are on the disk when this returns."""
        assert self._lease, "a reader cannot commit"
        if not entries:
            return
        texts = [json.dumps({"time": time.time(), **entry}) for entry in entries]
        self._lease.check()
        self._table.append(**dict.fromkeys(TWINS, np.array(texts, dtype=object)))
        for text in texts:
            self._apply(json.loads(text))

    @property
    def next_number(self) -> int:
        return max(self.runs, default=0) + 1

    def having(self, *statuses: str) -> list[Run]:
        return [run for run in self.runs.values() if run.status in statuses]

    def attempt(self, run: Run) -> Attempt:
        """The one that gave the run its result, or else its latest."""
        return self.home.attempt(run.number, run.source or len(run.attempts))

    def counts(self) -> Counter[str]:
        return Counter(run.status for run in self.runs.values())

    def results(self) -> list[Run]:
        """What the model learns from, in the order of its arrival."""
        return sorted(self.having("done", "failed"), key=lambda run: run.settled)

    def successes(self) -> list[Run]:
        """The runs that this campaign's simulator has done, so not the imported ones."""
        return [run for run in self.having("done") if run.source]

    def costs(self) -> Costs:
        return Costs.of(self.settings, self.runs.values())

    def spent(self) -> float:
        """How much of the budget is used up, in runs of the last level of fidelity."""
        return self.costs().total(
            run for run in self.runs.values() if run.budgeted and not run.open
        )

    def is_spent(self) -> bool:
        """Whether the runs that have ended leave too little of the budget for the next."""
        assert self.settings
        shares = self.costs().shares
        price = shares[-1 if self.unpaid is None else min(self.unpaid, len(shares) - 1)]
        return not how_many(self.settings["campaign"]["runs"] - self.spent(), price)

    def durations(self) -> list[float]:
        """The seconds that each successful run took."""
        sources = (run.attempts[run.source - 1] for run in self.successes())
        return [launch.outcome.seconds for launch in sources if launch.outcome]

    def core_hours(self) -> float:
        """What the attempts that have ended cost, interrupted ones too."""
        launches = (launch for run in self.runs.values() for launch in run.attempts)
        return sum(each.cores * each.outcome.seconds for each in launches if each.outcome) / 3600

    def _apply(self, entry: Entry) -> None:
        self.rows += 1
        match entry["kind"]:
            case "settings":
                old, self.settings = self.settings, entry["settings"]
                if old and _problem(old) != _problem(entry["settings"]):
                    self.edited_at = len(self.results())
            case "closed":
                self.endings.append({**entry, "row": self.rows})
            case "unpaid":
                self.unpaid = entry["level"]
            case "filled":
                self.was |= entry["inputs"]
                for number, run in self.runs.items():
                    added = {k: v for k, v in entry["inputs"].items() if k not in run.inputs}
                    self.runs[number] = replace(run, inputs=run.inputs | added)
            case "planned":
                number, label = entry["run"], entry.get("label", "")
                self.runs[number] = Run(number, entry["inputs"], entry["origin"], label=label)
                if entry["origin"] == "campaign":
                    self.unpaid = None
            case _:
                self.runs[entry["run"]] = self.runs[entry["run"]].after(entry, self.rows)

    def _read(self) -> Iterator[str]:
        for rows in self._table.blocks():
            good, bad = {}, {}
            for name in TWINS:
                try:
                    good[name] = self._table.read(name, rows)
                except Damage as damage:
                    bad[name] = damage.path
            if not good:
                raise PboError(
                    f"{bad['entry']} and its twin {bad['copy']} are both damaged or missing. "
                    f"Restore either from a backup. The runs' own files in {self.home.runs} "
                    "are untouched."
                )
            twin, texts = good.popitem()
            for name, path in bad.items():
                self._mend(
                    path, self._table.folder / twin / path.relative_to(self._table.folder / name)
                )
            yield from texts

    def _mend(self, path: Path, twin: Path) -> None:
        if str(path) not in self.damage:
            self.damage.append(str(path))
        if self._lease:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.replace(path, twin.read_bytes())


def _problem(settings: dict[str, Any]) -> list[Any]:
    return [settings.get(table) or {} for table in ("control", "inputs", "objective", "formulas")]
