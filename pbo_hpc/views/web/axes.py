"""Empty Bokeh figures, with axes that stay readable for any names, numbers and screen."""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type, call-arg"

from typing import Any

from bokeh.models import (
    BasicTicker,
    BoxZoomTool,
    CustomJSTicker,
    CustomJSTickFormatter,
    FixedTicker,
    PlainText,
    Range1d,
)
from bokeh.plotting import figure

from pbo_hpc.problem import Problem
from pbo_hpc.space import Choice, Input, Ordered, Range
from pbo_hpc.space.inputs import is_log
from pbo_hpc.views.labels import wrapped
from pbo_hpc.views.plots.layers import ends
from pbo_hpc.views.plots.style import GREY, INK, PALE

PLAIN_NUMBER = """
const largest = Math.max(...ticks.map(Math.abs)), size = Math.abs(tick)
const rounded = Number(tick.toPrecision(12)), scale = log ? size : largest
if (!log && size < 1e-12 * largest) return "0"
return scale >= 1e-3 && scale < 1e7 ? `${rounded}` : rounded.toExponential().replace("+", "")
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
# In pixels: a letter's width, a line's height, and the room that the horizontal axis takes.
LETTER, LINE, FOOT = 7, 15, 60
LETTERS_ACROSS, LETTERS_IN_A_TICK = 32, 16  # what fits in the narrowest chart


def blank(x_label: str, y_label: str, height: int, **options: Any) -> Any:
    """Labels are `PlainText`, as Bokeh would read a bare string with `$$` in it as TeX."""
    zoom = BoxZoomTool()
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools=[zoom, "pan", "reset", "save"],
        active_drag=zoom,
        x_axis_label=PlainText(wrapped(x_label, LETTERS_ACROSS)),
        y_axis_label=PlainText(wrapped(y_label, (height - FOOT) // LETTER)),
        styles={"container-type": "inline-size"},  # the legend wraps at the figure's width
        **options,
    )
    plot.toolbar.update(logo=None, stylesheets=["@media print { :host { opacity: 0 } }"])
    plot.grid.grid_line_color = PALE
    for axis, name in ((plot.xaxis, "x_axis_type"), (plot.yaxis, "y_axis_type")):
        axis.update(axis_label_text_font_style="normal", axis_label_text_color=INK)
        axis.update(minor_tick_line_color=None, axis_line_color=GREY, major_tick_line_color=GREY)
        if log := options.get(name) == "log":
            axis.ticker = CustomJSTicker(major_code=LOG_TICKS)
        if options.get(name) != "datetime":
            axis.formatter = CustomJSTickFormatter(code=PLAIN_NUMBER, args={"log": log})
    return plot


def along_control(problem: Problem, y_label: str, height: int, **options: Any) -> Any:
    control = problem.space.control
    label = problem.label(control.name)
    plot = blank(label, y_label, height, **_whole_range("x", control, 0.02), **options)
    _setting_ticks(plot.xaxis, control)
    return plot


def plane(problem: Problem, setting: Input, height: int) -> Any:
    """The control against one input. It grows taller than `height` if its choices need that."""
    margin = 0.05
    if isinstance(setting, Choice):
        margin = 0.5 / (setting.count - 1)
        lines = max(name.count("\n") + 1 for name in _choice_names(setting))
        height = max(height, FOOT + setting.width * (LINE * lines + 4))
    label = problem.label(setting.name)
    plot = along_control(problem, label, height, **_whole_range("y", setting, margin))
    _setting_ticks(plot.yaxis, setting)
    return plot


def whole_ticks(axis: Any) -> None:
    axis.ticker = BasicTicker(min_interval=1)


def _whole_range(side: str, setting: Input, margin: float) -> dict[str, Any]:
    """The options for an axis that spans an input's whole range, and a little more."""
    return {
        f"{side}_range": Range1d(*ends(setting, margin)),
        f"{side}_axis_type": "log" if is_log(setting) else "linear",
    }


def _setting_ticks(axis: Any, setting: Input) -> None:
    if isinstance(setting, Choice):
        axis.ticker = FixedTicker(ticks=list(range(setting.width)))
        axis.major_label_overrides = dict(enumerate(map(PlainText, _choice_names(setting))))
    elif isinstance(setting, Ordered) and setting.count <= MOST_TICKS:
        axis.ticker = FixedTicker(ticks=list(setting.values))
    elif isinstance(setting, Range) and setting.integer and not setting.log:
        whole_ticks(axis)


def _choice_names(setting: Choice) -> list[str]:
    return [wrapped(str(choice), LETTERS_IN_A_TICK) for choice in setting.choices]
