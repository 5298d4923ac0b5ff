"""The templates of the report and the dashboard. They escape users' text."""

import re
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from pbo_hpc import formatting
from pbo_hpc.views.levels import levels_in_words

Section = dict[str, Any]  # what a part of a template shows

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pbo_hpc.views.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {}  # sorted keys would put uses before definitions


def asset(name: str) -> str:
    """A script or style sheet that lies beside the templates."""
    return (files("pbo_hpc.views.web") / "templates" / name).read_text("utf-8")


def _commands(text: str) -> Markup:
    """Messages put commands between backticks, for the terminal."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


TEMPLATES.filters |= {
    "number": formatting.number,
    "duration": formatting.duration,
    "counted": formatting.counted,
    "breakable": lambda name: escape(name).replace("_", Markup("_<wbr>")),
    "why": formatting.why,
    "levels": levels_in_words,
    "commands": _commands,
}
