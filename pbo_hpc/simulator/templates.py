"""Fill `{{ placeholders }}` and leave every other byte of a deck as it is."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

from pbo_hpc.errors import InputError, suggest

MAX_TEMPLATE_BYTES = 16 << 20
MAX_FILLED_BYTES = 64 << 20
MAX_LOOP_STEPS = 1_000_000  # a few seconds of work
_TOO_LONG = f"it would be over {MAX_FILLED_BYTES >> 20} MB; have a script write so large a file"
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
        pieces, size = [], 0
        for piece in _compile(text, spell).generate({"range": _limited_range(), **values}):
            if (size := size + len(piece)) > MAX_FILLED_BYTES:
                raise OverflowError(_TOO_LONG)
            pieces.append(piece)
        return "".join(pieces).replace(_HIDDEN_RETURN, "\r")
    except Exception as error:  # a template is the user's program, and may raise anything
        raise InputError(f"{where} can't be filled in: {error}") from error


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
    try:
        names = names_in(text, where)
        for name in sorted(names.difference(known)):
            hint = suggest(name, [each for each in known if each.isidentifier()])
            raise InputError(f"{where} has the unknown placeholder '{name}'; {hint}")
    except InputError:
        for name in known:
            if not name.isidentifier() and re.search(r"\{[{%][^{}]*" + re.escape(name), text):
                plain = re.sub(r"\W+", "_", name).strip("_0123456789") or "x"
                raise InputError(
                    f"{where}: '{name}' can't be a placeholder, which has only letters, digits "
                    f"and _; rename the input to {plain}, here and in campaign.toml"
                ) from None
        raise
    if "**" in text:
        _PowerCheck(_environment(str), text, where).parse()
    return names


def _limited_range() -> Callable[..., list[int]]:
    """A `range` for one filling. It counts the steps of all loops, since they can be nested."""
    steps = 0

    class Counted(list[int]):
        def __iter__(self) -> Iterator[int]:
            count(len(self))
            return super().__iter__()

    def count(more: float) -> None:
        nonlocal steps
        if (steps := steps + int(more)) > MAX_LOOP_STEPS:
            raise OverflowError(
                f"its loops take over {MAX_LOOP_STEPS:,} steps; have a script write so large a file"
            )

    def limited(*arguments: int) -> list[int]:
        count(len(range(*arguments)) / 10)  # making a list is quicker than a loop over it
        return Counted(range(*arguments))

    return limited


class _PowerCheck(Parser):
    """Refuses `-x**2` and `a**b**c`, which Jinja groups otherwise than a formula or a person."""

    def parse_pow(self) -> nodes.Expr:
        signed, base = self.stream.current.type == "sub", self.parse_unary()
        if not self.stream.skip_if("pow"):
            return base
        power = nodes.Pow(base, self.parse_unary(), lineno=base.lineno)
        if signed or self.stream.current.type == "pow":
            raise InputError(
                f"{self.name}, line {power.lineno}: a template would read -x**2 as (-x)**2, and "
                "a**b**c as (a**b)**c; write the brackets that you mean, as in -(x**2)"
            )
        return power


class _Environment(SandboxedEnvironment):
    """Refuses the repetitions and powers that would fill the memory in one step."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        for sequence, times in ((left, right), (right, left)):
            repeated = isinstance(sequence, str | list | tuple) and isinstance(times, int)
            if repeated and len(sequence) * times > MAX_FILLED_BYTES:
                raise OverflowError(_TOO_LONG)
        if operator == "**":
            float(abs(left)) ** right  # raises OverflowError at once, where whole numbers work on
        return super().call_binop(context, operator, left, right)


@lru_cache(maxsize=8)
def _compile(text: str, spell: Callable[[Any], str]) -> Template:
    return _environment(spell).from_string(text.replace("\r", _HIDDEN_RETURN))


def _environment(spell: Callable[[Any], str]) -> SandboxedEnvironment:
    # Jinja's comments are moved out of reach: `${#a[@]}` in a shell script would open one.
    environment = _Environment(
        comment_start_string="\0{#",
        comment_end_string="#}\0",
        keep_trailing_newline=True,
        undefined=StrictUndefined,
        finalize=spell,
    )
    environment.globals = {"range": environment.globals["range"], **_GLOBALS}
    return environment
