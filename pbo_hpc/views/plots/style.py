"""The colours and legend entries that the dashboard, the report and the paper's figure share."""

from dataclasses import dataclass

INK, GREY, BLUE, RED, AMBER = "#22303c", "#7b8794", "#0b62a4", "#c5362c", "#e08a00"
PALE = "#eceff2"
BAND_ALPHA = 0.2
STATUS_COLOURS = {"done": BLUE, "failed": RED, "interrupted": GREY, "running": AMBER}


@dataclass(frozen=True)
class Mark:
    """How one of `series.profile_tables` is drawn; `bokeh` and `matplotlib` name its marker."""

    label: str
    colour: str
    bokeh: str
    matplotlib: str
    size: int
    filled: bool = True


MARKS = {
    "done": Mark("run", INK, "circle", "o", 5),
    "ineligible": Mark("breaks a limit", GREY, "circle", "o", 6, filled=False),
    "above": Mark("above the scale", GREY, "triangle", "^", 6),
    "below": Mark("below the scale", GREY, "inverted_triangle", "v", 6),
    "outliers": Mark("left out", RED, "square", "s", 8, filled=False),
    "failed": Mark("failed (no value)", RED, "x", "x", 8),
    "running": Mark("running", AMBER, "diamond", "d", 11),
}


def opacity(points: int) -> float:
    """Fainter as the runs crowd, so that the profile stays in front."""
    return 0.75 if points <= 300 else 0.35
