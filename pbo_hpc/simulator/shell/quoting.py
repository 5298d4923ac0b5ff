"""Which parts of a command the shell takes as text, and how to put a value into it as text."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from pbo_hpc.simulator import templates

WHERE, POST = "simulator.command", "simulator.post"
_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|[^\s;&|()<>])+)""")
_CLOSING = {"(": ")", "{": "}", "$'": "'"}


def fill_command(command: str, values: Mapping[str, Any], where: str = WHERE) -> str:
    """The command with each value quoted to suit the quotes that are open where it stands."""
    pieces = templates.fill(command, values, where, _mark).split("\0")
    for index in range(1, len(pieces), 2):
        if shlex.quote(pieces[index]) != pieces[index]:
            pieces[index] = _quote(pieces[index], _scan("_".join(pieces[:index:2]))[1])
    return "".join(pieces)


def skeleton(command: str) -> str:
    """The command's own words and operators, each in its place.

    What is quoted, escaped or substituted becomes `_`. Comments and here-documents become blanks.
    """
    return _scan(command)[0]


def _mark(value: Any) -> str:
    return f"\0{value}\0"


def _quote(value: str, inside: str) -> str:
    if inside == "{":  # in "${NAME:-...}", single quotes would be kept as text
        return '"' + re.sub(r'[\\"$`]', r"\\\g<0>", value) + '"'
    is_quote = inside in ("'", '"', "$'")
    return f"{inside[-1]}{shlex.quote(value)}{inside}" if is_quote else shlex.quote(value)


def _scan(text: str) -> tuple[str, str]:
    """The `skeleton`, and the innermost quote or bracket that is open at the end."""
    shown, stack, documents = "", [""], ""
    while (position := len(shown)) < len(text):
        char, inside, before = text[position], stack[-1], text[position - 1 : position]
        is_code, piece = inside in ("", "(", "`"), "_"
        if char == "\\" and inside != "'":
            piece = "  " if text.startswith("\\\n", position) else "__"
        elif char == _CLOSING.get(inside, inside):
            stack.pop()
        elif inside in ("'", "$'"):
            pass
        elif char == "'" and inside != '"':
            stack.append("$'" if before == "$" else char)
        elif char in '"`' or (char in "({" and before == "$"):
            stack.append(char)
        elif not is_code:
            pass
        elif char == "(" and (inside or before in tuple("<>=") or text.startswith("((", position)):
            stack.append(char)
        elif char == "#" and before in ("", *" \t\n;&|("):
            piece = " " * len(text[position:].partition("\n")[0])
        elif before != "<" and (start := _HERE_DOCUMENT.match(text, position)):
            last_line = r"\t*" * len(start[1]) + re.escape(re.sub(r"['\"\\]", "", start[2]))
            documents += rf"\n(?:.*\n)*?{last_line}$"
            piece = "_" * len(start[0])
        elif char == "\n" and documents:
            bodies, documents = re.compile(documents, re.MULTILINE).match(text, position), ""
            piece = "\n".ljust(len(bodies[0])) if bodies else char
        else:
            piece = char
        shown += "_" * len(piece) if inside else piece
    return shown[: len(text)], stack[-1]
