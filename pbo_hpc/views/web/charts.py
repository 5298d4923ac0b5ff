"""The Bokeh charts that the report and the dashboard share. `fill` gives a chart its data."""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type, call-arg"

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bokeh.models import (
    BasicTicker,
    ColumnDataSource,
    CustomJSTicker,
    CustomJSTickFormatter,
    DataRange1d,
    FixedTicker,
    HoverTool,
    Legend,
    LegendItem,
    PlainText,
    Range1d,
)
from bokeh.plotting import figure

from pbo_hpc.problem import Problem
from pbo_hpc.space import Choice, Input, Ordered
from pbo_hpc.space.inputs import is_log
from pbo_hpc.views.plots import series, timeline
from pbo_hpc.views.plots.series import Layers
from pbo_hpc.views.plots.style import (
    AMBER,
    BAND_ALPHA,
    BLUE,
    GREY,
    INK,
    MARKS,
    PALE,
    RED,
    STATUS_COLOURS,
    opacity,
)

TIP = '<div style="white-space: pre-line; max-width: 30em">@tip</div>'
SHORT_NUMBER = """
const size = Math.abs(tick), rounded = Number(tick.toPrecision(6))
return size >= 1e-3 && size < 1e6 ? `${rounded}` : rounded.toExponential()
"""
LOG_TICKS = """
const {start, end} = cb_data, decades = Math.log10(end / start), ticks = []
if (!(decades > 0 && decades < 700)) return ticks
const stride = Math.ceil(decades / 6)
const mantissas = decades < 0.7 ? [1, 1.2, 1.5, 2, 3, 4, 5, 6, 8] : decades < 2.7 ? [1, 2, 5] : [1]
const first = stride * Math.floor(Math.log10(start) / stride)
for (let power = first; 10 ** power <= end; power += stride)
    ticks.push(...mantissas.map((mantissa) => mantissa * 10 ** power))
const inside = ticks.filter((tick) => start <= tick && tick <= end)
return inside.length > 1 ? inside : [start, end]
"""
MOST_TICKS = 12


@dataclass
class Chart:
    """A figure with a data source for each named table. A layer with no data has no legend."""

    figure: Any
    sources: dict[str, Any] = field(default_factory=dict)
    entries: list[tuple[str, LegendItem]] = field(default_factory=list)

    def draw(self, glyph: str, table: str, *columns: Any, label: str = "", **style: Any) -> Any:
        source = self.sources.setdefault(table, ColumnDataSource(name=table))
        source.data.update({name: [] for name in columns if isinstance(name, str)})
        renderer = getattr(self.figure, glyph)(*columns, source=source, **style)
        if label:
            self.entries.append((table, LegendItem(label=label, renderers=[renderer])))
        return renderer

    def finish(self, hovered: list[Any]) -> "Chart":
        if hovered:
            self.figure.add_tools(
                HoverTool(renderers=hovered, tooltips=TIP, limit=3, visible=False)
            )
        if self.entries:
            legend = Legend(
                items=[item for _, item in self.entries],
                orientation="horizontal",
                location="top_left",
                border_line_color=None,
                label_text_font_size="12px",
                click_policy="hide",
                margin=0,
                padding=4,
                spacing=12,
            )
            self.figure.add_layout(legend, "above")
        return self

    def fill(self, tables: Layers) -> "Chart":
        for name, table in tables.items():
            self.sources[name].data = table
        for name, item in self.entries:
            item.visible = len(next(iter(tables.get(name, {}).values()), ())) > 0
        return self


def profile_chart(problem: Problem, height: int, runs: int) -> Chart:
    chart = _along_control(problem, problem.label(problem.objective), height)
    chart.draw("hstrip", "strip", "y0", "y1", color=PALE)
    chart.draw("patches", "band", "xs", "ys", label="95% band", **_shade())
    chart.draw("segment", "bars", "x", "lower", "x", "upper", color=BLUE, line_width=2)
    hovered = [chart.draw("scatter", "bars", "x", "y", color=BLUE, size=8)]
    for name, mark in MARKS.items():
        fill, alpha = mark.colour if mark.filled else None, opacity(runs * (name != "running"))
        style = {"marker": mark.bokeh, "size": mark.size, "line_color": mark.colour, "alpha": alpha}
        hovered.append(
            chart.draw("scatter", name, "x", "y", label=mark.label, fill_color=fill, **style)
        )
    hovered.append(chart.draw("line", "profile", "x", "y", label="profile", color=BLUE, width=2.5))
    chart.entries.insert(0, chart.entries.pop())
    frame = chart.draw("scatter", "frame", "x", "y", alpha=0)
    chart.figure.y_range = DataRange1d(renderers=[frame], range_padding=0)
    return chart.finish(hovered)


def settings_chart(problem: Problem, setting: Input, height: int) -> Chart:
    """An input's `best` value along the control, and the `spread` or `shares` of the draws."""
    chart = _plane(problem, setting, height)
    chart.draw("patches", "spread", "xs", "ys", **_shade())
    chart.draw("scatter", "shares", "x", "y", size="size", marker="square", **_shade())
    chart.sources["shares"].data["size"] = []
    if setting.count == np.inf:
        chart.draw("line", "best", "x", "y", color=BLUE, width=1.5)
    return chart.finish([chart.draw("scatter", "best", "x", "y", color=BLUE, size=4)])


def failures_chart(problem: Problem, setting: Input, height: int) -> Chart:
    chart = _plane(problem, setting, height)
    chart.draw("scatter", "done", "x", "y", color=GREY, size=4, alpha=0.4)
    failed = chart.draw(
        "scatter", "failed", "x", "y", color=RED, marker="x", size=8, line_width=1.5
    )
    return chart.finish([failed])


def convergence_chart(problem: Problem, height: int) -> Chart:
    unit = problem.units[problem.objective]
    label = f"width in {problem.objective}" + (f" ({unit})" if unit else "")
    chart = _chart("runs", label, height, y_axis_type="log")
    _whole_ticks(chart.figure.xaxis)
    chart.draw("line", "steps", "x", "moved", label="distance from latest profile", color=AMBER)
    chart.draw("line", "steps", "x", "mean", label="mean band", color=GREY, width=1.5)
    chart.draw("line", "steps", "x", "widest", label="widest band", color=BLUE, width=2)
    chart.draw("scatter", "steps", "x", "widest", color=BLUE, size=3)
    chart.entries.reverse()
    return chart.finish([])


def checks_chart(problem: Problem, height: int) -> Chart:
    label = problem.label(problem.objective)
    chart = _chart(f"simulated {label}", "predicted from the other runs", height)
    diagonal = chart.draw("line", "diagonal", "x", "x", color=GREY, line_dash="dashed")
    hovered = []
    for name, colour in (("inside", BLUE), ("outside", RED)):
        chart.draw("segment", name, "x", "lower", "x", "upper", color=colour, alpha=0.4)
        label = f"{name} its 95% interval"
        hovered.append(chart.draw("scatter", name, "x", "y", label=label, color=colour, size=5))
    chart.figure.y_range = DataRange1d(renderers=[diagonal, *hovered])
    return chart.finish(hovered)


def timeline_chart(height: int) -> Chart:
    chart = _chart(f"time ({time.localtime().tm_zone})", "slots", height, x_axis_type="datetime")
    _whole_ticks(chart.figure.yaxis)
    chart.figure.xaxis.formatter.update(
        milliseconds="%H:%M:%S.%1N",
        seconds="%H:%M:%S",
        minsec="%H:%M:%S",
        minutes="%H:%M",
        hours="%d %b %H:%M",
        days="%d %b",
        context=None,
        strip_leading_zeros=False,
    )
    chart.figure.xaxis.ticker.desired_num_ticks = 4
    chart.figure.ygrid.visible = False
    bars = [
        chart.draw(
            "hbar",
            status,
            *("y", 0.8, "right", "left"),
            label=status,
            fill_color=STATUS_COLOURS[status],
            line_color=STATUS_COLOURS[status],
            fill_alpha=0.6,
            line_width=0.5,
        )
        for status in timeline.STATUSES
    ]
    return chart.finish(bars)


def _chart(x_label: str, y_label: str, height: int, **options: Any) -> Chart:
    """Labels are `PlainText`, as Bokeh would read a bare string with `$$` in it as TeX."""
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools="box_zoom,pan,reset,save",
        x_axis_label=PlainText(x_label),
        y_axis_label=PlainText(y_label),
        toolbar_inner=True,
        **options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    for axis in plot.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_color=INK)
        axis.update(minor_tick_line_color=None, axis_line_color=GREY, major_tick_line_color=GREY)
    plot.grid.grid_line_color = PALE
    for axis, name in ((plot.xaxis, "x_axis_type"), (plot.yaxis, "y_axis_type")):
        if options.get(name) == "log":
            axis.ticker = CustomJSTicker(major_code=LOG_TICKS)
            axis.formatter = CustomJSTickFormatter(code=SHORT_NUMBER)
    return Chart(plot)


def _along_control(problem: Problem, y_label: str, height: int, **options: Any) -> Chart:
    control = problem.space.control
    label = problem.label(control.name)
    chart = _chart(label, y_label, height, **_axis("x", control, 0.02), **options)
    _setting_ticks(chart.figure.xaxis, control)
    return chart


def _plane(problem: Problem, setting: Input, height: int) -> Chart:
    margin = 0.5 / (setting.count - 1) if isinstance(setting, Choice) else 0.05
    chart = _along_control(
        problem, problem.label(setting.name), height, **_axis("y", setting, margin)
    )
    _setting_ticks(chart.figure.yaxis, setting)
    return chart


def _axis(side: str, setting: Input, margin: float) -> dict[str, Any]:
    """The options for an axis that spans an input's whole range, and a little more."""
    return {
        f"{side}_range": Range1d(*series.ends(setting, margin)),
        f"{side}_axis_type": "log" if is_log(setting) else "linear",
    }


def _setting_ticks(axis: Any, setting: Input) -> None:
    if isinstance(setting, Choice):
        axis.ticker = FixedTicker(ticks=list(range(setting.width)))
        names = (PlainText(str(choice)[:24]) for choice in setting.choices)
        axis.major_label_overrides = dict(enumerate(names))
    elif isinstance(setting, Ordered) and setting.count <= MOST_TICKS:
        axis.ticker = FixedTicker(ticks=list(setting.values))
    elif not isinstance(setting, Ordered) and setting.count < np.inf and not is_log(setting):
        _whole_ticks(axis)


def _whole_ticks(axis: Any) -> None:
    axis.ticker = BasicTicker(min_interval=1)


def _shade() -> dict[str, Any]:
    return {"fill_color": BLUE, "fill_alpha": BAND_ALPHA, "line_color": None}
