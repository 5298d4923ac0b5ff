"""The files that a command uses, as far as its text and that of its scripts can tell."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pbo_hpc.simulator import templates

_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".awk", ".pl", ".jl", ".R", ".m", ".tcl", ".gp", ".sed"}
_LONGEST_SCRIPT = 1 << 20  # bytes that are searched for names; a longer file is data or a program
_PATH = re.compile(r"""(campaign_dir\s*}}["']?)?([\w./+-]+)""")


def is_program(path: Path) -> bool:
    """Whether the file is a script or a compiled program, and so not data or a log."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(4)
            return path.suffix in _SCRIPT_SUFFIXES or start.startswith((b"#!", b"\x7fELF"))
    return False


def text_of(path: Path) -> str:
    """Empty for a file that is too long, or not text."""
    text = templates.read(path) if path.stat().st_size <= _LONGEST_SCRIPT else ""
    return "" if "\0" in text else text


def used_by(texts: Iterable[str], run_dir: Path | None, campaign_dir: Path) -> set[Path]:
    """The files of `run_dir` that commands name, and the programs under `{{ campaign_dir }}`.

    What these scripts name or import counts too.
    """
    found: set[Path] = set()
    new = {path for text in texts for path in _named(text, run_dir, campaign_dir, None)}
    while new:
        found |= new
        scripts, new = filter(is_program, new), set()
        for script in scripts:
            named = set(_named(text_of(script), run_dir, campaign_dir, script.parent))
            if script.suffix == ".py":  # data may lie beside it, and be written by the runs
                named = set(filter(is_program, named)) | modules(script, [script.parent])
            new |= named - found
    return found


def read_in_place(texts: Iterable[str], campaign_dir: Path) -> set[Path]:
    """The paths that commands reach through `{{ campaign_dir }}`, and what those scripts use."""
    text = "\n".join(texts)
    named = {campaign_dir / word.lstrip("/") for marked, word in _PATH.findall(text) if marked}
    return named | used_by([text], None, campaign_dir)


def modules(script: Path, folders: list[Path]) -> set[Path]:
    """A Python file, and every file that it imports from these folders, directly or not."""
    found, new = set(), {script}
    while new:
        found |= new
        new = {path for each in new for path in _imported(each, folders)} - found
    return found


def module_files(name: str, folder: Path) -> Iterator[Path]:
    """The files in `folder` that `import name` runs."""
    for part in filter(None, name.split(".")):
        folder /= part
        yield from filter(Path.is_file, (folder / "__init__.py", folder.with_suffix(".py")))


def _named(
    text: str, run_dir: Path | None, campaign_dir: Path, beside: Path | None
) -> Iterator[Path]:
    for in_campaign, word in set(_PATH.findall(text)):
        if ".." in word.split("/"):
            continue
        if word.startswith("/"):  # as in $(dirname "$0")/mesh.sh
            folder = campaign_dir if in_campaign else beside
            if folder and is_program(path := folder / word.lstrip("/")):
                yield path
        elif run_dir:
            with suppress(OSError):  # a word may be too long for a file's name
                yield from filter(Path.is_file, [run_dir / word])


def _imported(script: Path, folders: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(script.read_bytes())
    except (SyntaxError, ValueError):  # a template, or a mistake that the run will report
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for folder in script.parents[level - 1 : level] if level else folders:
                for alias in node.names:
                    yield from module_files(f"{package}.{alias.name}", folder)
