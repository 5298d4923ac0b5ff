"""A campaign at one moment, and the few facts that every view gives about it."""

import math
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pbo_hpc import formatting
from pbo_hpc.errors import PboError
from pbo_hpc.problem import Problem
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Heartbeat, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step, Steps, digest
from pbo_hpc.store.table import Damage


@dataclass(frozen=True)
class Snapshot:
    """`heartbeat` is the live controller's, if there is one. `step` may lag behind the ledger."""

    ledger: Ledger
    step: Step | None
    heartbeat: Heartbeat | None
    damage: tuple[str, ...] = ()

    @classmethod
    def read(cls, home: Home) -> Self:
        """The ledger is read last, so it has all that the step and a dead controller knew."""
        heartbeat, step, damage = live_heartbeat(home), None, []
        try:
            step = Steps(home).newest()
        except Damage as error:
            damage.append(str(error.path))
        ledger = Ledger(home)
        return cls(ledger, step, heartbeat, (*ledger.damage, *damage))

    @property
    def settings(self) -> dict[str, Any]:
        if self.ledger.settings is None:
            raise PboError(
                f"{self.ledger.home.folder} holds no campaign that has started. Start it with "
                "`pbo run` or `pbo submit`; if it ran with --out, give the same --out here."
            )
        return self.ledger.settings

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.settings)

    @property
    def budget(self) -> int:
        return self.settings["campaign"]["runs"]

    @property
    def slots(self) -> int:
        return self.settings["campaign"]["parallel"]

    def state(self) -> tuple[str, str]:
        """One word for where the campaign stands, and why."""
        if self.heartbeat:
            return self.heartbeat.state, self.heartbeat.note
        ledger = self.ledger
        launches = [launch.time for run in ledger.runs.values() for launch in run.attempts]
        for ending in ledger.endings[-1:]:
            if ending["row"] == ledger.rows or max(launches, default=0) <= ending["time"]:
                if ending["state"] == "finished" and ledger.having("waiting"):
                    return "stopped", "some runs wait to be tried again"
                return ending["state"], ending.get("message", "")
        if launches:
            return "interrupted", "the controller was killed, or its node was lost"
        return "new", ""

    def holds(self, step: Step) -> bool:
        """Whether a step rests on today's settings and results, if not yet on the latest."""
        return step.digest == digest(self.settings, self.ledger.results()[: step.runs])

    @cached_property
    def valid_step(self) -> Step | None:
        """`step`, unless the settings or the results behind it have changed since."""
        return self.step if self.step and self.holds(self.step) else None

    def unbudgeted(self) -> str:
        """What accounts for more runs than the budget has paid for; nothing if there are none."""
        origins: Counter[str] = Counter(run.origin for run in self.ledger.runs.values())
        labels = {"imported": "imported", "verify": "from pbo verify"}
        parts = [
            f"{origins[origin]} {label}" for origin, label in labels.items() if origins[origin]
        ]
        return f" ({', '.join(parts)})" if parts else ""

    def failures(self) -> dict[str, list[Run]]:
        """The runs that gave no result by their reason, the commonest first."""
        groups = defaultdict(list)
        for run in self.ledger.having("failed", "abandoned"):
            groups[run.reason or "no reason given"].append(run)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    def log(self, run: Run) -> Path | None:
        """Where a run's last words are: its error stream, unless that is empty."""
        if not run.attempts:
            return None
        folder = self.ledger.attempt(run).folder
        errors = folder / "stderr"
        return errors if errors.is_file() and errors.stat().st_size else folder / "stdout"

    def widest(self) -> tuple[float, float] | None:
        """The band's largest width, and the control value where it has it."""
        if self.valid_step is None or math.isnan((widest := self.valid_step.widest())[0]):
            return None
        return widest

    def widest_in_words(self) -> str:
        if (widest := self.widest()) is None:
            return "no profile yet" if self.valid_step is None else "nothing feasible yet"
        problem = self.problem
        width = problem.with_unit(formatting.number(widest[0], 3), problem.objective)
        place = problem.with_unit(problem.text(problem.control, widest[1]), problem.control)
        return f"{width} at {problem.control} = {place}"

    def seconds_left(self) -> float | None:
        """How long the rest of the budget should take; None until a run has succeeded."""
        ledger = self.ledger
        if not (durations := ledger.durations()):
            return None
        typical, now = statistics.fmean(durations), time.time()
        running = ledger.having("running")
        unstarted = max(self.budget - ledger.spent() - sum(run.budgeted for run in running), 0)
        remaining = [max(typical - (now - run.attempts[-1].time), 0.0) for run in running]
        work = unstarted * max(typical, self._turnaround()) + sum(remaining)
        return max(work / self.slots, *remaining, typical if unstarted else 0.0)

    def _turnaround(self) -> float:
        """The recent time from one launch in a slot to the next, queue and model included.

        A pause lengthens one gap for each slot, so a median of over twice as many ignores it.
        """
        runs, slots = self.ledger.runs.values(), self.slots
        times = sorted(launch.time for run in runs for launch in run.attempts)[-4 * slots - 8 :]
        gaps = [later - earlier for earlier, later in zip(times, times[slots:], strict=False)]
        return statistics.median(gaps) if len(gaps) > 2 * slots else 0.0
