"""The Bokeh charts that the report and the dashboard share. `fill` gives a chart its data."""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type, call-arg"

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import (
    DataRange1d,
)

from pbo_hpc.problem import Problem
from pbo_hpc.space import Input
from pbo_hpc.views.plots import timeline
from pbo_hpc.views.plots.style import (
    AMBER,
    BAND_ALPHA,
    BLUE,
    GREY,
    MARKS,
    OTHERS,
    PALE,
    PURPLE,
    RED,
    STATUS_COLOURS,
    opacity,
)
from pbo_hpc.views.web import axes
from pbo_hpc.views.web.layered_figure import Chart

SMALL, MEDIUM, LARGE = 220, 340, 480  # heights in pixels


def profile_chart(problem: Problem, height: int, runs: int, others: Sequence[str] = ()) -> Chart:
    """`others` are the legend's entries for further profiles."""
    chart = Chart(axes.along_control(problem, problem.label(problem.objective), height))
    chart.draw("hstrip", "strip", "y0", "y1", color=PALE)
    hovered = _draw_band(chart, "", BLUE, "profile", "95% band")
    for index, label in enumerate(others):
        hovered += _draw_band(chart, f" {index}", OTHERS[index % len(OTHERS)], label)
    for name, mark in MARKS.items():
        crowd = 0 if name in ("running", "tried") else runs
        hovered.append(_draw_mark(chart, name, mark.label, opacity(crowd)))
    hovered.append(chart.draw("scatter", "between", "x", "y", alpha=0, size=10))
    _draw_labels(chart)
    frame = chart.draw("scatter", "frame", "x", "y", alpha=0)
    chart.figure.y_range = DataRange1d(renderers=[frame], range_padding=0)
    return chart.finish(hovered)


def settings_chart(problem: Problem, setting: Input, height: int) -> Chart:
    """An input's `best` value along the control, and the `spread` or `shares` of the draws."""
    chart = Chart(axes.plane(problem, setting, height))
    chart.draw("patches", "spread", "xs", "ys", **_shade())
    chart.draw("scatter", "shares", "x", "y", size="size", marker="square", **_shade())
    chart.sources["shares"].data["size"] = []
    if setting.count == np.inf:
        chart.draw("line", "best", "x", "y", color=BLUE, width=1.5)
    best = chart.draw("scatter", "best", "x", "y", color=BLUE, size=4)
    _draw_labels(chart)
    return chart.finish([best, _draw_mark(chart, "tried")])


def quantity_chart(problem: Problem, name: str, height: int) -> Chart:
    chart = Chart(axes.along_control(problem, problem.label(name), height))
    chart.draw("patches", "spread", "xs", "ys", **_shade())
    chart.draw("hspan", "limit", "y", line_color=RED, line_dash="dashed")
    if problem.space.control.count == np.inf:
        chart.draw("line", "quantity", "x", "y", color=BLUE, width=1.5)
    return chart.finish([chart.draw("scatter", "quantity", "x", "y", color=BLUE, size=4)])


def failures_chart(problem: Problem, setting: Input, height: int) -> Chart:
    chart = Chart(axes.plane(problem, setting, height))
    chart.draw("scatter", "done", "x", "y", color=GREY, size=4, alpha=0.4)
    failed = chart.draw(
        "scatter", "failed", "x", "y", color=RED, marker="x", size=8, line_width=1.5
    )
    return chart.finish([failed])


def convergence_chart(problem: Problem, height: int) -> Chart:
    unit = problem.unit(problem.objective)
    label = f"width in {problem.objective}" + (f" ({unit})" if unit else "")
    chart = Chart(axes.blank("runs", label, height, y_axis_type="log"))
    axes.whole_ticks(chart.figure.xaxis)
    chart.draw("line", "steps", "x", "moved", label="distance from latest profile", color=AMBER)
    chart.draw("line", "steps", "x", "mean", label="mean band", color=GREY, width=1.5)
    chart.draw("line", "steps", "x", "widest", label="widest band", color=BLUE, width=2)
    chart.draw("scatter", "steps", "x", "widest", color=BLUE, size=3)
    chart.entries.reverse()
    return chart.finish([])


def checks_chart(problem: Problem, quantity: str, height: int) -> Chart:
    label = problem.label(quantity)
    chart = Chart(axes.blank(f"simulated {label}", "predicted from the other runs", height))
    diagonal = chart.draw("line", "diagonal", "x", "x", color=GREY, line_dash="dashed")
    hovered = []
    for name, colour in (("inside", BLUE), ("outside", RED)):
        chart.draw("segment", name, "x", "lower", "x", "upper", color=colour, alpha=0.4)
        label = f"{name} its 95% interval"
        hovered.append(chart.draw("scatter", name, "x", "y", label=label, color=colour, size=5))
    chart.figure.y_range = DataRange1d(renderers=[diagonal, *hovered])
    return chart.finish(hovered)


def timeline_chart(height: int) -> Chart:
    label = f"time ({time.localtime().tm_zone})"
    chart = Chart(axes.blank(label, "slots", height, x_axis_type="datetime"))
    axes.whole_ticks(chart.figure.yaxis)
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


def _draw_band(chart: Chart, suffix: str, colour: str, label: str, shade: str = "") -> list[Any]:
    """A profile's layers, whose names end in `suffix`. Returns those that have tooltips."""
    line, band, bars = (name + suffix for name in ("profile", "band", "bars"))
    dash = [8, 5] if suffix else []  # so that a profile under it shows
    drawn = [
        chart.draw("line", line, "x", "y", label=label, color=colour, width=2.5, line_dash=dash),
        chart.draw("scatter", bars, "x", "y", color=colour, size=8),
        chart.draw("segment", bars, "x", "lower", "x", "upper", color=colour, line_width=2),
        chart.draw("patches", band, "xs", "ys", label=shade, **_shade(colour)),
    ]
    if not shade:
        chart.entries[-1][1].renderers = drawn[::-1]  # one click hides them all
    return drawn[:2]


def _draw_mark(chart: Chart, name: str, label: str = "", alpha: float = 1.0) -> Any:
    mark = MARKS[name]
    style = {"marker": mark.bokeh, "size": mark.size, "line_color": mark.colour, "alpha": alpha}
    fill = mark.colour if mark.filled else None
    return chart.draw("scatter", name, "x", "y", label=label, fill_color=fill, **style)


def _draw_labels(chart: Chart) -> None:
    style = {"text_baseline": "middle", "text_font_size": "12px", "text_color": PURPLE}
    chart.draw(
        "text", "tried", "x", "y", "label", text_align={"field": "align"}, x_offset="shift", **style
    )
    chart.sources["tried"].data.update(align=[], shift=[])


def _shade(colour: str = BLUE) -> dict[str, Any]:
    return {"fill_color": colour, "fill_alpha": BAND_ALPHA, "line_color": None}
