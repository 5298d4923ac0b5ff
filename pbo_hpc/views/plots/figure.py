"""The profile as a figure for a paper."""

import io
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pbo_hpc.errors import InputError
from pbo_hpc.space.inputs import is_log
from pbo_hpc.store.home import Home
from pbo_hpc.views.plots.series import Layers, ends, profile_tables
from pbo_hpc.views.plots.style import BAND_ALPHA, BLUE, MARKS, PALE, opacity
from pbo_hpc.views.results import Results
from pbo_hpc.views.saving import check_destination, save
from pbo_hpc.views.snapshot import Snapshot

FORMATS = ("png", "pdf", "svg")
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
}


def write_figure(home: Home, path: Path) -> None:
    """Write the profile, its band and the runs, in the format that `path` ends in."""
    if (kind := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: end the figure's name in .png, .pdf or .svg")
    check_destination(path)
    results = Results(Snapshot.read(home))
    problem, image = results.problem, io.BytesIO()
    tables = profile_tables(problem, results.runs, results.step)
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6, 3.8), layout="constrained")
        axes = figure.add_subplot()
        axes.set(xlabel=problem.label(problem.control), ylabel=problem.label(problem.objective))
        axes.set_xlim(*ends(problem.space.control, 0.02))
        if is_log(problem.space.control):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            few_decades = tables["frame"]["x"][1] < 10 * tables["frame"]["x"][0]
            axes.xaxis.set_minor_formatter("{x:g}" if few_decades else "")
        _draw(axes, tables, opacity(len(results.runs)))
        entries = len(axes.get_legend_handles_labels()[1])
        ncols = entries if entries <= 5 else -(-entries // 2)
        figure.legend(loc="outside upper center", ncols=ncols, frameon=False)
        figure.savefig(image, format=kind, dpi=300)
    save(path, image.getvalue())


def _draw(axes: Axes, tables: Layers, alpha: float) -> None:
    line, bars = tables["profile"], tables["bars"]
    axes.plot(line["x"], line["y"], color=BLUE, label="profile", zorder=3)
    band = line["x"], line["lower"], line["upper"]
    axes.fill_between(*band, color=BLUE, alpha=BAND_ALPHA, linewidth=0, label="95% band")
    axes.vlines(bars["x"], bars["lower"], bars["upper"], color=BLUE)
    axes.plot(bars["x"], bars["y"], "o", color=BLUE, markersize=4, zorder=3)
    for name, mark in MARKS.items():
        if len((points := tables[name])["x"]):
            axes.plot(
                *(points["x"], points["y"], mark.matplotlib),
                label=mark.label,
                color=mark.colour,
                alpha=alpha,
                markersize=0.55 * mark.size,
                markeredgewidth=0.7,
                fillstyle="full" if mark.filled else "none",
            )
    for edges in zip(*tables["strip"].values(), strict=True):
        axes.axhspan(*edges, color=PALE, linewidth=0, zorder=0)
    axes.set_ylim(*tables["frame"]["y"])
    axes.grid(color=PALE, linewidth=0.6)
    axes.set_axisbelow(True)
