"""A Bokeh figure whose layers are filled by name, with a legend and tooltips."""

# Bokeh's type stubs lack many of its models and arguments.
# mypy: disable-error-code="attr-defined, arg-type, call-arg"

from dataclasses import dataclass, field
from typing import Any

from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    Legend,
    LegendItem,
)

from pbo_hpc.views.plots.layers import Layers

TIP = '<div style="white-space: pre-line; max-width: 30em">@tip</div>'
WRAPPING_LEGEND = """
.bk-grid { display: flex; flex-wrap: wrap; gap: 0 12px !important; width: max-content;
           max-width: calc(100cqw - 100px); }
.bk-label { white-space: normal; overflow-wrap: anywhere; }
"""


@dataclass
class Chart:
    """A figure with a data source for each named layer. A layer with no data has no legend."""

    figure: Any
    sources: dict[str, Any] = field(default_factory=dict)
    entries: list[tuple[str, LegendItem]] = field(default_factory=list)

    def draw(self, glyph: str, layer: str, *columns: Any, label: str = "", **style: Any) -> Any:
        if layer not in self.sources:
            self.sources[layer] = ColumnDataSource(name=layer)
        source = self.sources[layer]
        source.data.update({name: [] for name in columns if isinstance(name, str)})
        renderer = getattr(self.figure, glyph)(*columns, source=source, **style)
        renderer.update(nonselection_glyph=None, muted_glyph=None)  # unused, and slow to write
        if label:
            self.entries.append((layer, LegendItem(label=label, renderers=[renderer])))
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
                stylesheets=[WRAPPING_LEGEND],
            )
            self.figure.add_layout(legend, "above")
        return self

    def fill(self, layers: Layers) -> "Chart":
        for name, layer in layers.items():
            self.sources[name].data = layer
        for name, item in self.entries:
            item.visible = len(next(iter(layers.get(name, {}).values()), ())) > 0
        return self
