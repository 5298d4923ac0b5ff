"""Fill `{{ placeholders }}` and leave every other byte of a deck as it is."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from pbo_hpc.errors import InputError, suggest

MAX_TEMPLATE_BYTES = 16 << 20
_MATHEMATICS = "pi sqrt exp log log10 sin cos tan asin acos atan atan2 radians degrees floor ceil"
_GLOBALS = {name: getattr(math, name) for name in _MATHEMATICS.split()} | {
    function.__name__: function for function in (abs, min, max, round)
}
# Jinja rewrites line ends. It takes this control character for a blank, and passes it through.
_HIDDEN_RETURN = "\x1d"


def read(path: Path) -> str:
    """A template's text. Bytes that are not UTF-8 come back unchanged from `write`."""
    return path.read_bytes().decode("utf-8", "surrogateescape")


def write(path: Path, text: str) -> None:
    """The inverse of `read`."""
    path.write_bytes(text.encode("utf-8", "surrogateescape"))


def fill(
    text: str, values: Mapping[str, Any], where: str, spell: Callable[[Any], str] = str
) -> str:
    """`text` with its placeholders filled. A float keeps every digit that identifies it."""
    try:
        return _compile(text, spell).render(values).replace(_HIDDEN_RETURN, "\r")
    except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"{where} can't be filled in: {error}") from None


def names_in(text: str, where: str) -> set[str]:
    """The names that the template needs values for."""
    try:
        return meta.find_undeclared_variables(_environment(str).parse(text))
    except TemplateSyntaxError as error:
        raise InputError(
            f"{where}, line {error.lineno}: {error.message}; put text that is not a placeholder "
            "between {% raw %} and {% endraw %}"
        ) from None


def check(text: str, known: Collection[str], where: str) -> set[str]:
    """The names that the template uses, all of which must be known."""
    names = names_in(text, where)
    for name in sorted(names.difference(known)):
        raise InputError(f"{where} has the unknown placeholder '{name}'; {suggest(name, known)}")
    return names


@lru_cache(maxsize=8)
def _compile(text: str, spell: Callable[[Any], str]) -> Template:
    return _environment(spell).from_string(text.replace("\r", _HIDDEN_RETURN))


def _environment(spell: Callable[[Any], str]) -> SandboxedEnvironment:
    # Jinja's comments are moved out of reach: `${#a[@]}` in a shell script would open one.
    environment = SandboxedEnvironment(
        comment_start_string="\0{#",
        comment_end_string="#}\0",
        keep_trailing_newline=True,
        undefined=StrictUndefined,
        finalize=spell,
    )
    environment.globals = {"range": environment.globals["range"], **_GLOBALS}
    return environment
