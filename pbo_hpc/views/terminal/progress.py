"""What `pbo run` shows: a line for each run that ends, and on a terminal a live panel too."""

import logging
import math
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from pbo_hpc import formatting
from pbo_hpc.store.lease import Heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views.dashboard_link import link
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.terminal.text_plot import sketch
from pbo_hpc.views.time_left import time_left_in_words

if TYPE_CHECKING:
    from distributed import Client

PLOT_HEIGHT = 12


class Progress:
    """A `Watcher`, and a context manager that holds the terminal while the controller runs."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()
        # Not `is_terminal` alone: FORCE_COLOR sets that for a job's log file too.
        on_terminal = self._console.file.isatty() and not self._console.is_dumb_terminal
        live = Live(console=self._console, auto_refresh=False, redirect_stderr=sys.stderr.isatty())
        self._live = live if on_terminal else None
        self._stack = ExitStack()
        self._closed: set[int] | None = None
        self._state = ("running", "")
        self._outliers: list[int] = []
        self._dashboard: str | None = None

    def __enter__(self) -> Self:
        if self._live:
            self._stack.enter_context(self._live)
        handler, logger = logging.StreamHandler(), logging.getLogger("pbo_hpc")
        if self._live:  # a handler made before now would write through the panel
            self._stack.callback(setattr, logger, "handlers", logger.handlers)
            logger.handlers = [handler]
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def attach(self, client: "Client") -> None:
        """Nothing here needs the scheduler."""

    def show(self, ledger: Ledger, step: Step | None, heartbeat: Heartbeat) -> None:
        snapshot = Snapshot(ledger, step, heartbeat)
        with suppress(OSError):  # a closed pipe or terminal is no reason to end a campaign
            for line in self._news(snapshot, heartbeat):
                self._say(line)
            if self._live:
                self._live.update(self._panel(snapshot), refresh=True)

    def finish(self, state: str, message: str) -> None:
        """The command itself prints how the campaign ended."""

    def _news(self, snapshot: Snapshot, heartbeat: Heartbeat) -> list[str]:
        ledger, lines = snapshot.ledger, []
        closed = {run.number for run in ledger.runs.values() if not run.open}
        if self._closed is None:
            self._closed = closed
            spent = f"{snapshot.spent_in_words()} runs spent"
            lines.append(f"{snapshot.settings['name']}: {spent}, {snapshot.slots} at a time")
        if heartbeat.dashboard != self._dashboard and heartbeat.dashboard:
            # A job's log can be readable by all, so the token goes to a terminal only.
            address = link(ledger.home, heartbeat) if self._live else None
            lines.append(f"dashboard: {address or '`pbo dashboard` gives the link'}")
        if heartbeat.note and (heartbeat.state, heartbeat.note) != self._state:
            lines.append(f"{heartbeat.state}: {heartbeat.note}")
        outliers = snapshot.valid_step.outliers if snapshot.valid_step else []
        if outliers != self._outliers:
            lines.append(
                formatting.left_out(outliers) if outliers else "no run is left out any more"
            )
        self._outliers = outliers
        ended = sorted(map(ledger.runs.__getitem__, closed - self._closed), key=lambda r: r.settled)
        costs, spent_now = ledger.costs(), ledger.spent()
        for index, run in enumerate(ended, 1):
            later = costs.total(each for each in ended[index:] if each.budgeted)
            part = formatting.cost(spent_now - later)
            tally = f"{part}/{snapshot.budget}" if run.origin == "campaign" else run.origin
            lines.append(f"[{tally}] {_ending(snapshot, run)}")
        self._closed, self._dashboard = closed, heartbeat.dashboard
        self._state = (heartbeat.state, heartbeat.note)
        return lines

    def _say(self, line: str) -> None:
        text = formatting.printable(line)
        if self._live:
            self._console.print(Text(text), soft_wrap=True)
        else:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=self._console.file, flush=True)

    def _panel(self, snapshot: Snapshot) -> Group:
        width, counts = min(self._console.width, 100), snapshot.ledger.counts()
        spent, left = snapshot.ledger.spent(), time_left_in_words(snapshot)
        lines = [
            f"runs: {snapshot.counts_in_words(counts)}",
            *[f"time left: {left}"] * bool(left),
            f"widest band: {snapshot.widest_in_words()}",
        ]
        plot = []
        if snapshot.valid_step and self._console.height >= PLOT_HEIGHT + 8:
            plot = [*sketch(snapshot.problem, snapshot.valid_step, width - 1, PLOT_HEIGHT), ""]
        text = Text("\n".join(map(formatting.printable, ["", *plot, *lines])))
        return Group(text, ProgressBar(snapshot.budget, spent, width=width - 1), Text())


def _ending(snapshot: Snapshot, run: Run) -> str:
    problem = snapshot.problem
    place = problem.pairs({problem.control: run.inputs.get(problem.control)})
    start = f"run {run.number} {run.status} at {place}"
    if run.status == "done":
        value = problem.value(run)
        result = "" if math.isnan(value) else problem.pairs({problem.objective: value})
        return f"{start}: {', '.join(filter(None, [result, snapshot.remark(run, ())]))}"
    start += f" ({coarse})" if (coarse := snapshot.remark(run, ())) else ""
    why = formatting.why(run.reason, run.detail)
    log = snapshot.log(run)
    return f"{start}: {why} (see {log})" if why and log else start
