"""Writes api.md from the docstrings. Run it with `make docs`."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pbo_hpc import ProfileOptimizer, open_campaign
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.gest import ProfileGenerator
from pbo_hpc.views.tables.notebook import CampaignReader

PAGE = Path(__file__).with_name("api.md")
START = """\
# Python API reference

`make docs` writes this page from the docstrings. [Python](python.md) has examples."""
PUBLIC = {
    "pbo_hpc.ProfileOptimizer": ProfileOptimizer,
    "pbo_hpc.open_campaign": open_campaign,
    "CampaignReader": CampaignReader,
    "pbo_hpc.gest.ProfileGenerator": ProfileGenerator,
    "pbo_hpc.errors.PboError": PboError,
    "pbo_hpc.errors.InputError": InputError,
}
NOT_CALLED = (CampaignReader, PboError, InputError)  # users get these, and do not make them


def page() -> str:
    sections = (text for name, thing in PUBLIC.items() for text in _section(name, thing))
    return "\n\n".join([START, *sections]) + "\n"


def _section(name: str, thing: Any) -> Iterator[str]:
    yield f"## {name}"
    if thing not in NOT_CALLED:
        yield f"`{_call(thing.__name__, thing)}`"
    text, _, arguments = _docstring(thing).partition("\n\nArgs:\n")
    yield text
    if arguments:
        rows = re.findall(r"(?m)^    (\w[\w, ]*): (.*(?:\n {8}.*)*)", arguments)
        yield _table("argument", [(f"`{key}`", meaning) for key, meaning in rows])
    if members := list(_members(thing)):
        yield _table("call", members)


def _members(thing: Any) -> Iterator[tuple[str, str]]:
    """Public methods and properties. Class methods are the package's own constructors."""
    for name, member in vars(thing).items():
        if isinstance(member, property) and not name.startswith("_"):
            yield f"`{name}`", _docstring(member)
        elif inspect.isfunction(member) and not name.startswith("_"):
            yield f"`{_call(name, member)}`", _docstring(member)


def _call(name: str, function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text = str(inspect.Signature([each for each in bare if each.name != "self"]))
    return name + re.sub(r"<class '(\w+)'>", r"\1", text)


def _docstring(thing: Any) -> str:
    if not (text := inspect.getdoc(thing)):
        raise ValueError(f"{getattr(thing, 'fget', thing)} is public, and needs a docstring")
    return text.replace("``", "`")


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [(heading, "meaning"), ("---", "---"), *rows]
    return "\n".join(f"| {key} | {' '.join(meaning.split())} |" for key, meaning in lines)


if __name__ == "__main__":
    PAGE.write_text(page())
