"""A campaign at one moment, and the few facts that every view gives about it."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pbo_hpc import formatting
from pbo_hpc.diagnostics import successes
from pbo_hpc.diagnostics.derivatives import misspelt
from pbo_hpc.diagnostics.failures import group_by_message
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.files import CAMPAIGN
from pbo_hpc.problem import Problem
from pbo_hpc.simulator.spec import POST_FAILED
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Heartbeat, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step, Steps, digest
from pbo_hpc.store.table import Damage
from pbo_hpc.views.edited_file import Edit, check_runs_fit, read_edit
from pbo_hpc.views.labels import coarse_in_words
from pbo_hpc.views.other_limits import merged

STATUSES = ("done", "failed", "running", "waiting", "abandoned", "excluded")
ORIGINS = {"imported": "imported", "verify": "from pbo verify", "tried": "from pbo try"}


@dataclass(frozen=True)
class Snapshot:
    """`heartbeat` is the live controller's, if there is one. `step` may lag behind the ledger."""

    ledger: Ledger
    step: Step | None
    heartbeat: Heartbeat | None
    damage: tuple[str, ...] = ()
    edit: Edit = field(default_factory=Edit)

    @classmethod
    def read(cls, home: Home, file: Path | None = None) -> Self:
        """`file` is campaign.toml, if that is not in `home`.

        The ledger is read last, so it has all that the step and a dead controller knew.
        """
        heartbeat, step, damage = live_heartbeat(home), None, []
        try:
            step = Steps(home).newest()
        except Damage as error:
            damage.append(str(error.path))
        ledger = Ledger(home)
        edit = read_edit(ledger, file or home.folder / CAMPAIGN)
        return cls(ledger, step, heartbeat, (*ledger.damage, *damage), edit)

    def requiring(self, lines: Sequence[str]) -> Self:
        """The same runs, under the limits of `--require`."""
        if not lines:
            return self
        objective = self.settings["objective"]
        tables = {"objective": {**objective, "require": merged(objective["require"], lines)}}
        try:
            check_runs_fit(self.ledger, self.settings | tables)
        except InputError as error:
            raise InputError(f"--require: {error}") from None
        return replace(self, edit=Edit({**self.edit.tables, **tables}, self.edit.notice))

    @property
    def settings(self) -> dict[str, Any]:
        if self.ledger.settings is None:
            raise PboError(
                f"{self.ledger.home.folder} holds no campaign that has started. Start it with "
                "`pbo run` or `pbo submit`; if it ran with --out, give the same --out here."
            )
        return {**self.ledger.settings, **self.edit.tables}

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.settings)

    @property
    def budget(self) -> int:
        return self.settings["campaign"]["runs"]

    def spent_in_words(self) -> str:
        return f"{formatting.cost(self.ledger.spent())} of {self.budget}"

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
        return "new", "no run has been made here; those so far were imported" * bool(
            ledger.results()
        )

    def holds(self, step: Step) -> bool:
        """Whether a step rests on today's settings and results, if not yet on the latest."""
        return step.digest == digest(self.settings, self.ledger.results()[: step.runs])

    @cached_property
    def valid_step(self) -> Step | None:
        """`step`, unless the settings or the results behind it have changed since."""
        return self.step if self.step and self.holds(self.step) else None

    @cached_property
    def feasible(self) -> int:
        """How many runs at the last level of fidelity gave a value and met the requirements."""
        problem = self.problem
        done = successes(problem, self.ledger.having("done"))
        return sum(not (problem.space.level(run.inputs) or problem.broken(run)) for run in done)

    def unused_derivatives(self, step: Step | None) -> dict[str, str]:
        """Those that `step` rejects and those that are misspelt, each with the reason."""
        names = dict.fromkeys(name for run in self.ledger.having("done") for name in run.outputs)
        faults = misspelt(self.problem, names, names) if names else {}
        return faults | (step.rejected if step else {})

    def counts_in_words(self, counts: Mapping[str, int]) -> str:
        """The budget and every run. Runs that cost none of the budget are told apart from it."""
        parts = {
            status: f"{counts[status]} {status}"
            for status in STATUSES
            if counts[status] or status in STATUSES[:3]
        }
        coarse = sum(bool(self.problem.space.level(r.inputs)) for r in self.ledger.having("done"))
        notes = [f"{coarse} coarse"] if coarse else []
        if self.feasible < counts["done"] - coarse:
            verb = "meets" if self.feasible == 1 else "meet"
            test = f"{verb} the requirements" if self.problem.requirements else "with a value"
            notes.append(f"{self.feasible} {'of the rest ' * bool(coarse)}{test}")
        parts["done"] += f" ({'; '.join(notes)})" if notes else ""
        origins: Counter[str] = Counter(run.origin for run in self.ledger.runs.values())
        free = [
            f"{origins[origin]} {words}" for origin, words in ORIGINS.items() if origins[origin]
        ]
        spent, listed = self.spent_in_words(), ", ".join(parts.values())
        if free:
            return f"{listed}; {' and '.join(free)}, outside the budget; {spent} spent"
        return f"{spent}{' spent' * bool(self.problem.space.fidelity)}: {listed}"

    def remark(self, run: Run, outliers: Collection[int]) -> str:
        """Why a run's value can't be compared with the profile; nothing if it can."""
        problem = self.problem
        coarse = coarse_in_words(problem, run)
        if run.status != "done":
            return coarse
        if math.isnan(problem.value(run)):
            return ", ".join(filter(None, [coarse, f"{problem.objective} is undefined"]))
        remarks = [coarse] * bool(coarse) + ["left out"] * (run.number in outliers)
        if broken := problem.broken(run):
            remarks.append(f"breaks {' and '.join(line.text for line in broken)}")
        elif not coarse and not problem.eligible([run])[0]:
            remarks.append("outside the ranges")
        return ", ".join(remarks)

    def failures(self) -> list[list[Run]]:
        """The runs that gave no result, by their message, the commonest first."""
        return group_by_message(self.ledger.having("failed", "abandoned"))

    def log(self, run: Run) -> Path | None:
        """Where a run's last words are: its error stream, unless that is empty."""
        if not run.attempts:
            return None
        folder, prefix = self.ledger.attempt(run).folder, "post." * (run.reason == POST_FAILED)
        errors = folder / f"{prefix}stderr"
        return errors if errors.is_file() and errors.stat().st_size else folder / f"{prefix}stdout"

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
