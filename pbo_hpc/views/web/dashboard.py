"""The Campaign tab of Dask's dashboard.

The controller's thread hands over a copy of what it knows. Pages read that copy on the
scheduler's event loop, where they must touch no file.
"""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type"

import copy
import logging
import math
import time
from html import escape
from typing import TYPE_CHECKING

from bokeh.document import Document
from bokeh.layouts import column
from bokeh.models import Div, GridBox

from pbo_hpc import formatting
from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.store.lease import Heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Step
from pbo_hpc.views.dashboard_link import PAGE
from pbo_hpc.views.plots import series, timeline
from pbo_hpc.views.plots.style import RED
from pbo_hpc.views.results import read_history
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.web import charts

if TYPE_CHECKING:
    from distributed import Client

REFRESH_MS = 1000
REDRAW = 15.0  # seconds after which the bars of running attempts are lengthened
MOST_ACROSS = 5

log = logging.getLogger(__name__)


class CampaignTab:
    """A `Watcher`. `latest` is replaced whole, so a page never sees half of an update."""

    def __init__(self) -> None:
        self.latest: tuple[Snapshot, BandHistory] | None = None

    def attach(self, client: "Client") -> None:
        """A release of Dask that moves its private names costs the tab, and not the campaign."""
        try:
            from pbo_hpc.views.web.dask_page import add_page

            client.sync(add_page, client.cluster.scheduler, PAGE, lambda page: _Page(self, page))
        except (ImportError, AttributeError, KeyError, TypeError) as error:
            log.warning("This release of Dask can't show the Campaign tab (%r).", error)

    def show(self, ledger: Ledger, step: Step | None, heartbeat: Heartbeat) -> None:
        frozen = copy.copy(ledger)
        frozen.runs = dict(ledger.runs)
        history = self.latest[1] if self.latest else read_history(ledger.home)
        newest = {step.runs: step.band()} if step else {}
        self.latest = Snapshot(frozen, step, heartbeat), history | newest

    def finish(self, state: str, message: str) -> None:
        """Open pages keep their last frame."""


class _Page:
    """One browser's view. The charts are made once the controller has said what to draw."""

    def __init__(self, tab: CampaignTab, document: Document) -> None:
        self._tab = tab
        self._heading = Div(text="Starting…", name="heading", disable_math=True, width_policy="max")
        self._root = column(
            self._heading, sizing_mode="stretch_width", styles={"background": "white"}
        )
        self._drawn: tuple[int, Step | None] | None = None
        self._due = 0.0
        self._refresh()
        document.title = "Dask: Campaign"
        document.add_root(self._root)
        document.add_periodic_callback(self._refresh, REFRESH_MS)

    def _refresh(self) -> None:
        if self._tab.latest is None:
            return
        snapshot, history = self._tab.latest
        if self._drawn is None:
            self._lay_out(snapshot)
        self._heading.text = _heading(snapshot)
        version = snapshot.ledger.rows, snapshot.valid_step
        if version != self._drawn or time.monotonic() > self._due:
            self._drawn, self._due = version, time.monotonic() + REDRAW
            self._draw(snapshot, history)

    def _lay_out(self, snapshot: Snapshot) -> None:
        problem = snapshot.problem
        self._profile = charts.profile_chart(problem, 480, snapshot.budget)
        self._convergence = charts.convergence_chart(problem, 270)
        self._timeline = charts.timeline_chart(210)
        self._settings = {
            each: charts.settings_chart(problem, each, 200) for each in problem.varied
        }
        side = column(self._convergence.figure, self._timeline.figure, sizing_mode="stretch_width")
        rows = math.ceil(len(self._settings) / MOST_ACROSS)
        across = max(math.ceil(len(self._settings) / rows), 2)
        panels = [
            (chart.figure, *divmod(index, across))
            for index, chart in enumerate(self._settings.values())
        ]
        self._root.children += [
            GridBox(
                children=[(self._profile.figure, 0, 0), (side, 0, 1)],
                cols=["3fr", "2fr"],
                sizing_mode="stretch_width",
            ),
            Div(text="<b>Best settings</b>"),
            GridBox(children=panels, cols=["1fr"] * across, sizing_mode="stretch_width"),
        ]

    def _draw(self, snapshot: Snapshot, history: BandHistory) -> None:
        problem, step = snapshot.problem, snapshot.valid_step
        self._profile.fill(
            series.profile_tables(problem, list(snapshot.ledger.runs.values()), step)
        )
        self._convergence.fill({"steps": series.convergence_table(history, step)})
        self._timeline.fill(timeline.timeline_tables(timeline.spans(snapshot)))
        for setting, chart in self._settings.items():
            chart.fill({"best": series.settings_table(problem, setting, step)})


def _heading(snapshot: Snapshot) -> str:
    ledger, counts, left = snapshot.ledger, snapshot.ledger.counts(), snapshot.seconds_left()
    state, note = snapshot.state()
    outliers = snapshot.valid_step.outliers if snapshot.valid_step else []
    notice = formatting.left_out(outliers).capitalize() if outliers else ""
    tiles = {
        "runs spent": f"{ledger.spent()} of {snapshot.budget}",
        "done": str(counts["done"]),
        "failed": str(counts["failed"]),
        "slots in use": f"{counts['running']} of {snapshot.slots}",
        "time left": "not known yet" if left is None else formatting.duration(left),
        "core-hours": formatting.number(ledger.core_hours(), 3),
        "widest band": snapshot.widest_in_words(),
    }
    cells = "".join(
        f'<div><div style="color: #5a6773">{label}</div>'
        f'<div style="font-size: 19px">{escape(text)}</div></div>'
        for label, text in tiles.items()
    )
    return (
        f'<div style="font-size: 15px; margin: 6px 0 10px"><b style="font-size: 20px">'
        f"{escape(snapshot.settings['name'])}</b> &ensp; {escape(snapshot.problem.title)} &ensp; "
        f"<i>{escape(formatting.why(state, note))}</i></div>"
        f'<div style="display: flex; flex-wrap: wrap; gap: 8px 36px">{cells}</div>'
        f'<div style="color: {RED}">{notice}</div>'
    )
