"""The files that define a simulator, and their hashes."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pbo_hpc.simulator.case import scripts
from pbo_hpc.simulator.case.copying import OWN_FILES, case_folder, template_entries
from pbo_hpc.simulator.case.trees import limited_entries, matches, result_paths
from pbo_hpc.simulator.spec import Simulator

# What editors, file browsers and NFS leave in a folder.
_LEFT_BY_TOOLS = re.compile(r".*~|#.*#|\.#.*|\..*\.sw.|\.nfs\w+|\._.*|\.DS_Store|Thumbs\.db")


@dataclass(frozen=True)
class Sources:
    """Files by the name that the user knows, relative to the campaign's folder.

    `post` holds the scripts that only `post` uses, and `solver` all other files. Of these,
    `python` are a function's modules, and `in_place` are read where they are, and not copied.
    """

    solver: dict[str, Path]
    post: dict[str, Path]
    python: set[Path]
    in_place: set[Path]

    @classmethod
    def of(cls, simulator: Simulator, campaign_dir: Path) -> Self:
        campaign_dir = campaign_dir.resolve()
        case_dir = case_folder(simulator, campaign_dir)
        entries = limited_entries(case_dir) if case_dir else []
        folder = case_dir or campaign_dir
        decks = {folder / entry for entry in template_entries(simulator, folder, entries)}
        python = _function_files(simulator.function or "", campaign_dir)
        by_post = scripts.used_by([simulator.post or ""], case_dir, campaign_dir)
        by_post = set(filter(scripts.is_program, by_post))
        texts = [simulator.command or "", *map(scripts.text_of, python | (decks - by_post))]
        by_solver = scripts.used_by(texts, case_dir, campaign_dir) | python
        named = by_solver | by_post | decks

        in_case, linked = {}, set()
        for name, path, is_linked in _case_files(simulator, case_dir) if case_dir else ():
            # Notes and plots lie beside a campaign's file, so there only what is used counts.
            used = is_linked or path in named or path.suffix in (".py", ".sh")
            if used or case_dir != campaign_dir:
                in_case[name] = path
                linked |= {path} if is_linked and path not in decks else set()
        outside = {path for path in named if path in python or scripts.is_program(path)}
        outside -= set(in_case.values())
        everything = in_case | {os.path.relpath(path, campaign_dir): path for path in outside}
        if (source := (simulator.function or "").rpartition(":")[0]).endswith(".py"):
            everything[source] = campaign_dir / source
        by_post -= by_solver
        post = {name: path for name, path in everything.items() if path in by_post}
        solver = {name: path for name, path in everything.items() if name not in post}
        direct = scripts.read_in_place([*texts, simulator.post or ""], campaign_dir)
        in_place = linked | (outside - python) | (direct & set(everything.values()))
        return cls(solver, post, python, in_place)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_left_by_tools(name: str) -> bool:
    return bool(_LEFT_BY_TOOLS.fullmatch(Path(name).name))


def _function_files(function: str, campaign_dir: Path) -> set[Path]:
    source = function.rpartition(":")[0]
    if source.endswith(".py"):
        path = campaign_dir / source
        return scripts.modules(path, [path.parent, campaign_dir]) if path.is_file() else set()
    starts = scripts.module_files(source, campaign_dir)
    return {path for start in starts for path in scripts.modules(start, [campaign_dir])}


def _case_files(simulator: Simulator, case_dir: Path) -> Iterator[tuple[str, Path, bool]]:
    """The name and path of each file that a run gets, and whether it gets a link to it."""
    results = result_paths(simulator, case_dir)
    for entry in limited_entries(case_dir):
        path, named_in_link = case_dir / entry, matches(entry, simulator.link)
        if entry.parts[0] in OWN_FILES or path in results or is_left_by_tools(entry.name):
            continue
        leads_out = path.is_symlink() and not path.resolve().is_relative_to(case_dir)
        if path.is_file():
            yield f"{simulator.case}/{entry}", path, named_in_link or leads_out
        elif leads_out and named_in_link and path.is_dir():
            for inner in limited_entries(path):
                if (path / inner).is_file():
                    yield f"{simulator.case}/{entry}/{inner}", path / inner, True
