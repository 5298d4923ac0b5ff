"""The profile as a figure for a paper."""

import io
import math
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pbo_hpc.errors import InputError
from pbo_hpc.space.inputs import is_log
from pbo_hpc.views.labels import wrapped
from pbo_hpc.views.plots.layers import Layers, ends
from pbo_hpc.views.plots.series import profile_layers
from pbo_hpc.views.plots.style import BAND_ALPHA, BLUE, MARKS, OTHERS, PALE, PURPLE, opacity
from pbo_hpc.views.results import Results
from pbo_hpc.views.saving import check_destination, save

FORMATS = (".png", ".pdf", ".svg")
LEGEND_LETTERS = 95  # what fits across the figure
STYLE = {
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.4,
    "font.size": 9,
    "text.parse_math": False,  # a name with dollar signs is a name
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
}


def check_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: end the figure's name in .png, .pdf or .svg")
    check_destination(path, "--figure")


def write_figure(results: Results, others: Mapping[str, Results], path: Path) -> None:
    """Write the profile, its band and the runs, in the format that `path` ends in."""
    problem, image = results.problem, io.BytesIO()
    steps = [other.detailed for other in others.values()]
    layers = profile_layers(problem, results.runs, results.detailed, steps)
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6, 3.8), layout="constrained")
        axes = figure.add_subplot()
        axes.set_xlabel(wrapped(problem.label(problem.control), 80))
        axes.set_ylabel(wrapped(problem.label(problem.objective), 44))
        axes.set_xlim(*ends(problem.space.control, 0.02))
        if is_log(problem.space.control):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            few_decades = layers["frame"]["x"][1] < 10 * layers["frame"]["x"][0]
            axes.xaxis.set_minor_formatter("{x:g}" if few_decades else "")
        _draw_band(axes, layers, "", BLUE, "profile", "95% band")
        for index, (label, colour) in enumerate(zip(others, cycle(OTHERS))):
            _draw_band(axes, layers, f" {index}", colour, wrapped(label, 30))
        _draw(axes, layers, opacity(len(results.runs)))
        entries = axes.get_legend_handles_labels()[1]
        across = max(LEGEND_LETTERS // (min(max(map(len, entries)), 30) + 4), 1)
        ncols = math.ceil(len(entries) / math.ceil(len(entries) / across))
        figure.legend(loc="outside upper center", ncols=ncols, frameon=False)
        figure.savefig(image, format=path.suffix[1:].lower(), dpi=300)
    save(path, image.getvalue(), "--figure")


def _draw_band(
    axes: Axes, layers: Layers, suffix: str, colour: str, label: str, shade: str = ""
) -> None:
    line, bars = layers[f"profile{suffix}"], layers[f"bars{suffix}"]
    axes.plot(line["x"], line["y"], "--" if suffix else "-", color=colour, label=label, zorder=3)
    band = line["x"], line["lower"], line["upper"]
    axes.fill_between(*band, color=colour, alpha=BAND_ALPHA, linewidth=0, label=shade)
    axes.vlines(bars["x"], bars["lower"], bars["upper"], color=colour)
    axes.plot(bars["x"], bars["y"], "o", color=colour, markersize=4, zorder=3)


def _draw(axes: Axes, layers: Layers, alpha: float) -> None:
    for name, mark in MARKS.items():
        if len((points := layers[name])["x"]):
            axes.plot(
                *(points["x"], points["y"], mark.matplotlib),
                label=mark.label,
                color=mark.colour,
                alpha=alpha,
                markersize=0.55 * mark.size,
                markeredgewidth=0.7,
                fillstyle="full" if mark.filled else "none",
            )
    columns = (layers["tried"][name] for name in ("x", "y", "label", "align", "shift"))
    for x, y, label, side, shift in zip(*columns, strict=True):
        place = {"textcoords": "offset points", "ha": side, "va": "center"}
        axes.annotate(label, (x, y), (0.7 * shift, 0), color=PURPLE, **place)
    for edges in zip(*layers["strip"].values(), strict=True):
        axes.axhspan(*edges, color=PALE, linewidth=0, zorder=0)
    axes.set_ylim(*layers["frame"]["y"])
    axes.grid(color=PALE, linewidth=0.6)
    axes.set_axisbelow(True)
