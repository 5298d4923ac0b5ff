"""One browser's view of the Campaign tab. `templates/contact.js` is its part in the browser."""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type, call-arg, assignment"

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from bokeh.document import Document
from bokeh.layouts import column
from bokeh.models import CustomJS, Div, FlexBox

from pbo_hpc import formatting
from pbo_hpc.cluster.guard import proof
from pbo_hpc.diagnostics import BandHistory
from pbo_hpc.problem import Problem
from pbo_hpc.store.steps import Step
from pbo_hpc.views.labels import with_units
from pbo_hpc.views.limits import reported, where_active
from pbo_hpc.views.plots import panels, series, timeline
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.time_left import time_left_in_words
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.pages import TEMPLATES, asset
from pbo_hpc.views.web.run_list import Listed

REFRESH_MS = 1000
REDRAW = 15.0  # seconds after which the times, and the bars of running attempts, are renewed


@dataclass(frozen=True)
class Frame:
    """All that a page shows. `ending` is the state and message that the controller left with."""

    snapshot: Snapshot
    history: BandHistory
    running: list[Listed]
    failed: list[Listed]
    token: str = field(repr=False)
    ending: tuple[str, str] | None = None
    time: float = field(default_factory=time.time)


@dataclass
class Feed:
    """`frame` is replaced whole, so a page never sees half of an update.

    `viewers` are the pages with a browser that has not yet received the ending.
    """

    frame: Frame | None = None
    viewers: set["Page"] = field(default_factory=set)


class Page:
    """The charts are made once the controller has said what to draw."""

    def __init__(self, feed: Feed, document: Document) -> None:
        self._feed, self._parts = feed, TEMPLATES.get_template("dashboard.html").module
        self._style = asset("dashboard.css")
        self._notice, self._state = self._text("notice"), self._text("state", "Starting…")
        self._notice.visible = False
        self._root = column(self._notice, self._state, sizing_mode="stretch_width")
        self._root.styles = {"background": "white"}
        self._drawn: tuple[Any, ...] | None = None
        self._due, self._challenge = 0.0, secrets.token_urlsafe()
        # The state's tags tell the browser of each frame, and it answers in the notice's tags.
        self._notice.on_change("tags", self._answered)
        parts = {"state": self._state, "notice": self._notice, "challenge": self._challenge}
        document.js_on_event("document_ready", CustomJS(args=parts, code=asset("contact.js")))
        document.config.update(reconnect_session=False, notify_connection_status=False)
        document.title = "Dask: Campaign"
        self._refresh()
        document.add_root(self._root)
        document.add_periodic_callback(self._refresh, REFRESH_MS)
        document.on_session_destroyed(lambda _: feed.viewers.discard(self))

    def _answered(self, attr: str, old: Any, new: Any) -> None:
        (self._feed.viewers.discard if new == ["ended"] else self._feed.viewers.add)(self)

    def _refresh(self) -> None:
        if (frame := self._feed.frame) is None:
            return
        snapshot = frame.snapshot
        if self._drawn is None:
            self._proof = proof(frame.token, self._challenge)
            self._lay_out(snapshot)
        state, note = frame.ending or snapshot.state()
        if frame.ending:
            if state == "interrupted" and snapshot.heartbeat and snapshot.heartbeat.chained:
                state = "handing over"
            self._notice.update(text=str(self._parts.ending(state, frame)), visible=True)
        self._state.text = str(self._parts.state(snapshot, state, note))
        version = snapshot.ledger.rows, snapshot.step, state
        if version != self._drawn or time.monotonic() > self._due:
            self._drawn, self._due = version, time.monotonic() + REDRAW
            self._draw(frame)
        self._list_runs(frame)
        self._state.tags = [frame.time, bool(frame.ending), self._proof]

    def _text(self, name: str, text: str = "") -> Div:
        style = {"stylesheets": [self._style], "css_classes": [name], "width_policy": "max"}
        return Div(text=text, name=name, disable_math=True, **style)

    def _lay_out(self, snapshot: Snapshot) -> None:
        problem = snapshot.problem
        self._tiles, self._running, self._failed = map(self._text, ("tiles", "running", "failed"))
        self._profile = charts.profile_chart(problem, charts.LARGE, snapshot.budget)
        self._convergence = charts.convergence_chart(problem, 270)
        self._timeline = charts.timeline_chart(210)
        self._settings = {
            each: charts.settings_chart(problem, each, charts.SMALL) for each in problem.varied
        }
        self._limits, self._limit_panels = self._text("limits"), self._grid("panels")
        self._quantities: dict[str, charts.Chart] = {}
        side = column(self._convergence.figure, self._timeline.figure, sizing_mode="stretch_width")
        self._root.children += [
            self._tiles,
            self._grid("main", self._profile.figure, side),
            self._text("heading", "Best settings"),
            self._grid("panels", *(chart.figure for chart in self._settings.values())),
            self._limits,
            self._limit_panels,
            self._running,
            self._failed,
        ]

    def _grid(self, kind: str, *children: Any) -> FlexBox:
        """The style sheet chooses the columns, by the width of the screen."""
        grid = column(*children, sizing_mode="stretch_width")
        grid.update(stylesheets=[self._style], css_classes=["grid", kind])
        return grid

    def _draw(self, frame: Frame) -> None:
        snapshot = frame.snapshot
        problem, step = snapshot.problem, snapshot.valid_step
        runs = list(snapshot.ledger.runs.values())
        left = "" if frame.ending else time_left_in_words(snapshot) or "not known yet"
        outliers = formatting.left_out(step.outliers).capitalize() if step and step.outliers else ""
        self._tiles.text = str(self._parts.tiles(snapshot, left, outliers))
        self._profile.fill(series.profile_layers(problem, runs, step))
        self._convergence.fill({"steps": panels.convergence_layer(frame.history, step)})
        self._timeline.fill(timeline.timeline_layers(timeline.spans(snapshot)))
        for setting, chart in self._settings.items():
            chart.fill(panels.settings_layers(problem, setting, runs, step))
        self._draw_limits(problem, step)

    def _draw_limits(self, problem: Problem, step: Step | None) -> None:
        """Which quantities the model gives is known only once there is a profile."""
        for name in reported(problem, step) if step else ():
            if name not in self._quantities:
                self._quantities[name] = charts.quantity_chart(problem, name, charts.SMALL)
        self._limit_panels.children = [chart.figure for chart in self._quantities.values()]
        for name, chart in self._quantities.items():
            chart.fill(panels.quantity_layers(problem, name, step))
        active = where_active(problem, step) if step else {}
        self._limits.text = str(self._parts.limits(active, self._quantities))

    def _list_runs(self, frame: Frame) -> None:
        """Bokeh sends a text only if it has changed, so an opened log stays open."""
        problem, counts = frame.snapshot.problem, frame.snapshot.ledger.counts()

        def inputs(listed: Listed) -> str:
            shown = filter(None, (problem.space.control, *problem.varied, problem.space.fidelity))
            return with_units(
                problem, {each.name: listed.run.inputs.get(each.name) for each in shown}
            )

        self._running.text = str(self._parts.running(frame, counts["running"], inputs))
        failures = counts["failed"] + counts["abandoned"]
        self._failed.text = str(self._parts.failed(frame, failures, inputs))
