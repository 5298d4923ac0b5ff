"""The colours and legend entries that the dashboard, the report and the paper's figure share."""

from dataclasses import dataclass

INK, GREY, BLUE, RED, AMBER = "#22303c", "#7b8794", "#0b62a4", "#c5362c", "#e08a00"
PALE, PURPLE, GREEN = "#eceff2", "#7b3294", "#5a9a78"
# For the profiles that are compared with the campaign's own; told apart by the colour-blind too.
OTHERS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BAND_ALPHA = 0.2
STATUS_COLOURS = {"done": BLUE, "failed": RED, "interrupted": GREY, "running": AMBER}


@dataclass(frozen=True)
class Mark:
    """How one of `series.profile_layers` is drawn; `bokeh` and `matplotlib` name its marker."""

    label: str
    colour: str
    bokeh: str
    matplotlib: str
    size: int
    filled: bool = True


MARKS = {
    "coarse": Mark("coarse run", GREEN, "cross", "+", 7),
    "coarse above": Mark("coarse, above the scale", GREEN, "triangle", "^", 6, filled=False),
    "coarse below": Mark(
        "coarse, below the scale", GREEN, "inverted_triangle", "v", 6, filled=False
    ),
    "done": Mark("run", INK, "circle", "o", 5),
    "ineligible": Mark("breaks a limit", GREY, "circle", "o", 6, filled=False),
    "above": Mark("above the scale", GREY, "triangle", "^", 6),
    "below": Mark("below the scale", GREY, "inverted_triangle", "v", 6),
    "outliers": Mark("left out", RED, "square", "s", 8, filled=False),
    "failed": Mark("failed (no value)", RED, "x", "x", 8),
    "running": Mark("running", AMBER, "diamond", "d", 11),
    "tried": Mark("from pbo try", PURPLE, "star", "*", 17, filled=False),
}


def opacity(points: int) -> float:
    """Fainter as the runs crowd, so that the profile stays in front."""
    return 0.75 if points <= 300 else 0.35
